"""Reasoning is sent back only to the provider that produced it."""

import json
import re
import sqlite3
from contextlib import closing
from itertools import pairwise

import pytest

from byline.store.access.tokens import create_token, revoke_token
from byline.store.db.driver import Driver
from byline.store.ledger.retention import purge
from tests.doubles import ONE_OF_EACH_DIALECT, Turn, call, refusal
from tests.proxy.harness import Gateway, hello
from tests.proxy.sdks import TALKS, ChatTalk, MessagesTalk, ResponsesTalk

pytestmark = pytest.mark.slow

every_sdk = pytest.mark.parametrize("sdk", TALKS)
every_dialect = pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
PARIS = call("weather", city="Paris")


def step(talk, double, text="", **turn):
    double.script.append(Turn(text, **({"calls": [] if text else [PARIS]} | turn)))
    heard = talk.ask(double.name)
    if heard.calls:
        talk.answer()
    assert double.rejections == []
    return heard


def stored(gateway):
    with closing(sqlite3.connect(gateway.home.database)) as connection:
        return "\n".join(connection.iterdump())


@every_sdk
@pytest.mark.parametrize("kind", [*ONE_OF_EACH_DIALECT, "azure"])
def test_a_second_account_with_the_same_vendor_gets_none(bare_gateway, sdk, kind):
    one, other = bare_gateway.lane(kind, "one"), bare_gateway.lane(kind, "other")
    talk = TALKS[sdk](bare_gateway)
    step(talk, one)
    step(talk, other)
    assert other.returned == [[]]
    assert bare_gateway.noted("withheld reasoning that another model or account issued")
    step(talk, one, "Sunny.")
    assert one.returned[-1] == one.issued[:1]


@every_dialect
def test_what_one_token_stored_is_never_restored_for_another(gateway, kind):
    double, talk = gateway.lanes[kind], ChatTalk(gateway, forgetful=True)
    step(talk, double)
    talk.token = create_token(gateway.database, f"other-{kind}", first_party=False)
    step(talk, double, "Sunny.")
    assert double.returned[-1] == []


def test_revoking_a_token_deletes_its_reasoning(bare_gateway):
    double = bare_gateway.lane("moonshot")
    step(ChatTalk(bare_gateway), double)
    assert double.issued[0] in stored(bare_gateway)
    revoke_token(bare_gateway.database, "tester")
    assert double.issued[0] not in stored(bare_gateway)


@every_sdk
def test_twin_conversations_with_the_same_call_ids_keep_their_own(gateway, sdk):
    kimi = gateway.lanes["moonshot"]
    twins = [TALKS[sdk](gateway, forgetful=True, question="Weather?") for _ in range(2)]
    for talk in twins * 2:
        step(talk, kimi)
    assert kimi.returned[2:] == [kimi.issued[:1], kimi.issued[1:2]]
    assert len({each for talk in twins for each in talk.call_ids}) == 2
    sent = [c["id"] for m in kimi.requests[-1]["messages"] for c in m.get("tool_calls") or []]
    assert sent == ["functions.weather:0"]


def test_the_same_answer_in_another_conversation_restores_nothing(gateway):
    claude = gateway.lanes["anthropic"]
    talk = ChatTalk(gateway)
    step(talk, claude, "Done.")
    talk.system = "You serve somebody else."
    talk.say("Go on.")
    step(talk, claude, "Done.")
    assert claude.returned[-1] == []


@pytest.mark.parametrize("kind", ["deepseek", "gemini"])
def test_a_call_is_found_again_after_the_client_rewrites_its_history(gateway, kind):
    double, talk = gateway.lanes[kind], ChatTalk(gateway, forgetful=True)
    step(talk, double)
    talk.system = "It is now a minute later."
    step(talk, double, "Sunny.")
    assert double.returned[-1] == double.issued[:1]


def test_another_proxy_on_the_same_store_restores_it(home):
    with closing(Gateway(home)) as first:
        claude, talk = first.lane("anthropic"), ChatTalk(first)
        step(talk, claude)
        with closing(Gateway(home, token=first.token)) as second:
            talk.gateway = second
            step(talk, claude, "Sunny.")
    assert claude.returned[-1] == claude.issued[:1]


