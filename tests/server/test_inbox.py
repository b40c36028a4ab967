"""What reaches the inbox, through the real daemon."""

import json
import socket

import pytest

from byline.agent.entries import AssistantMessage
from byline.agent.session import load_entries
from byline.store import Database
from byline.store.sessions.notifications import notifications_after
from byline.store.sessions.records import set_fields
from byline.store.sessions.schedules import Schedule, add_schedule
from tests.doubles import Turn, bash, call, refusal
from tests.server.running import until
from tests.support import eventually

pytestmark = pytest.mark.slow

REST = call("schedule", task="Rest", at="2h")
LONG_AGO = "2020-01-01T00:00:00.000000Z"


def told(byline):
    with Database(byline.home.store) as database:
        return [(it.kind, it.origin, it.text) for it in notifications_after(database, 0)]


def add_due(byline, task, **changes):
    facts = {"workspace": str(byline.workspace), "cron": None, "zone": "UTC"} | changes
    due = Schedule(task, task, model=None, private=False, next=LONG_AGO, **facts)
    with Database(byline.home.store) as database:
        add_schedule(database, due)


def outcomes(daemon):
    return {it["id"]: it["last_outcome"] for it in daemon.get("/schedules")}


def test_schedules_tell_of_results_refusals_and_failures(daemon, byline, model, workspace):
    def run(task, *script, **facts):
        model.script = list(script)
        add_due(byline, task, **facts)
        eventually(lambda: outcomes(daemon)[task] not in (None, "running", "waiting"))

    daemon.start()
    run("calm", Turn("**Nothing to report**"), quiet=True)
    assert "only these words: Nothing to report." in json.dumps(model.requests[-1])
    run("bills", Turn(calls=[REST]), Turn("URGENT: gas bill due"), quiet=True)
    assert "approval will be refused" in json.dumps(model.requests[-1])
    run("denied", refusal(401, "invalid x-api-key"), quiet=True)
    run("lost", workspace=str(workspace / "gone"))
    run("zoneless", cron="@daily", zone="Mars/Olympus")
    eventually(lambda: len(told(byline)) == 5)

    question, result, *failures = daemon.get("/inbox")
    assert (question["kind"], question["state"]) == ("approval", "refused")
    assert (result["kind"], result["text"]) == ("result", "URGENT: gas bill due")
    for failure, cause in zip(failures, ("x-api-key", "gone", "Mars/Olympus"), strict=True):
        assert failure["kind"] == "failure" and cause in failure["text"]
    assert outcomes(daemon) == {"calm": "quiet", "bills": "done"} | dict.fromkeys(
        ("denied", "lost", "zoneless"), "failed"
    )
    assert daemon.post("/inbox/read", ids=[question["id"]]) == {"unread": 4}
    assert daemon.http.post("/inbox/read", json={}).status_code == 400

    daemon.process.terminate()
    assert "Traceback" not in daemon.process.communicate()[1]
    listed = byline("schedules")
    assert "at 00:00 every day" in listed.stdout and "failed" in listed.stdout
    assert "URGENT" in byline("inbox").stdout
    assert [bool(it["read"]) for it in byline.rows("inbox")] == [True] + [False] * 4
    assert "URGENT" in byline("inbox", "read", str(result["id"])).stdout
    assert "no item" in byline("inbox", "read", "9" * 30, status=2).stderr
    assert "Marked 3" in byline("inbox", "read", "--all").stdout


def test_a_run_waits_if_a_channel_is_set_and_is_told_of_once(daemon, byline, model, workspace):
    with socket.socket() as closed:  # The channel need only be set.
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/topic"
        byline.configure(f'[channels.phone]\nkind = "ntfy"\nurl = "{url}"')
        model.script = [Turn("Seen."), Turn(calls=[REST]), Turn("Arranged.")]
        seen = daemon.start().post("/sessions", workspace=str(workspace))["id"]
        with daemon.events(seen) as stream:
            until("status", stream)
            daemon.post(f"/sessions/{seen}/messages", text="Go")
            assert [until("status", stream)["running"] for _ in "ab"] == [True, False]
        add_due(byline, "asks")
        (question,) = eventually(lambda: daemon.get("/inbox"))
        assert "waits up to 12 hours" in json.dumps(model.requests[-1])

        daemon.kill()
        with Database(byline.home.store) as database:
            # As a kill leaves a turn between its answer and its end.
            assert isinstance(load_entries(database, seen)[-1], AssistantMessage)
            with database.write() as connection:
                set_fields(connection, seen, active="")
        daemon.start()
        eventually(lambda: daemon.get(f"/sessions/{question['session']}")["running"])
        eventually(lambda: len(told(byline)) == 2)
        assert outcomes(daemon) == {"asks": "waiting"}
        daemon.post(f"/approvals/{question['approval']}", answer="once")
        daemon.finish(question["session"])
        assert [it[2] for it in told(byline)[1:]] == ["Seen.", "Arranged."]
        answered = daemon.get("/inbox")[0]
        assert answered["state"] == "answered" and answered["read"]

        model.script = [bash("touch begun; sleep 60")]
        stopped = daemon.begin("Go")
        eventually((workspace / "begun").exists)
        daemon.post(f"/sessions/{stopped}/cancel")
        assert len(told(byline)) == 3

        byline.configure("[limits]\napproval_hours = 0.0002")
        model.script = [Turn(calls=[REST]), Turn("Nobody answered.")]
        daemon.finish(byline("run", "Go", "--detach").stdout.strip())
        assert [it["state"] or it["text"] for it in daemon.get("/inbox")[3:]] == [
            "expired",
            "Nobody answered.",
        ]
