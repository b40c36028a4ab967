import json
import threading

import pytest

from byline.store.access.tokens import create_token
from tests.doubles import Turn, bash, call, refusal
from tests.evals.experiments.configs import A, B, C, shadowed
from tests.proxy.harness import hello
from tests.proxy.sdks import TALKS
from tests.support import PATIENCE, eventually

pytestmark = pytest.mark.slow


def settled(gateway, count):
    def closed():
        found = gateway.receipts()
        return len(found) == count and all(it.status != "open" for it in found) and found

    return eventually(closed)


def test_the_answer_does_not_wait_for_its_shadow(gateway):
    gateway.configure(shadowed(A, B))
    release = threading.Event()
    gateway.lanes["b"].script = [Turn("Late.", before=lambda: release.wait(PATIENCE))]
    answer = gateway.send("chat", hello("chat", "smart"))
    assert answer.json["choices"][0]["message"]["content"] == "a"
    eventually(lambda: gateway.lanes["b"].requests)
    assert [it.status for it in gateway.receipts()] == ["ok", "open"]
    release.set()
    real, shadow = settled(gateway, 2)
    assert (shadow.purpose, shadow.copies, shadow.arm, shadow.status) == (
        "shadow",
        real.id,
        B,
        "ok",
    )
    assert (real.arm, real.conversation) == ("smart", shadow.conversation)
    assert gateway.lanes["b"].requests[0]["messages"] == gateway.lanes["a"].requests[0]["messages"]
    assert gateway.sql("SELECT * FROM turns") == gateway.sql("SELECT * FROM alternatives") == []


def test_a_shadow_gets_none_of_the_real_models_reasoning_and_leaves_it_alone(gateway):
    claude = gateway.lane("anthropic")
    gateway.configure(shadowed(claude.name, B))
    claude.script = [Turn(calls=[call("weather", city="Oslo")], thinking="zqx"), Turn("Sunny.")]
    talk = TALKS["responses"](gateway, stream=True)
    talk.ask("smart")
    talk.answer()
    assert talk.ask("smart").text == "Sunny."
    assert {it.status for it in settled(gateway, 4)} == {"ok"}
    assert claude.returned[-1] == claude.issued[:1]
    copies = json.dumps(gateway.lanes["b"].requests)
    assert "Oslo" in copies and "zqx" not in copies and claude.issued[0] not in copies


def test_a_shadow_that_fails_changes_nothing_and_a_fallback_is_not_copied_again(gateway):
    gateway.configure(shadowed(A, B).replace(f'["{A}"]', f'["{A}", "{C}"]'))
    gateway.lanes["a"].script = gateway.lanes["b"].script = [refusal(500, "No")] * 2
    assert gateway.send("chat", hello("chat", "smart")).status == 200
    assert sorted((it.lane, it.status) for it in settled(gateway, 3)) == [
        ("a", "error"),
        ("b", "error"),
        ("c", "ok"),
    ]


def test_shadows_obey_the_kill_switch_budgets_and_privacy(gateway, cli):
    def refusal_of_shadow(**headers):
        count = len(gateway.receipts())
        assert gateway.send("chat", hello("chat", "smart"), headers).status == 200
        real, shadow = settled(gateway, count + 2)[-2:]
        assert (real.status, shadow.status) == ("ok", "refused")
        return shadow.error_kind

    gateway.configure(shadowed(C, B))
    careful = create_token(gateway.database, "careful", first_party=True)
    assert refusal_of_shadow(authorization=f"Bearer {careful}") == "forbidden"
    cli("kill", "b")
    assert refusal_of_shadow() == "killed"
    cli("revive", "b")
    gateway.configure(shadowed(C, B, "[budget]\nper_minute = 1"))
    assert refusal_of_shadow() == "throttled"
    assert gateway.lanes["b"].requests == []


def test_a_shadow_takes_neither_the_real_calls_lane_nor_their_budget(gateway):
    a, b = gateway.lanes["a"], gateway.lanes["b"]
    a.models = (*a.models, "other")
    a.improvise = lambda body: refusal(403, "No access") if body["model"] == "other" else Turn("a")
    gateway.configure(shadowed(A, "a/other").replace(f'["{A}"]', f'["{A}", "{C}"]'))
    for _ in range(2):
        assert gateway.send("chat", hello("chat", "smart")).headers["x-byline-model"] == A
        gateway.settle()

    prices = (f'"{it}".price = {{ input = {n}, output = {n} }}' for it, n in ((A, 0.01), (B, 900)))
    gateway.configure(shadowed(A, B, "[budget]\nday = 1\n[models]\n" + "\n".join(prices)))
    assert gateway.send("chat", hello("chat", "smart", max_tokens=2000)).status == 200
    gateway.settle()
    assert (gateway.receipt.error_kind, b.requests) == ("throttled", [])


def test_only_a_share_of_conversations_is_shadowed(gateway):
    gateway.configure(shadowed(A, B, "shadow_share = 0.3"))
    for number in [*range(30)] * 2:
        gateway.send("chat", hello("chat", "smart"), {"x-byline-session": f"s{number}"})
    gateway.settle()
    copied = [it.session for it in gateway.receipts() if it.copies]
    assert 4 <= len(set(copied)) <= 15 and len(copied) == 2 * len(set(copied))


def test_the_agents_shadow_runs_no_tool_and_is_named_in_the_byline(byline, lane, workspace, cli):
    real, shadow = lane("anthropic"), lane("ollama")
    byline.configure(shadowed(real.name, shadow.name))
    (workspace / "notes.txt").write_text("Herons.")
    real.script = [Turn(calls=[call("read", path="notes.txt")]), Turn("Birds.")]
    shadow.improvise = lambda _: bash("touch shadowed")
    said = byline("run", "What is in notes.txt?", "--model", "smart").stdout
    assert "experiment trial · arm smart" in said
    assert f"also sent to {shadow.name}, a shadow in the experiment trial" in said
    assert not (workspace / "shadowed").exists()
    assert shadow.name in cli("seen", workspace / "notes.txt").stdout

    (session,) = (it["id"] for it in cli("sessions", "--json").rows)
    first, second = cli("compare", session, "--json").rows
    assert (second["original"]["text"], second["after"]) == ("Birds.", "Herons.")
    assert first["others"][0]["calls"][0]["name"] == "bash"
    cli("sessions", "delete", session, "--yes")
    assert b"touch shadowed" not in byline.home.database.read_bytes()
