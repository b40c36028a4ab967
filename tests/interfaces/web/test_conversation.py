"""Talking to the agent in real Chromium."""

import io
import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.doubles import Turn, bash, call, refusal
from tests.support import eventually

pytestmark = pytest.mark.slow

WAIT = "touch begun; until [ -e go ]; do sleep 0.05; done"


def say(page, text):
    page.wait_for_load_state()
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def begin(page, workspace, text):
    page.get_by_label("In the folder").fill(str(workspace))
    say(page, text)
    page.wait_for_url("**/c/*")


def last_byline(page):
    return page.locator("article > .byline").last


def test_a_first_task_from_sign_in_to_its_receipt(byline, daemon, lane, page, workspace):
    model = lane()
    del byline.env[model.variable]
    (workspace / "brief.txt").write_text("Herons")
    work = [call("read", path="brief.txt"), call("schedule", task="Water the plants", at="2h")]
    model.script = [Turn(calls=work), Turn("**Done**, with `care`.", thinking="A short answer.")]

    assert page.goto(daemon.start().url).status == 401
    assert "401" in page.errors.pop()
    page.goto(daemon.sign_in)
    assert page.url.endswith("/welcome")
    page.get_by_label("Model").select_option(model.name)
    page.get_by_label("Its API key").fill(model.key)
    page.get_by_role("button", name="Use this provider").click()
    begin(page, workspace, "Read the brief")

    expect(page.get_by_label("Approval")).to_contain_text("Water the plants")
    assert byline.rows("schedules") == []
    page.get_by_role("button", name="Add the schedule").click()
    expect(page.locator(".reply strong").filter(has_text="Done")).to_be_visible()
    assert len(byline.rows("schedules")) == 1

    last_byline(page).click()
    receipt = page.get_by_role("dialog", name="Receipt")
    for words in (model.name, "it is your default", "brief.txt", "1,100", "$0.0015"):
        expect(receipt).to_contain_text(words)
    receipt.get_by_text("Reasoning", exact=True).click()
    expect(receipt.get_by_text("A short answer.")).to_be_visible()
    page.goto(f"{daemon.url}/control")
    assert "a stored file" in page.content() and model.key not in page.content()


def test_a_reload_or_a_restart_in_mid_stream_loses_nothing(daemon, model, visit, workspace):
    model.script = [
        bash("echo one"),
        Turn("Half *a* thought", stall=True),
        Turn("The whole of it."),
    ]
    begin(page := visit(), workspace, "Go")
    expect(page.locator("#draft .prose")).to_have_text("Half a thought")
    page.get_by_label("Message", exact=True).fill("Not sent yet")
    page.reload()
    expect(page.locator("#draft .prose")).to_have_text("Half a thought")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Not sent yet")
    assert page.errors == []

    daemon.kill()
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    daemon.start(port=daemon.url.rpartition(":")[2])
    expect(page.locator(".prose")).to_have_text(["The whole of it."])
    expect(page.locator("#thread article")).to_have_count(3)
    expect(page.get_by_text("The connection is lost")).to_be_hidden()
    page.errors[:] = [error for error in page.errors if "net::ERR_" not in error]


def test_a_kill_switch_changes_the_next_byline(byline, lane, visit, workspace):
    byline.configure('default = "smart"')
    first, second = lane(), lane("openai")
    byline.configure(f'[routes.smart]\nmodels = ["{first.name}", "{second.name}"]')
    first.script, second.script = [Turn("One.")], [Turn("Two.")]
    begin(page := visit(), workspace, "Count")
    expect(last_byline(page)).to_contain_text(first.name)
    expect(last_byline(page)).not_to_contain_text("Fallback")

    visit("/control").get_by_role("button", name="Switch off anthropic").click()
    expect(page.get_by_role("button", name="Switch on anthropic")).to_be_visible()
    page.get_by_role("link", name="Count").click()
    page.wait_for_url("**/c/*")
    say(page, "Go on")
    expect(last_byline(page)).to_contain_text(second.name)
    expect(last_byline(page)).to_contain_text(re.compile("Fallback.*it is switched off", re.S))
    page.get_by_text("Reasoning, sealed for openai").click()
    expect(page.get_by_text("Only the provider behind the lane openai can open it")).to_be_visible()
    assert len(first.requests) == 1


def test_steering_stopping_subagents_and_undo(model, lane, visit, workspace):
    other = lane("openai")
    (workspace / "a.txt").write_text("one\ntwo\n")
    edit = call("edit", path="a.txt", old="one\ntwo", new="one\nthree")
    model.script = [Turn(calls=[edit, call("subagent", task="Wait", model=other.name)])]
    other.script = [bash(WAIT), Turn("Waited.")]
    begin(page := visit(), workspace, "Go")
    page.get_by_text("edit", exact=True).click()
    expect(page.locator(".child")).to_contain_text(re.compile(f"touch begun.*{other.name}", re.S))
    say(page, "And be brief")
    expect(page.locator(".queued")).to_contain_text("And be brief")
    page.get_by_role("button", name="Stop").click()
    page.get_by_label("Model").select_option(other.name)
    other.script.append(Turn("Briefly."))
    page.get_by_role("button", name="Continue").click()
    expect(page.locator(".prose")).to_have_text("Briefly.")
    assert "And be brief" in json.dumps(other.requests[-1])
    expect(page.locator("article .diff del")).to_have_text(
        "two", use_inner_text=True
    )  # Still unfolded.
    expect(page.locator("article .diff ins")).to_be_visible()
    last_byline(page).click()
    expect(page.get_by_role("dialog")).to_contain_text("you picked it on the web page")
    page.keyboard.press("Escape")

    expect(page.get_by_role("button", name="Stop")).to_be_hidden()
    page.get_by_label("Undo the last changes").click()
    expect(page.get_by_role("dialog")).to_contain_text("Restore a.txt")
    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.get_by_role("button", name="Redo")).to_be_visible()
    assert (workspace / "a.txt").read_text() == "one\ntwo\n"


