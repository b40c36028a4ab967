"""The daemon, a proxy and workers, on a real Temporal server and a real PostgreSQL."""

import base64
import json
import re
import secrets

import pytest

from byline.store.ledger.receipts import verify
from tests.commands import command
from tests.doubles import Turn, bash, call, refusal
from tests.proxy.harness import Gateway
from tests.server.running import until
from tests.servers import Temporal, on_postgres
from tests.support import descendants, eventually

pytestmark = [on_postgres, pytest.mark.slow, pytest.mark.xdist_group("temporal")]


@pytest.fixture(scope="module")
def temporal(cache, tmp_path_factory):
    with Temporal(cache, tmp_path_factory.mktemp("temporal")) as server:
        yield server


@pytest.fixture
def proxy(home, tmp_path):
    """Has a home of its own, where the only key is."""
    (root := tmp_path / "proxy").mkdir(mode=0o700)
    (root / "config.toml").write_text(home.config.read_text())
    yield (gateway := Gateway(type(home)(root, home.cache)))
    gateway.close()


@pytest.fixture
def model(byline, proxy, temporal):
    double, queue = proxy.lane("anthropic"), secrets.token_hex(4)
    cluster = f'[temporal]\naddress = "{temporal.address}"\nqueue = "{queue}"'
    proxy.configure(f'default = "{double.name}"\n{cluster}')
    byline.home.config.write_text(proxy.home.config.read_text())
    token = command(proxy.home, "tokens", "create", "workers", "--agent").stdout.strip()
    byline.env |= {"BYLINE_PROXY_URL": proxy.url, "BYLINE_PROXY_TOKEN": token}
    return double


def working(process):
    assert "Working for" in (said := process.stderr.readline()), said + process.stderr.read()
    return process


def test_a_worker_is_killed_and_another_finishes(daemon, byline, model, proxy, temporal, workspace):
    model.script = [
        bash("echo heron >> log"),
        bash("echo egret >> log; sleep 600"),
        bash("echo stork >> log"),
        Turn("Three birds."),
    ]
    workers = [byline.start("worker") for _ in range(2)]
    daemon.start()
    workers = [working(it) for it in workers]
    session = daemon.begin("Count the birds")
    (busy,) = eventually(lambda: [it for it in workers if descendants(it.pid, "sleep 600")])
    eventually(lambda: "egret" in (workspace / "log").read_text())
    busy.kill()

    turn = daemon.finish(session)
    assert turn["answer"] == "Three birds."
    assert (workspace / "log").read_text() == "heron\negret\nstork\n"
    assert "This call was interrupted" in json.dumps(model.requests[2])
    assert [it.status for it in proxy.receipts()] == ["ok"] * len(model.requests) == ["ok"] * 4
    assert verify(proxy.database).problems == [] and model.rejections == []

    history = temporal.ask("workflow", "show", "--workflow-id", f"turn-{session}").stdout
    payloads = re.findall(r'"data": "([^"]+)"', history)
    carried = history + "".join(base64.b64decode(it).decode() for it in payloads)
    assert f'"{session}"' in carried
    assert not re.search("birds|heron|egret|stork", carried)


def test_approvals_subagents_steering_cancelling_and_schedules(daemon, byline, model, workspace):
    worker = byline.start("worker", may_fork=True)
    daemon.start()
    working(worker)

    model.script = [Turn(calls=[call("schedule", task="Rest", at="2h")]), Turn("Done.")]
    session = daemon.post("/sessions", workspace=str(workspace))["id"]
    with daemon.events(session, "?attend=true") as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        asked = until("approval", stream)["approval"]
        daemon.post(f"/approvals/{asked['id']}", answer="once")
        assert until("text", stream)["text"] in "Done."
    daemon.finish(session)
    assert [it["task"] for it in daemon.get("/schedules")] == ["Rest"]

    model.script = [Turn("OK")] * 12
    made = daemon.post("/probes/schedules", model=model.name, at="1s")
    (warning,) = eventually(lambda: [it for it in daemon.get("/inbox") if not it["session"]])
    assert "made-up usage" in warning["text"]  # The double gives every prompt the same count.
    daemon.http.delete(f"/schedules/{made['id']}").raise_for_status()

    delegate = Turn(calls=[call("subagent", task="Write a note")])
    model.script = [delegate, bash("echo note >> note"), Turn("Written."), Turn("It is there.")]
    assert byline.run("Have a note written")["answer"] == "It is there."
    assert (workspace / "note").read_text() == "note\n"
    assert "Written." in json.dumps(model.requests[-1])

    waiting = bash("touch one; until test -e go; do sleep 0.05; done")
    model.script = [waiting, bash("touch two; sleep 600")]
    session = daemon.begin("Paint it red")
    eventually((workspace / "one").exists)
    daemon.post(f"/sessions/{session}/messages", text="Blue, rather")
    (workspace / "go").touch()
    eventually((workspace / "two").exists)
    assert "Blue, rather" in json.dumps(model.requests[-1])
    daemon.post(f"/sessions/{session}/cancel")
    assert "Stopped" in daemon.get(f"/sessions/{session}/turn")["error"]
    model.script = [Turn("Green it is.")]
    daemon.post(f"/sessions/{session}/messages", text="Green")
    assert daemon.finish(session)["answer"] == "Green it is."

    model.script = [Turn("Watered.")]
    daemon.post("/schedules", task="Water", workspace=str(workspace), at="1s")
    (run,) = eventually(lambda: [it for it in daemon.get("/sessions") if it["schedule"]])
    assert daemon.finish(run["id"])["answer"] == "Watered."
    told = [(it["kind"], it["text"]) for it in daemon.get("/inbox") if it["session"] == run["id"]]
    assert told == [("result", "Watered.")]
    assert model.rejections == []


