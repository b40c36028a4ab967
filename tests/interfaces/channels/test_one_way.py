"""The real daemon, with the real ntfy server and a receiver of webhooks."""

import base64
import hmac
import json
import socket
import subprocess
from contextlib import closing, suppress

import httpx2
import pytest

from byline.interfaces.channels import wording
from tests import conda
from tests.doubles.provider import Turn, call
from tests.doubles.webhook import Receiver
from tests.interfaces.channels.chatting import stored_bytes
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def topic(cache, tmp_path):
    program = conda.fetch(cache / "ntfy", "ntfy=2.21") / "bin" / "ntfy"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    (tmp_path / "ntfy.yml").write_text(f'listen-http: "{address}"\nlog-level: error')
    with subprocess.Popen([program, "serve", "--config", tmp_path / "ntfy.yml"]) as server:
        try:
            eventually(lambda: published(f"http://{address}/up") is not None)
            yield f"http://{address}/zq-secret-topic"
        finally:
            server.kill()


def published(topic):
    with suppress(httpx2.ConnectError):
        lines = httpx2.get(f"{topic}/json?poll=1", trust_env=False, verify=False).text.splitlines()
        return [json.loads(it) for it in lines]
    return None


def test_results_reach_each_channel_whatever_the_others_do(byline, model, daemon, topic):
    def run(task, *script):
        model.script = list(script)
        session = daemon.post("/sessions", workspace=str(byline.workspace))["id"]
        daemon.post(f"/sessions/{session}/messages", text=task, detached=True)
        daemon.finish(session)
        return session

    with closing(Receiver()) as hook, closing(Receiver()) as dead:
        daemon.start()
        run("Before any channel", Turn("Old news"))
        secret = byline("channels", "add", "hook", "webhook", input=hook.url).stdout.strip()
        byline.configure(f'[channels.dead]\nkind = "webhook"\nurl = "{dead.url}"')
        byline.configure(f'[channels.phone]\nkind = "ntfy"\nurl = "{topic}"')
        dead.status, hook.script = 500, [(429, {"retry-after": "2"})]
        (byline.workspace / "bill.txt").write_text("Gas: 80 francs")
        read = Turn(calls=[call("read", path="bill.txt")])
        session = run("Gasrechnung prüfen 🔥", read, Turn("URGENT: " + "ü" * 3000))
        run("=?UTF-8?B?eA==?=", Turn("Second"))

        first, second = eventually(lambda: len(got := published(topic)) == 2 and got)
        assert (first["title"], second["title"]) == ("Gasrechnung prüfen 🔥", "=?UTF-8?B?eA==?=")
        assert first["message"].startswith("URGENT: üü") and "attachment" not in first
        assert "Cut short" in first["message"] and "— anthropic/claude" in first["message"]

        eventually(lambda: len(hook.posts) == 3)
        refused, again, later = hook.posts
        assert again.time - refused.time >= 2 and again.body == refused.body
        assert refused.headers["webhook-id"] == again.headers["webhook-id"]
        assert later.headers["webhook-id"] != again.headers["webhook-id"]
        signed = "{webhook-id}.{webhook-timestamp}.".format_map(again.headers).encode() + again.body
        expected = base64.b64encode(hmac.digest(base64.b64decode(secret[6:]), signed, "sha256"))
        assert again.headers["webhook-signature"] == f"v1,{expected.decode()}"
        event = json.loads(again.body)
        assert (event["type"], event["data"]["session"]) == ("result", session)

        rows = {it["name"]: it for it in byline.rows("channels")}
        assert [rows[it]["state"] for it in ("hook", "dead", "phone")] == [
            "ready",
            "failing",
            "ready",
        ]
        assert (rows["dead"]["waiting"], rows["dead"]["unsigned"]) == (2, True)
        failed = byline("channels", "test", "dead", status=1).stderr
        assert "answered 500" in failed
        saw = {
            it["channel"]: it["exposure"]
            for it in byline.rows("seen", "bill.txt")
            if "channel" in it
        }
        assert saw == dict.fromkeys(rows, "retold")  # A server that fails has still read it.

        byline("privacy", "mark", "bill.txt")  # While its answer waits.
        dead.status = 200
        byline("channels", "test", "dead")
        taken = [json.loads(it.body) for it in dead.posts if it.status == 200]
        eventually(lambda: wording.READY.encode() in dead.posts[-1].body)
        assert "URGENT" not in str(taken) and taken[0]["data"]["text"].startswith("Second")
        assert json.loads(dead.posts[-1].body)["data"]["session"] is None

        byline("channels", "remove", "hook")
        assert len(byline.rows("channels", "sent", "hook")) == 2
        assert not list(byline.home.vault.glob("channels/*"))
        daemon.process.terminate()
        log = daemon.process.communicate()[1]
        assert "Channel dead cannot send" in log and "Traceback" not in log
        assert "zq-secret" not in log + failed + str(rows) + str(model.requests)
        assert b"zq-secret" not in stored_bytes(byline.home)
        assert "`byline serve` is running" in byline("channels", "test", "phone").stderr
        assert published(topic)[-1]["message"] == wording.TEST