def test_stored_reasoning_expires_but_what_the_client_holds_still_reaches_its_issuer(bare_gateway):
    claude = bare_gateway.lane("anthropic")
    plain, native = ChatTalk(bare_gateway), MessagesTalk(bare_gateway)
    for talk in (plain, native):
        step(talk, claude)
    bare_gateway.configure("[proxy]\nkeep_days = 1e-9")
    for talk in (plain, native):
        step(talk, claude, "Sunny.")
    assert claude.returned[2:] == [[], claude.issued[1:2]]
    with Driver(bare_gateway.database) as driver:
        purge(driver, 1e-9)
    assert not any(signature in stored(bare_gateway) for signature in claude.issued)


@every_sdk
@every_dialect
def test_no_body_is_stored_unless_capture_is_on(bare_gateway, sdk, kind):
    double = bare_gateway.lane(kind)
    talk = TALKS[sdk](bare_gateway, question="my-question")
    step(talk, double, "my-answer", calls=[call("weather", city="my-city")])
    assert "my-" not in stored(bare_gateway)
    bare_gateway.configure("[proxy]\ncapture = true")
    step(talk, double, "my-last")
    assert all(f"my-{word}" in stored(bare_gateway) for word in ("question", "city", "last"))


@every_sdk
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "openrouter"])
def test_rejected_reasoning_is_stripped_once_and_not_sent_again(bare_gateway, sdk, kind, stream):
    double, talk = bare_gateway.lane(kind), TALKS[sdk](bare_gateway, stream)
    step(talk, double)
    double.rotate_secret()
    double.script += [Turn(calls=[PARIS]), Turn("Sunny.")]
    talk.ask(double.name)
    failed, retried = bare_gateway.receipts(2)
    assert (failed.status, retried.status) == ("error", "ok")
    assert "sent it again without its reasoning, which the provider rejected" in retried.changes
    talk.answer()
    talk.ask(double.name)
    assert len(double.rejections) == 1
    assert double.returned[-1] == double.issued[1:2]


def test_a_second_rejection_reaches_the_client(gateway):
    claude, talk = gateway.lanes["anthropic"], ChatTalk(gateway)
    step(talk, claude)
    claude.script += [refusal(400, "Invalid `signature` in `thinking` block")] * 3
    with pytest.raises(Exception, match="Invalid `signature`"):
        talk.ask(claude.name)
    assert len(claude.script) == 1


@pytest.mark.parametrize("signature", ["", "made-elsewhere"])
def test_unfinished_or_unknown_thinking_is_left_out(gateway, signature):
    claude, talk = gateway.lanes["anthropic"], MessagesTalk(gateway)
    thinking = {"type": "thinking", "thinking": "Half a th", "signature": signature}
    talk.history.append(
        {"role": "assistant", "content": [thinking, {"type": "text", "text": "Hi"}]}
    )
    talk.say("Go on.")
    step(talk, claude, "Fine.")
    assert gateway.noted("not known to come from this lane (1)")


@every_sdk
@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_reasoning_with_no_text_still_reaches_its_issuer(gateway, sdk, kind):
    double, talk = gateway.lanes[kind], TALKS[sdk](gateway, stream=True)
    step(talk, double, "Hello.", thinking="")
    talk.say("Go on.")
    if (sdk, kind) == ("messages", "openai"):
        talk.system = "Changed, so that only a signature can lead to it."
    step(talk, double, "Fine.")
    assert double.returned[-1] == double.issued[:1]


def test_thinking_that_the_client_blanked_is_restored(gateway):
    claude, talk = gateway.lanes["anthropic"], MessagesTalk(gateway)
    step(talk, claude)
    talk.history[1]["content"][0].thinking = ""
    step(talk, claude, "Sunny.")
    assert claude.returned[-1] == claude.issued[:1]