def test_what_a_proxy_elsewhere_would_not_honour_is_refused(byline, model, proxy):
    assert "its own config.toml" in byline("use", model.name, status=2).stderr
    assert "its own keys" in byline("keys", "set", "anthropic", input="sk-1", status=2).stderr
    byline.env["BYLINE_DISABLE"] = "anthropic"
    assert "BYLINE_DISABLE" in byline("run", "Go", status=2).stderr
    del byline.env["BYLINE_DISABLE"]
    byline.env["BYLINE_PROXY_TOKEN"] = proxy.token
    assert "--agent" in byline("run", "Go", status=1).stderr
    assert model.requests == []


def test_a_turn_outlasts_a_restart_of_the_database(daemon, byline, model, postgres, workspace):
    model.script = [bash("echo one >> log; until test -e go; do sleep 0.05; done"), Turn("Done.")]
    worker = byline.start("worker", may_fork=True)
    daemon.start()
    working(worker)
    session = daemon.begin("Go")
    eventually((workspace / "log").exists)
    postgres.stop()
    try:
        (workspace / "go").touch()
        assert any("will be tried again" in line for line in worker.stderr)
    finally:
        postgres.start()
    eventually(lambda: daemon.http.get("/sessions").is_success)
    assert daemon.finish(session)["answer"] == "Done."
    assert (workspace / "log").read_text() == "one\n"


def test_a_worker_retries_a_call_and_a_stop_ends_its_wait(daemon, byline, model, workspace):
    worker = byline.start("worker", may_fork=True)
    daemon.start()
    working(worker)
    model.script = [Turn("Half", cut=True), Turn("Whole.")]
    done = byline("run", "Go")
    assert done.stdout.startswith("Half\nWhole.\n") and "(attempt 2 of 6)" in done.stderr

    model.script = [refusal(429, "Slow down", {"retry-after": "100"})]
    session = daemon.begin("Go")
    with daemon.events(session) as stream:
        assert until("waiting", stream)["failure"] == "rate_limit"
        daemon.post(f"/sessions/{session}/cancel")
        assert until("halt", stream)["by_user"]
    assert len(model.requests) == 3


def test_a_worker_follows_a_mode_that_is_set_in_mid_turn(daemon, byline, model, workspace):
    worker = byline.start("worker", may_fork=True)
    daemon.start()
    working(worker)
    writer = call("start", command="while :; do touch beat; sleep 0.05; done")
    wait = call("process", number=1, wait=60)
    model.script = [Turn(calls=[writer, wait, call("bash", command="touch late")]), Turn("Done.")]
    session = daemon.post("/sessions", workspace=str(workspace), mode="ask")["id"]
    with daemon.events(session, "?attend=true") as stream:
        daemon.post(f"/sessions/{session}/messages", text="Go")
        daemon.post(f"/approvals/{until('approval', stream)['approval']['id']}", answer="once")
        until("result", stream)
        daemon.post(f"/sessions/{session}/mode", mode="plan")
        assert "the user set plan mode" in until("result", stream)["text"]
    assert daemon.finish(session)["answer"] == "Done."
    assert [it.name for it in workspace.iterdir()] == ["beat"]
