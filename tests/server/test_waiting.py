"""What goes on while the daemon waits: for the user, through a restart, or for the store."""

import sqlite3
import threading
import time
from contextlib import closing
from itertools import takewhile

import httpx2
import pytest
from PIL import Image

from tests.doubles import Turn, call
from tests.server.running import until
from tests.support import eventually

pytestmark = pytest.mark.slow

REST = call("schedule", task="Rest", at="2h")


def asked_in(daemon, workspace):
    session = daemon.post("/sessions", workspace=str(workspace))["id"]
    with daemon.events(session, "?attend=true") as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        return session, until("approval", stream)["approval"]


def stored(daemon, session):
    with daemon.events(session) as stream:
        return list(takewhile(lambda it: it["type"] != "status", stream))


@pytest.mark.parametrize("asks", [REST, call("fetch", url="http://birds.test/")])
def test_a_question_outlives_a_restart(daemon, model, workspace, asks):
    model.script = [Turn(calls=[asks]), Turn("Done.")]
    session, asked = asked_in(daemon.start(), workspace)
    daemon.kill()
    assert daemon.start().get("/approvals") == [asked | {"session": session}]
    eventually(lambda: daemon.get(f"/sessions/{session}")["running"])
    assert daemon.get(f"/sessions/{session}")["waiting"]
    with daemon.events(session, "?attend=true") as stream:
        assert until("approval", stream)["approval"] == asked
        daemon.post(f"/approvals/{asked['id']}", answer="no")
        assert until("decided", stream)["answer"] == "no"
    assert daemon.finish(session)["answer"] == "Done." and daemon.get("/approvals") == []
    events = stored(daemon, session)
    assert [it["type"] for it in events][2:5] == [
        "approval_requested",
        "approval_decided",
        "result",
    ]
    assert events[0]["origin"] == events[3]["decision"]["by"] == "api"


def test_a_script_does_not_wait_on_a_question_from_before_a_restart(
    daemon, byline, model, workspace
):
    model.script = [Turn(calls=[REST]), Turn("Done.")]
    session, _ = asked_in(daemon.start(), workspace)
    daemon.kill()
    daemon.start()
    eventually(lambda: daemon.get(f"/sessions/{session}")["running"])
    assert "needs approval" in byline("sessions").stdout
    assert byline.run("Never mind", "--continue")["answer"] == "Done."
    assert daemon.get("/schedules") == []


def test_a_script_is_told_no_and_sees_no_question_to_answer(daemon, model, workspace):
    model.script = [Turn(calls=[REST]), Turn("Done.")]
    daemon.finish(session := daemon.start().begin("Go"))
    events = {it["type"]: it for it in stored(daemon, session)}
    assert events["approval_decided"]["decision"] == {"answer": "no", "by": "nobody"}
    assert events["result"]["details"] == {"type": "denied"} and "approval" not in events


def test_cancelling_withdraws_a_subagents_question(daemon, model, workspace):
    fetch = call("fetch", url="http://birds.test/")
    model.script = [Turn(calls=[call("subagent", task="Look")]), Turn(calls=[fetch])]
    session, asked = asked_in(daemon.start(), workspace)
    daemon.post(f"/sessions/{session}/cancel")
    assert daemon.get("/approvals") == []
    assert daemon.http.post(f"/approvals/{asked['id']}", json={"answer": "once"}).status_code == 404


def test_a_terminals_question_can_be_answered_through_the_daemon(daemon, byline, model):
    model.script = [Turn(calls=[REST]), Turn("All set.")]
    daemon.start()
    terminal = byline.terminal("run", "Go", "--no-daemon")
    (asked,) = eventually(lambda: daemon.get("/approvals"))
    daemon.post(f"/approvals/{asked['id']}", answer="once")
    terminal.expect("All set.")
    assert [it["task"] for it in daemon.get("/schedules")] == ["Rest"]


def test_a_tools_image_is_served_by_its_hash_to_its_own_session_only(daemon, model, workspace):
    Image.new("RGB", (8, 8), "teal").save(workspace / "a.png")
    model.script = [Turn(calls=[call("read", path="a.png")]), Turn("Teal.")]
    daemon.finish(session := daemon.start().begin("Go"))
    (blob,) = until("result", stored(daemon, session))["blobs"]
    other = daemon.post("/sessions", workspace=str(workspace))["id"]
    own, foreign = (
        daemon.http.get(f"/sessions/{it}/blobs/{blob['digest']}") for it in (session, other)
    )
    assert (own.content, foreign.status_code) == ((workspace / "a.png").read_bytes(), 404)


def test_reads_and_streams_go_on_while_the_store_is_locked(daemon, home, model, workspace):
    """Nothing is timed: the lock is kept until every read is done, so one that waits fails."""
    asked, locked = threading.Event(), threading.Event()
    model.script = [Turn("Still streaming.", before=lambda: (asked.set(), locked.wait()))]
    session = daemon.start().begin("Go")
    eventually(asked.is_set)
    browser = httpx2.Client(base_url=daemon.url, trust_env=False, timeout=20)
    with browser, closing(sqlite3.connect(home.database, isolation_level=None)) as store:
        browser.get(daemon.sign_in)
        store.execute("BEGIN IMMEDIATE")
        until_at_least = time.monotonic() + 4
        facts = {"workspace": str(workspace)}
        writers = [
            threading.Thread(target=daemon.post, args=["/sessions"], kwargs=facts) for _ in range(8)
        ]
        for writer in writers:
            writer.start()
        with daemon.events(session) as stream:
            until("status", stream)
            locked.set()
            assert until("text", stream)["text"] in "Still streaming."
        while time.monotonic() < until_at_least:
            assert [it["id"] for it in daemon.get("/sessions")] == [session]
            assert daemon.get(f"/sessions/{session}")["running"]
            assert stored(daemon, session)[0]["text"] == "Go"
            assert browser.get(f"/c/{session}").is_success
        assert all(writer.is_alive() for writer in writers)
        store.execute("ROLLBACK")
    for writer in writers:
        writer.join()
    assert daemon.finish(session)["answer"] == "Still streaming."
    assert len(daemon.get("/sessions")) == 9


def test_a_command_that_waits_to_write_outlives_a_restart(daemon, model, workspace):
    command = "echo run >>/tmp/runs; cp /tmp/runs runs"
    model.script = [Turn(calls=[call("bash", command=command)]), Turn("Done.")]
    session = daemon.start().post("/sessions", workspace=str(workspace), mode="ask")["id"]
    with daemon.events(session, "?attend=true") as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        asked = until("approval", stream)["approval"]
    daemon.kill()
    daemon.start().post(f"/approvals/{asked['id']}", answer="once")
    assert daemon.finish(session)["answer"] == "Done."
    assert (workspace / "runs").read_text() == "run\n" * 2  # Once read-only, and once approved.
