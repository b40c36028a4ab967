"""What a new user meets in a conversation, in real Chromium."""

import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.doubles import Turn, bash, call
from tests.interfaces.web.conftest import SIZES
from tests.interfaces.web.test_conversation import WAIT, begin, last_byline, say
from tests.support import eventually

pytestmark = pytest.mark.slow

ANSWER = """Here is the chart.

![Sales](sandbox:/mnt/data/chart.png) ![Spy](https://elsewhere.invalid/a.png)

See [the page](page.html), `small one.png` and `missing.txt`."""
INNER_SCROLLING = """(card) => [card, ...card.querySelectorAll("*")]
  .some((it) => it.clientHeight && it.scrollHeight > it.clientHeight + 1)"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_questions_double_clicks_and_the_turns_byline(
    byline, daemon, lane, look, model, visit, workspace
):
    other = lane("openai")
    Image.new("RGB", (640, 300), "teal").save(workspace / "chart.png")
    Image.new("RGB", (64, 48), "orange").save(workspace / "small one.png")
    (workspace / "page.html").write_text("<script>document.title = 'ran'</script>")
    task = "\n".join(f"Water plant {number}" for number in range(40))
    work = [
        call("subagent", task="Look it up", model=other.name),
        call("schedule", task=task, cron="0 9 * * *"),
        call("fetch", url="http://printer.local:631/"),
    ]
    model.script = [Turn(calls=work), Turn(ANSWER)]
    other.script = [Turn(calls=[call("fetch", url="https://herons.invalid/")]), Turn("I may not.")]
    begin(page := visit(), workspace, "Chart the invoices")
    card, address = page.get_by_label("Approval"), page.url

    expect(card).to_contain_text("herons.invalid")
    page.get_by_role("link", name="Follow this subagent").click()
    page.wait_for_url(lambda it: it != address)
    expect(card).to_contain_text("herons.invalid")
    look("subagent-asks", only_picture=True)
    button(page, "Deny").dblclick()
    expect(page.locator("article .step .tag")).to_have_text("Denied")

    page.goto(address)
    expect(card.get_by_role("button")).to_have_text(["Add the schedule", "Do not add it"])
    look("long-approval", only_picture=True)
    page.set_viewport_size(SIZES["phone"])
    assert not card.evaluate(INNER_SCROLLING)
    expect(button(page, "Add the schedule")).not_to_be_in_viewport()
    button(page, "Add the schedule").dblclick()
    expect(page.get_by_alt_text("Sales")).to_have_js_property("naturalWidth", 640)
    page.set_viewport_size(SIZES["desktop"])
    assert len(byline.rows("schedules")) == 1
    expect(page.locator(".failure")).to_have_count(0)
    expect(page.locator("article .step summary .tag")).to_have_text(
        ["Approved", "Host not allowed"]
    )

    session = address.rpartition("/")[2]
    (in_all,) = re.findall("in all: (4 calls.*)", byline("sessions", "show", session).stdout)
    expect(last_byline(page)).to_contain_text(in_all)
    expect(page.locator(".unloaded")).to_contain_text("Spy")
    expect(page.locator(".prose a")).to_have_text(["", "the page", "small one.png"])
    look("answer-with-files")
    page.locator(".prose").get_by_text("small one.png").dblclick()
    expect(page.get_by_role("dialog").get_by_role("img")).to_have_js_property("naturalWidth", 64)
    page.keyboard.press("Escape")

    button(page, "Allow printer.local:631").dblclick()
    page.get_by_role("dialog").get_by_role("button", name="Allow").dblclick()
    expect(button(page, "Stop allowing printer.local:631")).to_be_visible()
    assert byline.home.config.read_text().count('"printer.local:631"') == 1
    page.get_by_role("link", name="the page", exact=True).click()
    expect(page.locator(".source")).to_contain_text("<script>")

    model.script = [Turn("![Sales](chart.png) ![Gone](<café 1.png>)")]
    daemon.finish(daemon.begin("Chart them again"))
    expect(visit("/inbox").get_by_alt_text("Sales").first).to_have_js_property("naturalWidth", 640)
    expect(page.locator(".unloaded").first).to_contain_text("café 1.png")


def test_withdrawing_stopping_renaming_and_searching(byline, look, model, visit, workspace):
    model.script = [Turn(calls=[*bash(WAIT).calls, *bash("true").calls]), Turn("Very well.")]
    begin(page := visit(), workspace, "Start running")
    eventually((workspace / "begun").exists)
    say(page, "Use the wrong folder")
    expect(page.locator(".queued")).to_contain_text("Use the wrong folder")
    look("queued", only_picture=True)
    button(page, "Withdraw").dblclick()
    expect(page.locator(".queued")).to_have_count(0)
    expect(page.get_by_label("Message", exact=True)).to_have_value("Use the wrong folder")

    button(page, "Stop").dblclick()
    expect(page.locator("article .step .tag")).to_have_text(["Stopped", "Not run"])
    page.get_by_label("Message", exact=True).fill("Leave it")
    button(page, "Send").dblclick()
    expect(page.locator(".prose")).to_have_text("Very well.")
    expect(page.locator("article .step .tag")).to_have_text(["Stopped", "Not run"])
    expect(page.locator(".message")).to_have_count(2)
    expect(page.locator(".failure")).to_have_count(0)
    assert "wrong folder" not in json.dumps(model.requests)

    button(page, "Rename this conversation").dblclick()
    page.get_by_label("New name").fill("<b>Marathon</b> plans")
    look("rename", only_picture=True)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text("<b>Marathon</b> plans")
    session = page.url.rpartition("/")[2]
    byline("sessions", "rename", session[:6], " Triathlon\n plans")
    expect(page.locator("#title")).to_have_text("Triathlon plans")
    assert [it["session"] for it in byline.rows("sessions", "search", "triat")] == [session]
    expect(visit("/search?q=runni").locator(".results li")).to_contain_text("Start running")
