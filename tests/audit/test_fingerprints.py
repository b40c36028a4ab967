import base64
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.audit_accuracy import measure
from benchmarks.pooled_accuracy import cross_validated, fitted
from byline.llm.fingerprints import Examiner, Marks, NameClaim
from byline.llm.fingerprints.envelopes import unwrap
from byline.llm.fingerprints.likelihood import built_in_table
from byline.llm.fingerprints.rules import built_in
from tests.audit.samples import ACCOUNT, claude_signature, fernet, mixed
from tests.recordings import exchanges

DIALECTS = ("chat", "responses", "messages", "gemini", "bedrock")
EXAMINER = Examiner(built_in())


def judged(name, **marks):
    return EXAMINER.examine(Marks(**marks), (NameClaim(name),))[0]


def of_body(body):
    marks = Marks()
    marks.take_body(body)
    return EXAMINER.examine(marks, (NameClaim(marks.reported),))[0]


@pytest.mark.slow
def test_accuracy_on_the_recordings(tokenizers):
    everything = [exchange for dialect in DIALECTS for exchange in exchanges(dialect)]
    _, figures, recorded = measure(everything, tokenizers)
    figures |= cross_validated(recorded, only_resold_tens=True)
    rate = {name: count / total for name, (count, total) in figures.items()}
    assert figures["wrong"][1] == 1747
    assert min(rate["right"], rate["caught"]) >= 0.97
    assert rate["wrong"] == 0
    assert rate["replies named"] >= 0.7
    assert rate["conversations named"] >= 0.8
    assert rate["lanes after ten named"] >= 0.95
    assert max(rate["replies wrong"], rate["conversations wrong"]) <= 0.005
    assert not any(share for name, share in rate.items() if name.endswith("accused"))
    assert fitted(recorded) == built_in_table(), "Run benchmarks.audit_accuracy with --fit"


@pytest.mark.slow
def test_a_host_that_is_named_from_the_body_alone_is_the_right_one(audit):
    replies = [e for dialect in DIALECTS for e in exchanges(dialect) if e["status"] == 200]
    rows, _ = audit([{key: e[key] for key in ("status", "stream", "body")} for e in replies])
    named = [(e["provider"], row["host"]) for e, row in zip(replies, rows, strict=True)]
    # Snowflake leaves only the marks of Bedrock, which it buys from.
    assert {pair for pair in named if pair[1] not in (None, pair[0])} == {("snowflake", "bedrock")}
    assert {"azure", "codex", "vertex", "openrouter", "bedrock"} <= {host for _, host in named}


@pytest.mark.parametrize(
    ("claimed", "signed", "verdict"),
    [
        ("claude-opus-4-8", "claude-haiku-4-5-20251001", "mismatch"),
        ("claude-opus-4-8", "claude-opus-4-7", "mismatch"),
        ("opus", "claude-sonnet-5", "mismatch"),
        ("opus", "claude-opus-5", "consistent"),
        ("claude-opus-4-7[1m]", "claude-opus-4-7", "consistent"),
        ("anthropic/claude-4.6-sonnet-20260217", "claude-sonnet-4-6", "consistent"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", "consistent"),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5-20250929", "consistent"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514", "consistent"),
        ("claude-sonnet-45-eu-2", "claude-sonnet-4-5-20250929", "consistent"),
        ("claude-opus-5", "some-codename", "consistent"),
        ("house-model", "claude-opus-5", "unmasked"),
    ],
)
def test_the_model_that_a_signature_names(claimed, signed, verdict):
    found = judged(claimed, signatures=[claude_signature(signed)])
    assert (found.verdict, found.family, found.signed_as) == (verdict, "anthropic", signed)
    assert ACCOUNT not in repr(found)


def test_an_account_id_is_not_shown_even_in_the_place_of_the_model():
    assert ACCOUNT not in repr(judged("opus", signatures=[claude_signature(ACCOUNT)]))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda token: f"gpt_responses_v1:{token}",
        lambda token: f"gpt_responses_v1.{token}",
        lambda token: f"gpt_responses_v1_{token}",
        lambda token: {"format": "gpt_responses_v1", "data": token},
        lambda token: json.dumps({"type": "gpt_responses_v1", "payload": token}),
        lambda token: base64.b64encode(f'["gpt_responses_v1", "{token}"]'.encode()).decode(),
    ],
)
def test_a_wrapped_signature_gives_its_tag_and_its_payload(wrap):
    found = judged("azure/special", signatures=[wrap(fernet())])
    assert (found.verdict, found.family, found.host) == ("unmasked", "openai", None)
    assert ["gpt_responses_v1" in found.evidence[0], "gAAAAA" in found.evidence[1]] == [True, True]


