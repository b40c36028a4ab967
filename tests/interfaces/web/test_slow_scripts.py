"""A page that is used before its modules have arrived, as on a slow connection."""

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn

pytestmark = pytest.mark.slow


@pytest.fixture
def without_scripts(daemon, page):
    """Opens a page, and returns the request that all of its modules wait for."""

    def go(path):
        waiting = []
        page.route("**/static/dom.js", lambda route: waiting.append(route), times=1)
        page.goto(f"{daemon.url}{path}", wait_until="commit")
        while not waiting:
            page.wait_for_timeout(10)
        return waiting[0]

    return go


def test_what_is_done_early_waits_for_the_scripts(visit, without_scripts, daemon, workspace):
    for name in ("tax.txt", *(f"scan-{number}.txt" for number in range(40))):  # Few get no filter.
        (workspace / name).write_text(name)
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page, posted = visit(files := f"/c/{session}/files"), []
    page.on("request", lambda it: it.method == "POST" and posted.append(it.url))

    script = without_scripts(files)
    page.get_by_label("Filter by name").fill("tax")
    script.continue_()
    expect(page.locator(".listing .clip")).to_have_text(["tax.txt"])

    script = without_scripts(f"{files}?path=tax.txt")
    page.get_by_label("Mark as private tax.txt").dblclick()
    script.continue_()
    expect(page.get_by_role("dialog")).to_contain_text("Mark as private tax.txt?")
    page.get_by_role("button", name="Cancel").click()

    without_scripts(f"{files}?path=tax.txt").abort()
    page.wait_for_load_state()
    page.get_by_label("Mark as private tax.txt").click()
    expect(page.get_by_label("Mark as private tax.txt")).to_be_visible()
    assert posted == []
    page.errors[:] = [it for it in page.errors if "ERR_FAILED" not in it]


def test_an_early_message_is_sent_only_as_it_was_set_up(
    model, visit, without_scripts, daemon, workspace
):
    model.script = [Turn("Planned.")]
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page, steps = visit(path := f"/c/{session}"), []
    message, private = page.get_by_label("Message", exact=True), page.get_by_role("switch")

    def note(step, request):
        if (name := request.url.rpartition("/")[2]) in ("mode", "messages"):
            steps.append(f"{step} {name}")

    page.on("request", lambda it: note("asked", it))
    page.on("response", lambda it: note("answered", it.request))

    script = without_scripts(path)
    private.check()
    message.fill("My diagnosis")
    page.get_by_label("Send", exact=True).click()
    script.continue_()
    expect(page.get_by_role("dialog")).to_contain_text("Make this conversation private?")
    page.get_by_role("button", name="Cancel").click()
    expect(private).not_to_be_checked()
    expect(message).to_have_value("My diagnosis")

    script = without_scripts(path)
    page.get_by_label("Mode", exact=True).select_option("plan")
    message.fill("Tidy up")
    page.get_by_label("Send", exact=True).click()
    script.continue_()
    expect(page.locator("#thread")).to_contain_text("Planned.")
    expect(page.get_by_label("Mode", exact=True)).to_have_value("plan")
    assert steps[:3] == ["asked mode", "answered mode", "asked messages"]
