"""The main flows, in real Firefox."""

import os
import re

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.doubles import Turn, call
from tests.interfaces.web import firefox
from tests.interfaces.web.conftest import OVERFLOWS, SIZES
from tests.interfaces.web.test_conversation import begin, last_byline, say

pytestmark = pytest.mark.slow

SCREENSHOT_STYLE = "sha256-YjaKGiklmzC6"  # Playwright adds one, which the page's policy refuses.
SITE = '<!doctype html><link rel="stylesheet" href="style.css"><h1>Crumb</h1>'


@pytest.fixture
def page(cache, tmp_path_factory):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = firefox.launch(playwright, cache, tmp_path_factory.mktemp("firefox"))
        opened, errors = browser.new_context(viewport=SIZES["desktop"]).new_page(), []
        opened.on("console", lambda said: said.type == "error" and errors.append(said.text))
        opened.on("pageerror", lambda error: errors.append(str(error)))
        yield opened
        browser.close()
    assert [it for it in errors if SCREENSHOT_STYLE not in it] == []


def look(page, name):
    assert not page.evaluate(OVERFLOWS), name
    if folder := os.environ.get("BYLINE_TEST_SCREENSHOTS"):
        for size in ("phone", "desktop"):
            page.set_viewport_size(SIZES[size])
            page.screenshot(path=f"{folder}/firefox-{name}-{size}.png", caret="initial")


def test_the_main_flows(byline, daemon, model, page, tmp_path, workspace):
    (workspace / "style.css").write_text("h1 { color: red }")
    Image.new("RGB", (90, 60), "peru").save(picture := tmp_path / "café.png")
    (menu_card := tmp_path / "menu.txt").write_text("Rye")
    work = [call("write", path="index.html", content=SITE), call("schedule", task="Bake", at="2h")]
    model.script = [Turn(calls=work), Turn("**Done**."), Turn("Half *a* thought", stall=True)]
    menu = page.get_by_role("navigation", name="Main")

    page.goto(daemon.start().sign_in)
    message = page.get_by_label("Message", exact=True)
    expect(message).to_be_visible()
    with page.expect_file_chooser() as choosing:
        page.get_by_role("button", name="Attach files").click()
    choosing.value.set_files(picture)
    expect(page.get_by_label("Attachments")).to_contain_text("café.png")
    look(page, "new")
    begin(page, workspace, "Make a site like this")
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 90)

    approval = page.get_by_label("Approval")
    expect(approval).to_contain_text("Bake")
    look(page, "approval")
    approval.get_by_role("button", name="Add the schedule").click()
    expect(page.locator(".prose strong")).to_have_text("Done")
    assert len(daemon.get("/schedules")) == 1

    last_byline(page).click()
    receipt = page.get_by_role("dialog", name="Receipt")
    expect(receipt).to_contain_text("it is your default")
    look(page, "receipt")
    expect(receipt).to_have_attribute("closedby", "any")  # Until then, it may be a double click.
    page.mouse.click(300, 400)
    expect(receipt).to_be_hidden()

    one_line = message.bounding_box()["height"]
    message.fill("One\nTwo\nThree")
    assert message.bounding_box()["height"] > one_line
    say(page, "Go on")
    expect(page.locator("#draft .prose")).to_have_text("Half a thought")
    look(page, "streaming")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Continue")).to_be_visible()

    page.get_by_role("link", name="Files", exact=True).click()
    page.wait_for_url("**/files*")
    page.get_by_label("Files to upload").set_input_files(menu_card)
    expect(page.get_by_role("link", name="menu.txt")).to_be_visible()
    assert (workspace / "menu.txt").read_text() == "Rye"
    page.get_by_role("main").get_by_role("link", name="index.html").click()
    expect(page.get_by_label("Contents")).to_contain_text("<h1>Crumb</h1>")
    expect(page.get_by_label("Who has seen this")).to_contain_text("anthropic")
    look(page, "files")

    page.get_by_role("link", name="Preview", exact=True).first.click()
    heading = page.frame_locator("iframe").get_by_role("heading", name="Crumb")
    expect(heading).to_have_css("color", "rgb(255, 0, 0)")
    (workspace / "style.css").write_text("h1 { color: blue }")
    expect(heading).to_have_css("color", "rgb(0, 0, 255)")
    look(page, "preview")

    menu.get_by_role("link", name="Control").click()
    page.get_by_role("link", name="Budgets", exact=True).click()
    page.get_by_label("Dollars a month").first.fill("40")
    page.get_by_role("button", name="Save").first.click()
    expect(page.get_by_text(re.compile(r"of \$40"))).to_be_visible()
    assert "month = 40" in byline.home.config.read_text()
    look(page, "budgets")

    model.script = [Turn("The gas bill is due.")]
    daemon.begin("Look at my bills")
    expect(page).to_have_title("(1) Budgets · Byline")
    page.set_viewport_size(SIZES["phone"])
    page.get_by_role("button", name="Menu").click()
    menu.get_by_role("link", name="Inbox 1 unread").click()
    expect(page.get_by_role("article", name="Look at my bills")).to_contain_text(
        "The gas bill is due."
    )
    look(page, "inbox")