def test_weak_signals_decide_only_if_they_are_independent():
    calls = [f"call_{mixed(24)}" for _ in range(9)]
    assert judged("kimi-k3", call_ids=calls).verdict == "inconclusive"
    assert (
        judged("kimi-k3", call_ids=calls, signatures=["openai-responses-v1"]).verdict == "mismatch"
    )


def test_signals_that_disagree_decide_nothing():
    found = judged("gpt-5.5", ids=[f"chatcmpl-{mixed(29)}"], call_ids=[f"toolu_01{mixed(22)}"])
    assert (found.verdict, len(found.evidence)) == ("inconclusive", 2)


def test_a_reseller_is_the_host_and_not_its_supplier():
    marks = {"call_ids": [f"toolu_vrtx_01{mixed(22)}"], "signatures": [claude_signature(channel=2)]}
    assert judged("opus", **marks).host == "vertex"
    assert judged("opus", ids=[f"gen-1760000000-{mixed(20)}"], **marks).host == "openrouter"


@pytest.mark.parametrize(
    "body",
    [
        {
            "id": f"msg_{mixed(24)}",
            "type": "message",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "5f" * 32},
                {"type": "tool_use", "id": f"toolu_{'3e' * 12}", "input": {"signature": fernet()}},
            ],
            "usage": {"input_tokens": 1, "cache_read_input_tokens": 0, "service_tier": "standard"},
        },
        {
            "id": f"msg_01{mixed(21)}0",
            "type": "message",
            "usage": {"inference_geo": "not_available"},
        },
        {"id": f"resp_{'3e' * 24}", "object": "response", "output": [{"call_id": "call_1"}]},
        {"id": f"chatcmpl-{mixed(32)}", "choices": [{"message": {"content": fernet()}}]},
        {"id": f"chatcmpl-{mixed(29)}", "created": 1_780_000_000, "choices": []},
        {"candidates": [{"content": {"parts": []}}], "usageMetadata": {"promptTokenCount": 1}},
    ],
)
def test_a_dialect_is_no_proof_of_a_maker(body):
    assert of_body(body | {"model": "glm-5"}).verdict == "inconclusive"


@pytest.mark.slow
def test_random_bytes_are_not_taken_for_a_signature():
    chance = random.Random(0)
    blobs = (base64.b64encode(chance.randbytes(600)).decode() for _ in range(20_000))
    assert {judged("grok-4", signatures=[blob]).family for blob in blobs} == {None}
    ids = (base64.urlsafe_b64encode(chance.randbytes(16)).decode()[:22] for _ in range(20_000))
    assert sum(judged("grok-4", ids=[written]).family is not None for written in ids) < 40


@pytest.mark.slow
@settings(derandomize=True, database=None)
@given(st.binary(max_size=80), st.integers(0, 150))
def test_a_damaged_signature_raises_nothing(noise, place):
    whole = base64.b64decode(claude_signature("claude-opus-5"))
    for damaged in (whole[:place] + noise, whole[:place] + noise + whole[place:]):
        assert ACCOUNT not in repr(list(unwrap(base64.b64encode(damaged).decode())))
