"""A page that is used before its modules have arrived, as on a slow connection."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_what_is_done_early_waits_for_the_scripts(visit, daemon, workspace):
    for name in ("tax.txt", *(f"scan-{number}.txt" for number in range(40))):  # Few get no filter.
        (workspace / name).write_text(name)
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    page, waiting, posted = visit(f"/c/{session}/files"), [], []
    page.route("**/static/dom.js", lambda route: waiting.append(route))
    page.on("request", lambda it: it.method == "POST" and posted.append(it.url))

    def without_scripts(query):
        with page.expect_request("**/static/dom.js"):
            page.goto(f"{daemon.url}/c/{session}/files{query}", wait_until="commit")
        while not waiting:
            page.wait_for_timeout(10)
        return waiting.pop()

    script = without_scripts("")
    page.get_by_label("Filter by name").fill("tax")
    script.continue_()
    expect(page.locator(".listing .clip")).to_have_text(["tax.txt"])

    script = without_scripts("?path=tax.txt")
    page.get_by_label("Mark as private tax.txt").dblclick()
    script.continue_()
    expect(page.get_by_role("dialog")).to_contain_text("Mark as private tax.txt?")
    page.get_by_role("button", name="Cancel").click()

    without_scripts("?path=tax.txt").abort()
    page.wait_for_load_state()
    page.get_by_label("Mark as private tax.txt").click()
    expect(page.get_by_label("Mark as private tax.txt")).to_be_visible()
    assert posted == []
    page.errors[:] = [it for it in page.errors if "ERR_FAILED" not in it]
