"""The daemon, a proxy and workers, on a real Temporal server and a real PostgreSQL."""

import base64
import json
import re
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
import trustme
from msgspec.structs import replace

from byline.core.config import load_settings
from byline.core.errors import BylineError
from byline.interfaces.cli.connection import daemon_is_running
from byline.server import probe_schedules, scheduler
from byline.server.temporal.connection import connect
from byline.store import Database
from byline.store.ledger.receipts import verify
from byline.store.sessions.records import list_sessions
from byline.store.sessions.schedules import Schedule, add_schedule
from tests.commands import command
from tests.conda import fetch
from tests.doubles import Turn, bash, call, refusal
from tests.doubles.webhook import Receiver
from tests.proxy.harness import Gateway
from tests.server.running import Daemon, until
from tests.servers import Temporal, free_port, on_postgres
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


def test_two_daemons_on_tls_share_turns_schedules_and_a_channel(
    guarded, daemon, byline, model, workspace
):
    def ask_to_schedule(task):
        return Turn(calls=[call("schedule", task=task, at="2h")])

    def waiting(name):
        look = f"env; cat mounted {byline.home.temporal_secrets}/*"
        return bash(f"{look}; touch {name}; until test -e {name}.go; do sleep 0.05; done")

    with closing(Receiver()) as hook:
        byline.configure(f'[channels.hook]\nkind = "webhook"\nurl = "{hook.url}"')
        (workspace / "mounted").write_text(f"\ufeff{KEY}\r\n")
        (byline.home.temporal_secrets / "key").symlink_to(workspace / "mounted")
        byline.env["TEMPORAL_KEY"], guarded["queue"] = KEY, "tls"
        with_temporal(byline.home, guarded | {"api_key_env": None, "api_key_file": ".temporal/key"})
        first, second = Daemon(byline).start(), daemon.start()
        with_temporal(byline.home, guarded)
        working(byline.start("worker", may_fork=True))

        # Begun at the first. Followed, steered and approved at the second.
        model.script = [waiting("one"), ask_to_schedule("Rest"), Turn("Done.")]
        session = first.post("/sessions", workspace=str(workspace))["id"]
        with second.events(session, "?attend=true") as stream:
            first.post(f"/sessions/{session}/messages", text="Go")
            eventually((workspace / "one").exists)
            assert not second.post(f"/sessions/{session}/messages", text="Blue, rather")["began"]
            assert second.http.delete(f"/sessions/{session}").status_code == 409
            (workspace / "one.go").touch()
            second.post(f"/approvals/{until('approval', stream)['approval']['id']}", answer="once")
            assert until("text", stream)["text"] in "Done."
            assert not until("status", stream)["running"]
        assert "Blue, rather" in (shown := json.dumps(model.requests[-1]))
        assert "PATH=" in shown and KEY not in shown and "PRIVATE KEY" not in shown
        assert [it["task"] for it in first.get("/schedules")] == ["Rest"]
        assert first.get("/inbox") == []  # Someone was looking.

        model.script = [waiting("two")]
        second.post(f"/sessions/{session}/messages", text="Again")
        eventually((workspace / "two").exists)
        first.post(f"/sessions/{session}/cancel")
        assert "Stopped" in first.get(f"/sessions/{session}/turn")["error"]

        before, model.script = len(model.requests), [Turn("Watered.")] * 2
        for it in (first, second):
            it.post("/schedules", task="Water", workspace=str(workspace), at="1s")
        eventually(lambda: len(hook.posts) == 2)
        assert len([it for it in first.get("/sessions") if it["schedule"]]) == 2
        assert len(model.requests) == before + 2

        # The first leads this turn, and has the channel and the commands' socket.
        model.script = [ask_to_schedule("Sleep"), Turn("Still here.")]
        with second.events(session, "?attend=true") as stream:
            first.post(f"/sessions/{session}/messages", text="Once more")
            asked = until("approval", stream)["approval"]
            first.kill()
            second.post(f"/approvals/{asked['id']}", answer="once")
            assert until("text", stream)["text"] in "Still here."
            until("status", stream)
            second.finish(session)
        assert second.finish(session)["answer"] == "Still here."
        model.script = [Turn("Alone.")]
        eventually(lambda: daemon_is_running(byline.home))
        second.post(f"/sessions/{session}/messages", text="Last", detached=True)
        eventually(lambda: any(b"Alone." in it.body for it in hook.posts))
        assert [b"Watered." in it.body for it in hook.posts] == [True, True, False]
    assert "Sleep" in [it["task"] for it in second.get("/schedules")]
    assert model.rejections == []


