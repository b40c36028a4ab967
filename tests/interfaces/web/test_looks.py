"""Every page, at two widths and in both themes.

To keep a picture of each, set BYLINE_TEST_SCREENSHOTS to a folder.
"""

import os

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn, call
from tests.interfaces.web import browser
from tests.interfaces.web.scene import build_a_site, fill_experiment

pytestmark = pytest.mark.slow

SIZES = {"desktop": {"width": 1280, "height": 860}, "phone": {"width": 375, "height": 740}}
CONTROL = ("models", "routes", "tokens", "budgets", "schedules", "memory")
AUDIT = """async () => {
  const { violations } = await axe.run({ iframes: false, resultTypes: ["violations"] });
  const grave = violations.filter((it) => ["serious", "critical"].includes(it.impact));
  return grave.flatMap((it) => it.nodes.slice(0, 2).map((node) => `${it.id}: ${node.html}`));
}"""
OVERFLOWS = """() => [document.documentElement, document.getElementById("scroller")]
  .some((it) => it && it.scrollWidth > it.clientWidth)"""


@pytest.fixture
def look(page, cache):
    source, faults = browser.axe(cache), []

    def at(name):
        page.evaluate(source)
        for size, viewport in SIZES.items():
            for theme in ("light", "dark"):
                page.set_viewport_size(viewport)
                page.emulate_media(color_scheme=theme)
                if folder := os.environ.get("BYLINE_TEST_SCREENSHOTS"):
                    page.screenshot(path=f"{folder}/{name}-{size}-{theme}.png", caret="initial")
                if (size == "phone") == (theme == "dark"):  # Each once is enough for the audit.
                    faults.extend(f"{name}, {size}: {fault}" for fault in page.evaluate(AUDIT))
                    faults.extend([f"{name}, {size}: too wide"] * page.evaluate(OVERFLOWS))
        page.set_viewport_size(SIZES["desktop"])

    yield at
    assert faults == []


def test_the_pages_of_a_new_user(visit, look):
    for name in ("welcome", "search", "ledger", "experiments", "control/routes", "control/tokens"):
        visit(f"/{name}")
        look(f"empty-{name.replace('/', '-')}")


def test_the_pages_of_a_conversation(byline, daemon, model, lane, visit, look):
    at = f"/c/{build_a_site(byline, daemon, model, lane)}"
    page = visit(at)
    look("conversation")
    page.locator(".reply > .byline").last.click()
    expect(page.get_by_role("dialog")).to_contain_text("Files shown")
    look("receipt")
    page.keyboard.press("Escape")

    plan = call("plan", steps=["Build the site", "Keep it fresh"], done=1)
    model.script = [Turn(calls=[plan, call("schedule", task="Check the hours", cron="0 9 * * 1")])]
    page.get_by_text("edit", exact=True).click()
    page.get_by_label("Message", exact=True).fill("Check the hours every Monday")
    page.get_by_label("Send").click()
    expect(page.get_by_label("Approval")).to_be_visible()
    look("approval")

    for name, path in {"files": "files", "file": "files?path=site/index.html"}.items():
        expect(visit(f"{at}/{path}").locator(".sighting").first).to_be_visible()
        look(name)
    expect(visit("/seen?by=anthropic").get_by_text("brief.txt").first).to_be_visible()
    look("seen-by")
    for name, path in {"preview": f"{at}/preview", "new": "/", "search": "/search?q=brief"}.items():
        visit(path)
        look(name)


def test_the_ledger_and_the_controls(byline, daemon, model, lane, visit, look):
    build_a_site(byline, daemon, model, lane)
    byline("tokens", "create", "laptop")
    byline("kill", "openai", "--reason", "Its terms have changed")
    byline("schedules", "add", "Summarise yesterday's commits", "--cron", "30 8 * * mon-fri")
    visit("/ledger")
    look("ledger")
    fill_experiment(byline.home, [model.name, "lab/v2"], 900)
    visit("/experiments")
    look("experiments")
    for name in ("", *CONTROL):
        visit(f"/control/{name}".rstrip("/"))
        look(name or "lanes")
