"""What reaches the inbox, through the real daemon."""

import pytest

from byline.store import Database
from byline.store.sessions.notifications import notifications_after
from byline.store.sessions.schedules import Schedule, add_schedule
from tests.doubles import Turn, call
from tests.server.running import until
from tests.support import eventually

pytestmark = pytest.mark.slow

REST = call("schedule", task="Rest", at="2h")
LONG_AGO = "2020-01-01T00:00:00.000Z"


def told(byline):
    with Database(byline.home.store) as database:
        return [(it.kind, it.origin, it.text) for it in notifications_after(database, 0)]


def add_due(byline, name, **changes):
    facts = {"workspace": str(byline.workspace), "cron": None, "zone": "UTC"} | changes
    with Database(byline.home.store) as database:
        add_schedule(
            database, Schedule(name, name, model=None, private=False, next=LONG_AGO, **facts)
        )


@pytest.mark.fresh
def test_what_nobody_saw_is_told_once(daemon, byline, model, workspace):
    model.script = [Turn("Seen."), Turn(calls=[REST]), Turn("URGENT: gas bill due")]
    daemon.start()
    session = daemon.post("/sessions", workspace=str(workspace))["id"]
    with daemon.events(session) as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        while until("status", stream)["running"] is False:
            pass
        until("status", stream)
    assert told(byline) == []

    add_due(byline, "bills")
    eventually(lambda: len(told(byline)) == 2)
    add_due(byline, "lost", workspace=str(workspace / "gone"))
    eventually(lambda: len(told(byline)) == 3)
    add_due(byline, "zoneless", cron="@daily", zone="Mars/Olympus")
    eventually(lambda: len(told(byline)) == 4)
    question, result, lost, zoneless = before = told(byline)
    assert question[:2] == ("approval", "schedule") and "Rest" in question[2]
    assert result == ("result", "schedule", "URGENT: gas bill due")
    assert lost[0] == "failure" and "gone" in lost[2]
    assert zoneless[0] == "failure" and "Mars/Olympus" in zoneless[2]

    daemon.kill()
    model.script = [Turn("Later.")]
    daemon.start().finish(daemon.begin("Go"))
    eventually(lambda: told(byline) == [*before, ("result", "api", "Later.")])
