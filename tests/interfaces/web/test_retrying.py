"""What the page shows of a retry, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn, call, refusal

pytestmark = pytest.mark.slow

LIMITED = refusal(429, "Slow down", {"retry-after": "100"})


def test_a_wait_outlives_a_reload_and_ends_with_stop(daemon, model, visit):
    model.script = [Turn("The heron", cut=True), LIMITED, Turn("It is grey.")]
    page = visit(f"/c/{daemon.start().begin('What colour is it?')}")
    waiting = page.get_by_text(re.compile(r"Trying again in \d+ s \(attempt 3 of 6\)"))
    expect(waiting).to_be_visible()
    expect(page.locator("#scroller")).not_to_contain_text("heron")
    page.reload()
    expect(waiting).to_be_visible()
    expect(waiting).not_to_have_text(waiting.inner_text())  # It counts down.
    expect(page.locator("article.retry")).to_contain_text(["answer was dropped", "Slow down"])
    page.get_by_role("button", name="Stop").click()
    expect(waiting).to_be_hidden()
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("article.reply")).to_contain_text("It is grey.")


def test_a_subagents_wait_shows_on_its_parents_page(daemon, model, visit):
    model.script = [Turn(calls=[call("subagent", task="Count")]), LIMITED]
    page = visit(f"/c/{daemon.start().begin('Go')}")
    expect(page.locator(".child")).to_contain_text(re.compile(r"Slow down\.\s*Trying again in"))
