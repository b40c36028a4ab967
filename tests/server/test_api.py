import json
import signal
import sqlite3
import threading
from contextlib import closing, suppress
from itertools import takewhile

import httpx2
import openai
import psutil
import pytest

from tests.doubles import Turn, bash, call
from tests.server.running import until
from tests.support import descendants, eventually, kill

pytestmark = pytest.mark.slow


@pytest.mark.fresh
def test_who_may_come_in(daemon, byline, model):
    model.script = [Turn("Hello.")]
    daemon.start()
    token = byline("tokens", "create", "editor").stdout.strip()
    with httpx2.Client(base_url=daemon.url, trust_env=False) as browser:
        for headers in ({}, {"authorization": f"Bearer {token}"}):
            for path in ("/", "/api/sessions", "/sign-in?code=x"):
                assert browser.get(path, headers=headers).status_code == 401
        signed = browser.get(daemon.sign_in)
        assert signed.is_redirect and "HttpOnly" in signed.headers["set-cookie"]
        assert browser.get("/api/sessions").json() == []
        for headers in ({"origin": "http://127.0.0.1:1"}, {"host": "elsewhere.test"}):
            cookie = {"cookie": signed.headers["set-cookie"].partition(";")[0]}
            assert browser.get("/api/sessions", headers=headers | cookie).status_code == 403
        assert browser.post("/api/undo").status_code == 403
        assert browser.get("/api/environment").status_code == 404
        assert browser.get("/healthz").is_success
    with openai.OpenAI(base_url=f"{daemon.url}/v1", api_key=token) as sdk:
        said = sdk.chat.completions.create(
            model=model.name, messages=[{"role": "user", "content": "Hi"}]
        )
    assert said.choices[0].message.content == "Hello."
    assert "already running" in byline("serve", "--port", "0", status=1).stderr
    daemon.process.send_signal(signal.SIGTERM)
    assert daemon.process.communicate()[0] == "" and daemon.process.returncode == 0


def test_wrong_requests_are_refused_by_name(daemon, model, workspace):
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    for path, body, status, words in (
        ("/sessions", {"workspace": "here"}, 400, "absolute"),
        ("/sessions", {"workspace": str(workspace), "modle": "x"}, 400, "modle"),
        ("/sessions", {"workspace": str(workspace), "model": "no/x"}, 400, "no/x"),
        ("/sessions/zzz/messages", {"text": "Hi"}, 404, "zzz"),
        (f"/sessions/{session}/messages", {"text": " "}, 400, "Say what"),
        (f"/sessions/{session}/messages", {}, 400, "nothing unfinished"),
        ("/approvals/zzz", {"answer": "once"}, 404, "approval"),
        ("/schedules", {"task": "x", "workspace": str(workspace), "cron": "soon"}, 400, "soon"),
    ):
        response = daemon.http.post(path, json=body)
        assert (response.status_code, words in response.json()["error"]) == (status, True), path
    assert daemon.http.get(f"/sessions/{session}/events?after=9").status_code == 400
    assert len(daemon.get("/sessions")) == 1


@pytest.mark.fresh
def test_a_stream_resumes_with_nothing_lost_or_repeated(daemon, model):
    model.script = [bash("echo one"), Turn("Half a thought", stall=True)]
    session = daemon.start().begin("Go")
    with daemon.events(session) as stream:
        last = until("reply", stream)["id"]
    eventually(lambda: len(model.requests) == 2)
    with daemon.events(session, **{"last-event-id": str(last)}) as stream:
        result, said = next(stream), ""
        while said != "Half a thought":
            said += until("text", stream)["text"]
        daemon.post(f"/sessions/{session}/cancel")
        assert until("halt", stream)["partial"] == said
    assert (result["type"], result["text"]) == ("result", "one")
    daemon.kill()
    with daemon.start().events(session) as stream:
        again = [it["type"] for it in takewhile(lambda it: it["type"] != "status", stream)]
    assert again == ["message", "reply", "result", "halt"]
    assert len(model.requests) == 2  # What the user stopped is not taken up again.


def test_an_approval_waits_through_a_reconnection(daemon, model, workspace):
    model.script = [Turn(calls=[call("schedule", task="Rest", at="2h")]), Turn("Done.")]
    session = daemon.start().post("/sessions", workspace=str(workspace))["id"]
    with daemon.events(session, "?attend=true") as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        asked = until("approval", stream)["approval"]
    with daemon.events(session, "?attend=true") as stream:
        assert until("approval", stream)["approval"] == asked
        path = f"/approvals/{asked['id']}"
        assert daemon.http.post(path, json={"answer": "always"}).status_code == 400
        daemon.post(path, answer="once")
    daemon.finish(session)
    assert [it["task"] for it in daemon.get("/schedules")] == ["Rest"]


def test_steering_and_cancelling_from_the_command_line(daemon, byline, model, workspace):
    model.script = [bash("touch one; until test -e go; do sleep 0.05; done"), bash("sleep 600")]
    session = daemon.start().begin("Paint it red")
    eventually((workspace / "one").exists)
    byline("sessions", "steer", session, "Blue, rather")
    assert "in use by process" in byline("run", "Me", "-c", "--no-daemon", status=1).stderr
    (workspace / "go").touch()
    eventually(lambda: len(model.requests) == 2)
    assert "Blue, rather" in json.dumps(model.requests[1]) and model.rejections == []
    byline("sessions", "cancel", session)
    assert "Stopped" in daemon.get(f"/sessions/{session}/turn")["error"]