def test_reasoning_that_led_to_nothing_is_left_out(gateway):
    gpt, talk = gateway.lanes["openai"], ResponsesTalk(gateway)
    step(talk, gpt, calls=[], truncated=True)
    talk.say("Try again.")
    step(talk, gpt, "Fine.")
    assert gateway.noted("led to nothing")


@pytest.mark.parametrize(
    ("first", "forgetful"), [("openai/gpt-5.5", True), ("moonshot/kimi-k3", False)]
)
def test_no_item_id_stands_without_its_reasoning(gateway, first, forgetful):
    gpt, talk = gateway.lanes["openai"], ResponsesTalk(gateway, forgetful=forgetful)
    gateway.lanes[first.partition("/")[0]].script.append(Turn("Looking.", [PARIS]))
    talk.ask(first)
    talk.answer()
    given = talk.call_ids
    step(talk, gpt, "Sunny.")
    items = gpt.requests[-1]["input"]
    assert [item for item in items if "id" in item] == []
    assert [item["call_id"] for item in items if "call_id" in item] == given * 2


@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini"])
def test_ids_from_elsewhere_are_mapped_without_collisions(gateway, kind):
    double, talk = gateway.lanes[kind], ChatTalk(gateway)
    for ids in (["x" * 70 + "a", "x" * 70 + "b"], ["f.g:0", "f_g_0"], ["f.g:0"], ["same", "same"]):
        calls = [
            {"id": each, "type": "function", "function": {"name": "weather", "arguments": "{}"}}
            for each in ids
        ]
        talk.history.append({"role": "assistant", "tool_calls": calls})
        talk.call_ids = ids
        talk.answer()
    step(talk, double, "Sunny.")
    assert re.findall(r"Sunny (\d)", json.dumps(double.requests[-1])) == list("0101001")


@every_sdk
def test_deepseek_goes_on_thinking_after_a_turn_without_and_that_is_said(gateway, sdk):
    deepseek, talk = gateway.lanes["deepseek"], TALKS[sdk](gateway)
    step(talk, gateway.lanes["anthropic"])
    step(talk, deepseek, "Sunny.")
    assert "thinking" not in deepseek.requests[-1]
    assert gateway.noted("put a placeholder where the lane insists on reasoning (1)")


def test_geminis_signature_returns_on_the_very_call_that_carried_it(gateway):
    gemini, talk = gateway.lanes["gemini"], MessagesTalk(gateway, stream=True)
    step(talk, gemini, "Looking.", calls=[PARIS, call("weather", city="Oslo")])
    step(talk, gemini, "Sunny.")
    parts = gemini.requests[-1]["contents"][1]["parts"]
    assert [part.get("thoughtSignature") for part in parts] == [None, None, gemini.issued[0], None]


@every_sdk
def test_a_budget_is_turned_off_for_a_turn_that_began_elsewhere(gateway, sdk):
    claude, talk = gateway.lanes["anthropic"], TALKS[sdk](gateway)
    step(talk, gateway.lanes["moonshot"])
    claude.script += [Turn("Sunny."), Turn("Rain.")]
    talk.ask("anthropic/claude-haiku-4-5")
    assert gateway.noted("turned thinking off until this turn ends")
    talk.say("And tomorrow?")
    talk.ask("anthropic/claude-haiku-4-5")
    assert claude.requests[-1]["thinking"]["type"] == "enabled"


@every_sdk
def test_thinking_left_inside_an_answer_goes_only_to_its_issuer(gateway, sdk):
    ollama, kimi, talk = gateway.lanes["ollama"], gateway.lanes["moonshot"], TALKS[sdk](gateway)
    step(talk, ollama, "<think>Private.</think>Hello.")
    for double in (kimi, ollama):
        talk.say("Go on.")
        step(talk, double, "Fine.")
    assert "Private." not in json.dumps(kimi.requests)
    assert "Private." in json.dumps(ollama.requests[-1])


