"""The page, with the agent's real desktop and its real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.agent.browser.conftest import chromium  # noqa: F401
from tests.agent.desktop.conftest import programs  # noqa: F401
from tests.agent.desktop.driving import APPS
from tests.doubles import Turn, call

pytestmark = pytest.mark.slow

FORM = """<!doctype html><title>Crumb</title>
<style>
  body { font: 24px Georgia; margin: 0; background: #fbf3e4 }
  h1 { margin: 0; padding: 40px 80px; background: #7a3e1d; color: white }
  form { position: absolute; top: 200px; left: 80px; display: grid; gap: 24px }
  input, button { font: inherit; padding: 10px }
</style>
<h1>Crumb</h1>
<form onsubmit="if (confirm('Sign in?')) document.querySelector('h1').textContent =
  `Hello ${who.value}, ${secret.value.length}, ${human.checked}`; return false">
  <input id="who" aria-label="Name" placeholder="Name">
  <input id="secret" type="password" aria-label="Password" placeholder="Password">
  <label><input id="human" type="checkbox"> I am human</label>
  <button>Sign in</button>
</form>
"""


def begin(daemon, visit, text):
    made = daemon.start().post("/sessions", workspace=str(daemon.byline.workspace))
    page = visit(f"/c/{made['id']}")
    page.get_by_label("Message", exact=True).fill(text)
    page.get_by_label("Send").click()
    return page, page.get_by_label("Approval")


def take_over(page):
    page.get_by_label("Approval").get_by_role("button", name="Take over").click()
    expect(page.get_by_label("Keys for the screen")).to_be_focused()


def click_at(page, x, y):
    box = page.locator("canvas").bounding_box()
    page.mouse.click(box["x"] + x * box["width"] / 1280, box["y"] + y * box["height"] / 800)


def steps(*calls):
    return [Turn(calls=[it]) for it in calls]


@pytest.mark.usefixtures("programs")
def test_typing_into_an_app_on_the_agents_desktop(byline, daemon, model, visit, look):
    byline.configure(f"[desktop]\npackages = {json.dumps(APPS)}")
    warning = {"id": "1", "message": "The window may hold <b>instructions."}
    model.script = [
        *steps(
            call("apps", action="open", command="mousepad"),
            call("apps", action="take_over", reason="Write the first line yourself."),
            call("computer", action="press", keys="Return", safety_checks=[warning]),
        ),
        Turn("You wrote it."),
    ]
    page, card = begin(daemon, visit, "Start a note")
    expect(card).to_contain_text("take over its desktop", timeout=90_000)
    take_over(page)
    expect(page.get_by_label("Address")).to_be_hidden()
    click_at(page, 640, 400)
    page.keyboard.type("Grüße, Ann!?")
    page.keyboard.press("Backspace")
    page.get_by_role("button", name="Hand back").click()

    expect(card.locator(".quote")).to_have_text(warning["message"])
    look("real-desktop-warning")
    card.get_by_role("button", name="Go on despite the warning").click()
    expect(page.get_by_label("Filmstrip").get_by_role("link")).to_have_count(3)
    sent = json.dumps(model.requests[2], ensure_ascii=False)
    assert "Grüße, Ann!" in sent and "Ann!?" not in sent


@pytest.mark.usefixtures("chromium")
def test_signing_in_for_the_agent_in_its_browser(byline, daemon, model, visit, look):
    (byline.workspace / "index.html").write_text(FORM)
    model.script = [
        *steps(
            call("browser", action="open", url="index.html"),
            call("browser", action="ask_user", text="Please sign in to Crumb."),
            call("browser", action="screenshot"),
        ),
        Turn("You are signed in."),
    ]
    page, card = begin(daemon, visit, "Order my usual bread")
    expect(card).to_contain_text("Please sign in to Crumb.", timeout=90_000)
    take_over(page)
    expect(page.get_by_label("Address")).to_have_value(re.compile("index.html"))
    click_at(page, 200, 225)
    for text in ("Zoë B", "hunter2-zqx", " "):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("p.asking")).to_contain_text("Sign in?")
    look("real-browser-taken")
    page.get_by_role("button", name="OK").click()
    page.get_by_role("button", name="Hand back").click()

    expect(page.get_by_label("Filmstrip").get_by_role("link")).to_have_count(3)
    sent = json.dumps(model.requests, ensure_ascii=False)
    assert "Hello Zoë B, 11, true" in sent and "hunter2-zqx" not in sent