def test_the_command_line_attaches_and_says_what_the_daemon_lacks(daemon, byline, model):
    model.script = [Turn("Through the daemon."), Turn("By itself.")]
    daemon.start()
    byline.env |= {model.variable: "another key", "OPENAI_API_KEY": "sk-more"}
    done = byline("run", "Go")
    assert done.stdout.startswith("Through the daemon.")
    assert f"lacks your {model.variable}, OPENAI_API_KEY" in done.stderr
    byline.env["BYLINE_DISABLE"] = "anthropic"
    assert "BYLINE_DISABLE" in byline("run", "Go", status=1).stderr
    assert len(model.requests) == 1


def test_a_run_that_was_killed_is_finished_by_the_daemon(daemon, byline, model):
    asked = threading.Event()
    model.script = [Turn("So", stall=True, before=asked.set), Turn("Finished.")]
    run = byline.start("run", "Go")
    eventually(asked.is_set)
    daemon.start()
    run.kill()
    (session,) = daemon.get("/sessions")
    assert daemon.finish(session["id"])["answer"] == "Finished."


def cut_short(byline, model):
    asked = threading.Event()
    model.script = [Turn("So", stall=True, before=asked.set)]
    run = byline.start("run", "Go", may_fork=True)
    eventually(asked.is_set)
    kill(run)
    return byline.rows("sessions")[-1]["id"]


def test_what_must_not_or_cannot_be_taken_up_holds_up_nothing_else(daemon, byline, model):
    damaged, cancelled = cut_short(byline, model), cut_short(byline, model)
    byline.env["BYLINE_DISABLE"] = "openai"
    wary = cut_short(byline, model)
    del byline.env["BYLINE_DISABLE"]
    sound = cut_short(byline, model)
    byline("sessions", "cancel", cancelled)
    with closing(sqlite3.connect(byline.home.database)) as store, store:
        store.execute("UPDATE transcript SET entry = '{}' WHERE session = ?", [damaged])
    model.script = [Turn("Finished.")]
    assert daemon.start().finish(sound)["answer"] == "Finished."
    assert "BYLINE_DISABLE" in daemon.get(f"/sessions/{wary}/turn")["error"]
    assert len(model.requests) == 5
    assert daemon.http.delete(f"/sessions/{damaged[:8]}").status_code == 400
    byline("sessions", "delete", damaged, "--yes")
    assert len(daemon.get("/sessions")) == 3


@pytest.mark.fresh
def test_a_service_managers_stop_leaves_the_turn_to_be_taken_up(daemon, model, workspace):
    model.script = [bash("touch begun; sleep 600"), Turn("Finished.")]
    session = daemon.start().begin("Go")
    eventually((workspace / "begun").exists)
    for process in (daemon.process, *descendants(daemon.process.pid)):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    daemon.process.communicate()
    assert daemon.start().finish(session)["answer"] == "Finished."
    assert "This call was interrupted" in json.dumps(model.requests[-1])


def test_a_quiet_process_can_be_waited_for_and_the_user_can_stop_it(daemon, byline, model):
    waits = [Turn(calls=[call("process", number=1, wait=1)]) for _ in range(4)]
    model.script = [Turn(calls=[call("start", command="sleep 600")]), *waits, Turn("Still at it.")]
    daemon.finish(session := daemon.start().begin("Go"))
    assert "Not run" not in json.dumps(model.requests[-1])
    assert "Stopped: sleep 600" in byline("sessions", "cancel", session).stderr
    assert daemon.get(f"/sessions/{session}")["processes"] == []


def test_steering_that_came_too_late_does_not_restart_a_stopped_turn(daemon, model):
    model.script = [Turn("So", stall=True)]
    path = f"/sessions/{daemon.start().begin('Go')}"
    eventually(lambda: model.requests)
    assert daemon.post(f"{path}/messages", text="Faster") == {"began": False}
    daemon.post(f"{path}/cancel")
    daemon.post(f"{path}/model", model=None)
    assert "Stopped" in daemon.get(f"{path}/turn")["error"]


def test_a_schedule_runs_once_and_unattended(daemon, byline, model):
    model.script = [Turn(calls=[call("schedule", task="Again", at="1h")]), Turn("Watered.")]
    assert "not running" in byline("schedules", "add", "Water", "--at", "1s").stderr
    daemon.start()
    (session,) = eventually(lambda: daemon.get("/sessions"))
    assert daemon.finish(session["id"])["answer"] == "Watered."
    (made,) = byline.rows("schedules")
    assert (made["next"], made["last_session"]) == (None, session["id"])
    assert session["schedule"] == made["id"]
    assert "no session to continue" in byline("run", "Me", "-c", status=2).stderr
    assert byline("run", "--session", session["id"]).stdout.startswith("Watered.")
    byline("schedules", "remove", made["id"])
    assert daemon.get("/schedules") == []