def test_a_compaction_goes_only_to_its_issuer_and_is_never_dropped(gateway):
    gpt, item = (
        gateway.lanes["openai"],
        {"type": "compaction", "encrypted_content": "sealed-history"},
    )
    gpt.script.append(Turn(raw=(200, {}, json.dumps({"status": "completed", "output": [item]}))))
    gateway.send("responses", hello("responses", gpt.name))
    for kind in ("openai", "azure", "anthropic"):
        double = gateway.lanes[kind]
        answer = gateway.send("responses", {"model": double.name, "input": [item]})
        assert ("sealed-history" in json.dumps(double.requests)) == (double is gpt)
        assert double is gpt or (answer.status, "compaction" in answer.text) == (400, True)


@every_sdk
@every_dialect
def test_a_growing_conversation_keeps_its_prefix_byte_for_byte(gateway, sdk, kind):
    double, talk = gateway.lanes[kind], TALKS[sdk](gateway)
    step(talk, gateway.lanes["deepseek"])
    for text in ("", "", "Sunny.", ""):
        if step(talk, double, text).text:
            talk.say("Go on.")
    key = {"openai": "input", "gemini": "contents"}.get(kind, "messages")
    written = [
        json.dumps({k: v for k, v in body.items() if k != key} | {key: body[key]}).replace(
            ', "cache_control": {"type": "ephemeral"}', ""
        )
        for body in double.requests
    ]
    assert all(later.startswith(earlier[:-2]) for earlier, later in pairwise(written))
    if kind == "anthropic" and sdk != "messages":
        assert json.dumps(double.requests[-1]).count("cache_control") == 3


def test_a_signature_under_a_hosts_own_name_goes_no_further(bare_gateway):
    one, other = bare_gateway.lane("ollama", "one"), bare_gateway.lane("ollama", "other")
    message = {
        "role": "assistant",
        "content": "Hi",
        "thought_signature": "SEALED",
        "x_thinking": "SEALED",
    }
    one.script.append(Turn(raw=(200, {}, json.dumps({"choices": [{"message": message}]}))))
    talk = ChatTalk(bare_gateway)
    talk.ask(one.name)
    talk.history[-1] = message
    talk.say("Go on.")
    step(talk, other, "Fine.")
    assert "SEALED" not in json.dumps(other.requests)


@pytest.mark.parametrize(
    ("dialect", "kind", "turn"),
    [
        ("chat", "moonshot", {"content": "<think>SEALED</think>Hi"}),
        ("responses", "azure", {"type": "message", "id": "msg_SEALED", "content": "Hi"}),
        (
            "messages",
            "anthropic",
            {
                "content": [
                    {"type": "web_search_tool_result", "content": [{"encrypted_content": "SEALED"}]}
                ]
            },
        ),
    ],
)
def test_a_turn_that_the_store_does_not_know_is_not_trusted(gateway, dialect, kind, turn):
    talk = TALKS[dialect](gateway)
    talk.history.append({"role": "assistant", **turn})
    talk.say("Go on.")
    step(talk, gateway.lanes[kind], "Fine.")
    assert "SEALED" not in json.dumps(gateway.lanes[kind].requests)
    assert gateway.receipt.changes


@pytest.mark.parametrize("kind", ["anthropic", "gemini", "deepseek"])
def test_a_reply_that_the_client_splits_up_gets_its_reasoning_once(gateway, kind):
    double, talk = gateway.lanes[kind], ChatTalk(gateway, forgetful=True)
    step(talk, double, "Looking.", calls=[PARIS, call("weather", city="Oslo")])
    question, reply, *results = talk.history
    halves = [{"role": "assistant", "tool_calls": [each]} for each in reply["tool_calls"]]
    talk.history = [
        question,
        reply | {"tool_calls": None},
        halves[0],
        results[0],
        halves[1],
        results[1],
    ]
    step(talk, double, "Sunny.")
    assert double.returned[-1] == double.issued[:1]


def test_a_plain_compaction_is_sent_on_as_text(gateway):
    gpt, talk = gateway.lanes["openai"], MessagesTalk(gateway)
    talk.history.append(
        {"role": "assistant", "content": [{"type": "compaction", "content": "So far: herons."}]}
    )
    talk.say("Go on.")
    step(talk, gpt, "Fine.")
    assert "herons" in json.dumps(gpt.requests)