KEY = "zq-temporal-key"
GUARD = """
{{
admin off
auto_https off
default_bind 127.0.0.1
}}
https://temporal.test:{port} {{
tls server.pem server.pem {{
client_auth {{
trust_pool file ca.pem
}}
}}
@stranger not header Authorization "Bearer {key}"
respond @stranger 401
reverse_proxy h2c://{address}
}}
"""


@pytest.fixture
def guarded(cache, temporal, tmp_path, home):
    """Settings for Temporal behind Caddy, which wants both a client certificate and a key."""
    authority, port, folder = trustme.CA(), free_port(), tmp_path / "caddy"
    folder.mkdir()
    home.temporal_secrets.mkdir()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for issuer, name, path in (
        (authority, "temporal.test", folder / "server.pem"),
        (authority, "byline.test", home.temporal_secrets / "client.pem"),
        (trustme.CA(), "byline.test", home.temporal_secrets / "foreign.pem"),
    ):
        issuer.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
    (folder / "Caddyfile").write_text(GUARD.format(port=port, key=KEY, address=temporal.address))
    run = [fetch(cache / "caddy", "caddy 2.*") / "bin/caddy", "run"]
    with (log := folder / "log").open("w") as file:
        caddy = subprocess.Popen(run, env={"HOME": str(folder)}, cwd=folder, stderr=file)
    try:
        eventually(lambda: "serving initial" in log.read_text() or caddy.poll() is not None)
        assert caddy.poll() is None, log.read_text()
        yield {
            "address": f"127.0.0.1:{port}",
            "server_name": "temporal.test",
            "ca_file": str(folder / "ca.pem"),
            "certificate": ".temporal/client.pem",
            "key": ".temporal/client.pem",
            "api_key_env": "TEMPORAL_KEY",
        }
    finally:
        caddy.kill()
        caddy.wait()


def with_temporal(home, values):
    lines = "\n".join(f"{name} = {json.dumps(it)}" for name, it in values.items() if it is not None)
    text = re.sub(r"\[temporal\]\n(\w+ = .*\n?)+", "", home.config.read_text())
    home.config.write_text(f"{text}\n[temporal]\n{lines}\n")


async def test_what_is_wrong_with_a_sign_in_is_named(guarded, home, temporal, monkeypatch):
    monkeypatch.setenv("TEMPORAL_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", "zq-wrong")
    foreign = ".temporal/foreign.pem"
    for change, words in (
        ({"api_key_env": "OTHER_KEY"}, "refused the API key"),
        ({"api_key_env": None}, "Set temporal.api_key_env"),
        ({"api_key_env": "UNSET"}, "must hold Temporal's API key"),
        ({"api_key_env": KEY}, "a variable's name"),
        ({"api_key_env": None, "api_key_file": ".temporal/none"}, "cannot read"),
        ({"api_key_env": None, "api_key_file": "/elsewhere/key"}, "which tools cannot read"),
        ({"certificate": None, "key": None}, "may want a client certificate"),
        ({"certificate": foreign, "key": foreign}, "refused the client certificate"),
        ({"key": foreign}, "its own key"),
        ({"ca_file": foreign}, "not trusted"),
        ({"namespace": "other"}, "no namespace"),
        ({"tls": False}, "needs TLS"),
        ({"address": f"me:zq-password@{guarded['address']}"}, "no user or password"),
        ({"server_name": "temporal.test:7233"}, "a host's name"),
        ({"ca_file": "a\0b"}, "a file's path"),
        ({"api_key": KEY}, "use api_key_file"),
        ({"address": temporal.address}, "does not seem to use TLS"),
    ):
        with_temporal(home, guarded | change)
        with pytest.raises(BylineError, match=words) as raised:
            await connect(load_settings(home.config).temporal)
        assert "zq-" not in str(raised.value)


async def test_a_server_that_never_answers_is_given_up(home, monkeypatch):
    monkeypatch.setattr("byline.server.temporal.connection._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        with_temporal(home, {"address": f"127.0.0.1:{mute.getsockname()[1]}", "tls": True})
        with pytest.raises(BylineError, match="did not answer"):
            await connect(load_settings(home.config).temporal)


def test_of_two_daemons_that_find_a_schedule_due_one_runs_it(home, workspace):
    now = datetime.now(UTC)
    due = Schedule("", "Water", str(workspace), None, False, "* * * * *", "UTC", "2020-01-01")
    with Database(home.store) as database, ThreadPoolExecutor() as pool:
        for name in ("task", "broken", "probe"):
            add_schedule(database, replace(due, id=name))

        def tick(_):
            scheduler._start(database, replace(due, id="task"), now, "auto")
            scheduler._fail(database, replace(due, id="broken"), "No such zone.")
            return probe_schedules._claim(database, replace(due, id="probe"), now)

        assert sorted(pool.map(tick, range(2))) == [False, True]
        assert sorted(it.schedule for it in list_sessions(database)) == ["broken", "task"]
