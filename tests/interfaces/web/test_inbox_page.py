"""The inbox, schedules and the tabs' one stream, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.doubles import Turn, bash, call, refusal
from tests.interfaces.web.test_conversation import WAIT, begin
from tests.server.test_inbox import add_due
from tests.support import eventually

pytestmark = pytest.mark.slow

REPORT = "**URGENT: gas bill due** on 4 January.\n\n- Amount: £84.20\n- <b>Account</b> 5521"
DAILY = call("schedule", task="Water the plants", cron="30 8 * * mon-fri")
# Headless tabs are never hidden, and have no app to badge. It also counts the open sockets.
PROBES = """
navigator.setAppBadge = async (count) => (window.appBadge = count);
window.setHidden = (value) => {
  Object.defineProperty(document, "hidden", { value, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
};
window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(...given) { super(...given); sockets.push(this); }
};
"""


def test_what_happens_on_another_page_reaches_you(byline, model, page, visit, workspace, look):
    page.context.add_init_script(PROBES)
    visit("/inbox")
    look("inbox-empty", only_picture=True)
    model.script = [bash(WAIT), Turn(calls=[DAILY]), Turn("It is arranged.")]
    begin(visit("/"), workspace, "Look after the plants")
    eventually((workspace / "begun").exists)
    visit("/control/schedules")
    sidebar = page.get_by_role("navigation", name="Main")
    expect(sidebar.get_by_label("At work")).to_be_visible()
    (workspace / "go").touch()
    expect(sidebar.get_by_text("Asks", exact=True)).to_be_visible()
    expect(page).to_have_title("(1) Schedules · Byline")
    assert page.evaluate("appBadge") == 1

    sidebar.get_by_role("link", name="Inbox 1 unread").click()
    card = page.get_by_label("Approval")
    expect(card).to_contain_text("at 08:30 on Monday through Friday")
    assert "* *" not in card.inner_text() and "Allow once" not in card.inner_text()
    look("inbox-question", only_picture=True)
    card.get_by_role("button", name="Add the schedule").click()
    expect(page.get_by_text("Allowed", exact=True)).to_be_visible()
    expect(page.get_by_text("It is arranged.")).to_be_visible()
    expect(sidebar.get_by_text("Asks", exact=True)).to_be_hidden()

    model.script = [Turn(calls=[call("fetch", url="http://gas.test/")]), Turn(REPORT)]
    add_due(byline, "Check my bills")
    expect(page.locator("article strong")).to_have_text("URGENT: gas bill due")
    expect(page.get_by_text("<b>Account</b>")).to_be_visible()
    expect(page.get_by_text("Nobody was there to ask")).to_be_visible()
    model.script = [refusal(401, "invalid x-api-key")]
    add_due(byline, "Sum up the news")
    expect(page).to_have_title("(4) Inbox · Byline")
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
    look("inbox")

    page.get_by_role("button", name="Mark as read").last.click()
    expect(page).to_have_title("(3) Inbox · Byline")
    page.get_by_role("main").get_by_role("link", name="Check my bills").first.click()
    expect(page).to_have_title("(1) Check my bills · Byline")
    page.set_viewport_size({"width": 375, "height": 740})
    page.get_by_role("banner").get_by_role("link", name="Inbox 1 unread").click()
    page.get_by_role("button", name="Mark all as read").click()
    expect(page).to_have_title("Inbox · Byline")

    visit("/control/schedules")
    failed = page.get_by_role("main").get_by_role("listitem").filter(has_text="Sum up the news")
    expect(failed).to_contain_text(re.compile("Failed.*x-api-key", re.DOTALL))
    page.get_by_label("Task").fill("Put the bins out")
    page.get_by_label("Repeat").select_option("Every week")
    page.get_by_label("Thu").check()
    page.get_by_label("Time").fill("19:15")
    page.get_by_label("Quiet").check()
    page.get_by_label("Private:").check()
    expect(page.get_by_role("option", name=model.name)).to_have_count(0)
    look("schedules-adding")
    page.get_by_label("Private:").uncheck()
    page.get_by_label("Model", exact=True).select_option("")
    page.get_by_role("button", name="Add it").click()
    expect(page.get_by_text("At 19:15 on Monday and Thursday (Europe/Zurich)")).to_be_visible()
    expect(page.get_by_text("Quiet unless there is news")).to_be_visible()


def test_ten_tabs_share_one_connection(daemon, model, page, visit):
    page.context.add_init_script(PROBES)
    daemon.start()
    sessions = [
        daemon.post("/sessions", workspace=str(daemon.byline.workspace))["id"] for _ in "abc"
    ]
    tabs = [visit(f"/c/{sessions[0]}")]
    for number in range(1, 10):
        tabs.append(page.context.new_page())
        tabs[-1].goto(page.url.replace(sessions[0], sessions[number % 3]))

    def connected(among):
        return [it for it in among for _ in range(it.evaluate(open_sockets))]

    def say_in(number, words, among):
        model.script = [Turn(words)]
        daemon.post(f"/sessions/{sessions[number]}/messages", text="Go")
        for tab in among:
            if sessions[number] in tab.url:
                expect(tab.locator(".reply").get_by_text(words)).to_be_visible()

    open_sockets = "sockets.filter((it) => it.readyState === 1).length"
    say_in(1, "To three tabs.", tabs)
    (leader,) = connected(tabs)
    assert tabs[0].get_by_text("To three tabs.").count() == 0 and daemon.get("/inbox") == []

    tabs.remove(leader)
    leader.close()
    say_in(2, "After a tab closed.", tabs)
    (leader,) = connected(tabs)

    # Stopped with no `freeze` event, so that it keeps its lock and its socket.
    debugger = page.context.new_cdp_session(leader)
    debugger.send("Debugger.enable")
    debugger.send("Debugger.pause")
    say_in(1, "While a tab is frozen.", [it for it in tabs if it != leader])
    debugger.send("Debugger.disable")
    eventually(lambda: len(connected(tabs)) == 1)

    daemon.kill()
    expect(tabs[-1].get_by_text("The connection is lost")).to_be_visible()
    daemon.start(daemon.url.rpartition(":")[2])
    expect(tabs[-1].get_by_text("The connection is lost")).to_be_hidden()
    say_in(2, "After a restart.", tabs)
    assert len(connected(tabs)) == 1
    page.errors[:] = [it for it in page.errors if "ERR_CONNECTION" not in it]

    hidden = [it for it in tabs if sessions[0] in it.url]
    for tab in hidden:
        tab.evaluate("setHidden(true)")
    say_in(0, "Nobody is looking.", [])
    expect(hidden[0]).to_have_title(re.compile(r"^\(1\) "))
    hidden[0].evaluate("setHidden(false)")
    expect(hidden[0].locator(".reply").get_by_text("Nobody is looking.")).to_be_visible()
    eventually(lambda: daemon.get("/inbox?unread=true") == [])

    # A tab from before an upgrade has a stream of its own.
    with daemon.http.stream("GET", f"{daemon.url}/c/{sessions[0]}/live") as events:
        assert "Nobody is looking." in next(events.iter_lines())