def test_attaching_going_private_searching_and_deleting(byline, model, lane, visit, workspace):
    own = lane("ollama", "own", "first_party = true")
    byline.configure(f'[privacy]\nmodel = "{own.name}"')
    model.script, own.script = [Turn("A red square.")], [Turn("Between us.")]
    Image.new("RGB", (9, 9), "red").save(picture := io.BytesIO(), "PNG")
    page = visit()
    page.get_by_label("In the folder").fill("/no/such/folder")
    say(page, "What is this?")
    expect(page.get_by_role("alert")).to_contain_text("is not a folder")
    assert "400" in page.errors.pop()
    upload = {"name": "é.png", "mimeType": "image/png", "buffer": picture.getvalue()}
    page.locator("#files").set_input_files(upload)
    begin(page, workspace, "What is this?")
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 9)
    expect(page.locator("#dock")).to_have_attribute("data-running", "false")

    page.get_by_role("switch", name="Private").click()
    page.get_by_role("button", name="Make it private").click()
    expect(page.get_by_role("switch", name="Private")).to_be_disabled()
    say(page, "A heron")
    expect(last_byline(page)).to_contain_text(own.name)
    assert "heron" not in json.dumps(model.requests)

    visit("/search?q=HERONS").get_by_role("main").get_by_role("link").click()
    expect(page.locator(":target")).to_contain_text("A heron")
    page.get_by_label("Delete this conversation").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("heading", name="What shall we work on?")).to_be_visible()
    assert byline.rows("sessions") == []


def test_what_the_composer_shows_is_where_a_message_goes(
    byline, daemon, model, lane, visit, workspace
):
    own = lane("ollama", "own", "first_party = true")
    byline.configure(f'[routes.mine]\nmodels = ["{own.name}"]')
    page = visit()
    page.get_by_role("switch", name="Private").check()
    page.get_by_label("Model").select_option(own.name)
    page.get_by_label("Message", exact=True).fill("My diagnosis")
    page.reload()
    expect(page.get_by_role("switch", name="Private")).to_be_checked()
    expect(page.get_by_label("Model")).to_have_value(own.name)

    session = daemon.post("/sessions", workspace=str(workspace), model=own.name)["id"]
    visit(f"/c/{session}")
    daemon.post(f"/sessions/{session}/model", model=model.name)
    expect(page.get_by_label("Model")).to_have_value(model.name)
    daemon.http.delete(f"/sessions/{session}")
    expect(page.get_by_text("This conversation has been deleted")).to_be_visible()
    page.errors[:] = [error for error in page.errors if "404" not in error]


def test_signing_in_by_a_link_on_another_site(daemon, model, page):
    link = f'<a href="{daemon.start().sign_in}">Open</a>'
    page.route("http://127.0.0.2/", lambda it: it.fulfill(content_type="text/html", body=link))
    page.goto("http://127.0.0.2/")
    page.get_by_role("link").click()
    expect(page.get_by_role("heading", name="What shall we work on?")).to_be_visible()


def test_what_models_and_files_say_stays_text(daemon, model, visit, page, workspace):
    evil = '"><img src=x onerror=alert(1)><script>alert(2)<\\script>'
    answer = f"{evil} ![x]({model.url}/leak) [y](javascript:alert(3)) [z](/api/sessions)"
    model.script = [
        Turn(answer, [call("write", path=evil, content=evil), call("plan", steps=[evil])], evil),
        refusal(400, evil),
    ]
    session, asked = daemon.start().begin(evil), []
    eventually(lambda: daemon.get(f"/sessions/{session}/turn")["error"])
    page.on("request", lambda request: asked.append(request.url))
    receipt = daemon.get(f"/sessions/{session}/receipts")[-1]["id"]
    at = f"/c/{session}"
    for path in (
        f"{at}/files",
        f"{at}/files?path={evil}",
        f"/receipts/{receipt}",
        "/search?q=img",
        at,
    ):
        expect(visit(path).get_by_role("main")).to_contain_text("<img src=x onerror=")
        expect(page.locator("body :is(img, script):not([src^='/static/'])")).to_have_count(0)
    expect(page.locator(".prose a[href]")).to_have_count(0)
    expect(page.locator(".unloaded")).to_contain_text(f"{model.url}/leak")
    assert all(url.startswith(daemon.url) for url in asked)
