"""What Claude Code's documentation asks of a gateway, rule by rule. Claude Code is not run."""

import contextlib
import json
import threading

import pytest

from byline.proxy.clients import app
from tests.doubles import Turn, call, refusal
from tests.proxy.harness import hello
from tests.proxy.sdks import MessagesTalk
from tests.support import PATIENCE

BETA = {"anthropic-beta": "context-management-2025-06-27", "anthropic-version": "2026-10-21"}
ATTRIBUTION = "x-anthropic-billing-header: cc_version=2.1.100; cch={};"


def request(model, nonce=1, **more):
    system = [
        {"type": "text", "text": ATTRIBUTION.format(nonce)},
        {"type": "text", "text": "You are Claude Code.", "cache_control": {"type": "ephemeral"}},
    ]
    options = {
        "system": system,
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high"},
        "metadata": {"user_id": "someone"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015"}]},
        "tools": [{"name": "Read", "input_schema": {"type": "object"}, "defer_loading": True}],
    }
    return hello("messages", model, **options | more)


def ask(gateway, kind, headers=BETA, **more):
    double = gateway.lanes[kind]
    double.script.append(Turn("Hi"))
    answer = gateway.send("/v1/messages?beta=true", request(double.name) | more, headers)
    assert answer.status == 200, answer.text
    return double.requests[-1]


def test_either_header_carries_the_token(gateway):
    ask(gateway, "anthropic")
    ask(gateway, "anthropic", BETA | {"authorization": "", "x-api-key": gateway.token})
    ask(gateway, "anthropic", BETA | {"x-api-key": "sk-ant-left-in-the-environment"})
    assert gateway.send("/api/hello", method="HEAD").status == 404


def test_anthropic_counts_tokens_with_a_receipt(gateway):
    claude = gateway.lanes["anthropic"]
    claude.script.append(Turn(raw=(200, {}, '{"input_tokens": 14}')))
    talk = MessagesTalk(gateway)
    assert (
        talk.sdk.messages.count_tokens(model=claude.name, messages=talk.history).input_tokens == 14
    )
    assert gateway.noted("count of tokens")
    assert gateway.receipt.cost == 0


def test_on_other_lanes_tokens_are_estimated_and_nothing_is_sent(gateway):
    gpt = gateway.lanes["openai"]
    answers = [
        gateway.send("/v1/messages/count_tokens", hello("messages", gpt.name, "word " * n))
        for n in (10, 1000)
    ]
    few, many = (answer.json["input_tokens"] for answer in answers)
    assert 10 <= few < 30 and 1000 <= many < 2000
    assert (answers[0].headers["x-byline-estimate"], gpt.requests) == ("true", [])


def test_anthropic_gets_headers_and_body_as_they_are(gateway):
    assert ask(gateway, "anthropic") == request("claude-opus-4-8")
    headers = gateway.lanes["anthropic"].headers[-1]
    assert {name: headers.get_all(name) for name in BETA} == {k: [v] for k, v in BETA.items()}
    assert gateway.receipt.changes == ()


@pytest.mark.parametrize("kind", ["openai", "gemini", "moonshot"])
def test_on_other_lanes_its_fields_are_adapted_or_reported(gateway, kind):
    history = [{"role": "user", "content": "Hello"}, {"role": "system", "content": "Plan mode."}]
    sent = json.dumps(ask(gateway, kind, messages=history))
    assert sent.index("Hello") < sent.index("Plan mode.")
    assert "high" in sent.lower()
    assert "Read" in sent
    assert "anthropic-beta" not in gateway.lanes[kind].headers[-1]
    for words in ("context_management", "tools.defer_loading", "mid-conversation"):
        assert gateway.noted(words)


def test_an_alias_for_an_older_claude_gets_a_budget(gateway):
    gateway.configure('[aliases]\nquick = "anthropic/claude-haiku-4-5"')
    sent = ask(gateway, "anthropic", model="quick")
    assert sent["thinking"] == {"type": "enabled", "budget_tokens": 4500}


def test_a_stream_begins_and_pings_while_the_provider_is_silent(gateway, monkeypatch):
    monkeypatch.setattr(app, "KEEP_ALIVE_SECONDS", 0.01)
    gpt, pinged = gateway.lanes["openai"], threading.Event()
    gpt.script.append(Turn("Hi", before=lambda: pinged.wait(PATIENCE)))
    with contextlib.closing(
        gateway.connect("messages", request(gpt.name, stream=True))
    ) as connection:
        response = connection.getresponse()
        assert any(line == b"event: ping\n" for line in response)
        pinged.set()
        assert b"message_stop" in response.read()


def test_anthropics_own_error_is_kept_word_for_word(gateway):
    error = {
        "type": "invalid_request_error",
        "message": "prompt is too long: 201 tokens > 200 maximum",
    }
    claude, gpt = gateway.lanes["anthropic"], gateway.lanes["openai"]
    claude.script.append(Turn(raw=(400, {}, json.dumps({"type": "error", "error": error}))))
    assert gateway.send("messages", request(claude.name), BETA).json["error"] == error
    gpt.script.append(refusal(400, "No", code="context_length_exceeded"))
    assert (
        gateway.send("messages", request(gpt.name))
        .json["error"]["message"]
        .startswith("prompt is too long")
    )


def test_a_broken_stream_can_be_asked_for_again_without_one(gateway):
    codex = gateway.lanes["codex"]
    codex.script += [Turn("Hal", cut=True), Turn("Whole.")]
    assert gateway.send("messages", request(codex.name, stream=True)).events[-1]["type"] == "error"
    assert gateway.send("messages", request(codex.name)).json["content"][-1]["text"] == "Whole."


def test_the_changing_attribution_line_defeats_no_other_cache(gateway):
    sent = [ask(gateway, "openai", system=request("", nonce)["system"]) for nonce in (1, 2)]
    assert sent[0] == sent[1]
    assert sent[0]["instructions"] == "You are Claude Code."


def test_sessions_group_receipts_and_keep_the_cache_key_stable(gateway):
    main = {"x-claude-code-session-id": "main"}
    sent = [
        ask(gateway, "openai", h) for h in (main, main, main | {"x-claude-code-agent-id": "helper"})
    ]
    first, second, third = (body["prompt_cache_key"] for body in sent)
    assert first == second != third
    assert [(r.session, r.parent_session) for r in gateway.receipts(2)] == [
        ("main", None),
        ("helper", "main"),
    ]


def test_discovery_asks_no_provider_and_finds_claude(gateway):
    gateway.configure('[aliases]\nclaude-on-gpt = "openai/gpt-5.5"')
    connections = [double.connections for double in gateway.lanes.values()]
    answer = gateway.send("/v1/models?limit=1000", method="GET")
    kept = [m["id"] for m in answer.json["data"] if "claude" in m["id"] or "anthropic" in m["id"]]
    assert {"claude-on-gpt", "anthropic/claude-opus-4-8"} <= set(kept)
    assert connections == [double.connections for double in gateway.lanes.values()]


def test_a_signature_of_bylines_leads_back_to_foreign_reasoning(gateway):
    gpt, talk = gateway.lanes["openai"], MessagesTalk(gateway, stream=True)
    gpt.script += [Turn("Hello."), Turn(calls=[call("weather")])]
    talk.ask(gpt.name)
    assert talk.history[-1]["content"][0].signature.startswith("byline_")
    talk.system = "Changed, so that only the signature can lead to it."
    talk.say("Go on.")
    talk.ask(gpt.name)
    assert gpt.returned[-1] == gpt.issued[:1]
