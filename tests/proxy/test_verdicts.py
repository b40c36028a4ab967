"""The proxy's own check of each reply's fingerprints, on recorded replies."""

import json

import pytest

from tests.doubles import Turn
from tests.doubles.player import Player
from tests.proxy.harness import hello
from tests.recordings import exchanges
from tests.support import Byline

pytestmark = pytest.mark.slow

MAKERS = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "google"}


def recorded(dialect, stream):
    return next(
        e
        for e in exchanges(dialect)
        if (e["provider"], e["status"], e["stream"]) == (MAKERS[dialect], 200, stream)
    )


@pytest.mark.parametrize("dialect", MAKERS)
@pytest.mark.parametrize("stream", [False, True])
def test_each_reply_is_judged_against_the_model_that_was_asked_for(bare_gateway, dialect, stream):
    player = bare_gateway.lane(dialect, "tape", double=Player())
    bare_gateway.configure(f'[models."tape/ours"]\nvendor = "{MAKERS[dialect].title()}"')
    for name, verdict in {"ours": "consistent", "kimi-k3": "mismatch", "x": "unmasked"}.items():
        player.play(recorded(dialect, stream))
        answer = bare_gateway.send("chat", hello("chat", f"tape/{name}", stream=stream))
        assert (bare_gateway.receipt.verdict, bare_gateway.receipt.family) == (
            verdict,
            MAKERS[dialect],
        )
        assert stream or answer.headers["x-byline-verdict"] == verdict


@pytest.mark.parametrize(("setting", "then"), [("", 200), ('on_mismatch = "kill"', 403)])
def test_a_lane_warns_or_switches_itself_off(bare_gateway, workspace, capsys, setting, then):
    player = bare_gateway.lane("chat", "tape", setting, Player())
    statuses = []
    for _ in range(2):
        player.play(recorded("chat", False))
        statuses.append(bare_gateway.send("chat", hello("chat", "tape/claude-opus-5")).status)
    assert statuses == [200, then]
    assert '"event": "mismatch"' in capsys.readouterr().err
    if setting:
        byline = Byline(bare_gateway.home, workspace)
        assert bare_gateway.receipts()[0].id in byline.rows("kill")[0]["reason"]
        byline("revive", "tape")
        assert bare_gateway.send("chat", hello("chat", "tape/gpt-4o")).status == 200


def test_the_verdict_is_in_the_byline_and_in_an_audit_of_the_store(byline, lane):
    double = lane("moonshot")
    body = recorded("chat", False)["body"]
    reply = json.loads(body) | {
        "choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]
    }
    double.script += [Turn("Hello."), Turn(raw=(200, {}, json.dumps(reply)))]
    assert "fingerprints: inconclusive" in byline("run", "Hi", "--model", double.name).stdout
    printed = byline("run", "Hi", "--continue").stdout
    assert "MISMATCH" in printed
    assert "chatcmpl- and 29" in printed
    done = byline("audit", byline.home.root, "--jsonl", status=1)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["id"], row["verdict"], row["evidence"]) for row in rows] == [
        (r["id"], r["verdict"], r["evidence"]) for r in byline.rows("receipts")
    ]
    assert rows[0]["reasoning"] == ["readable"]
    (session,) = byline.rows("sessions")
    assert session["mismatches"] == byline.rows("seen", "--by", "moonshot")[0]["mismatches"] == 1
    double.script = [Turn("Hello.")]
    assert "MISMATCH" in byline("compare", session["id"], "-m", double.name, "--last", "1").stdout
    byline("verify")
