"""Fields that resellers pass on from the maker."""

import json

import pytest

from byline.core.errors import UsageError
from byline.llm.fingerprints import Examiner, Marks, NameClaim
from byline.llm.fingerprints.loading import load_rules

TEXT = [{"text": "Hi"}]
CACHE_POINT = [{"cachePoint": {"type": "default"}}]
ASKED = {"messages": [{"role": "user", "content": TEXT}]}
FROM_GOOGLE = {"google": {"usageMetadata": {"promptTokenCount": 5}}}
FROM_ANTHROPIC = {"anthropic": {"usage": {"cache_creation": {"ephemeral_5m_input_tokens": 0}}}}


def chat(model, stream, native=None, format=None, supplied=None):
    said = {"content": "Hi", "reasoning_details": [{"type": "reasoning.text", "format": format}]}
    ending = {"finish_reason": "stop", "native_finish_reason": native}
    last = {"provider_metadata": supplied} if supplied else {}
    choices = [{"delta": said}, {"delta": last} | ending]
    choices = choices if stream else [{"message": said | last} | ending]
    bodies = [json.dumps({"model": model, "choices": [choice]}) for choice in choices]
    body = "".join(f"data: {each}\n\n" for each in bodies) if stream else bodies[0]
    return {"status": 200, "stream": stream, "body": body}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("model", "native", "format", "verdict", "family"),
    [
        ("claude-opus-5", "end_turn", None, "consistent", "anthropic"),
        ("house", "tool_use", None, "unmasked", "anthropic"),
        ("gpt-5.5", "end_turn", None, "mismatch", "anthropic"),
        ("claude-opus-5", "STOP", None, "mismatch", "google"),
        ("claude-opus-5", "stop", "xai-responses-v1", "mismatch", "xai"),
        ("house", None, "google-gemini-v1", "unmasked", "google"),
        ("house", "stop", "openai-responses-v1", "inconclusive", None),
        ("house", "completed", None, "inconclusive", None),
        ("claude-opus-5", "completed", "openai-responses-v1", "mismatch", "openai"),
        ("house", "completed", "xai-responses-v1", "unmasked", "xai"),
        ("minimax/minimax-m2", "completed", "openai-responses-v1", "inconclusive", None),
        ("amazon/nova-pro-v1", "end_turn", None, "inconclusive", None),
        ("openai/gpt-oss-120b", "end_turn", None, "inconclusive", None),
        ("minimax/minimax-m2", "end_turn", "anthropic-claude-v1", "inconclusive", None),
        ("cohere/command-a", "MAX_TOKENS", None, "inconclusive", None),
    ],
)
def test_finish_reasons_and_formats(audit, stream, model, native, format, verdict, family):
    (row,), _ = audit([chat(model, stream, native, format)])
    assert (row["verdict"], row["family"]) == (verdict, family)


@pytest.mark.parametrize(
    ("model", "supplied", "verdict", "family"),
    [
        ("gpt-5.5", FROM_GOOGLE, "mismatch", "google"),
        ("house", FROM_ANTHROPIC, "unmasked", "anthropic"),
        ("minimax/minimax-m2", FROM_ANTHROPIC, "inconclusive", None),
        ("gpt-5.5", {"openai": {"responseId": "resp_" + "0a" * 25}}, "consistent", "openai"),
        ("house", {"anthropic": {"usage": {"input_tokens": 5}}, "odd": 1}, "inconclusive", None),
    ],
)
def test_a_suppliers_usage_and_id(audit, model, supplied, verdict, family):
    rows, _ = audit([chat(model, stream, supplied=supplied) for stream in (False, True)])
    assert [(row["verdict"], row["family"]) for row in rows] == [(verdict, family)] * 2


@pytest.mark.parametrize(
    ("asked", "read", "family"),
    [
        (ASKED, 0, "anthropic"),
        (ASKED, 1200, None),
        ({}, 0, None),
        (ASKED | {"model": "us.amazon.nova-lite-v1:0"}, 0, None),
        (ASKED | {"system": TEXT + CACHE_POINT}, 0, None),
        (ASKED | {"toolConfig": {"tools": CACHE_POINT}}, 0, None),
        ({"messages": [{"role": "user", "content": TEXT + CACHE_POINT}]}, 0, None),
    ],
)
def test_converse_cache_counts_tell_only_if_no_cache_was_asked_for(audit, asked, read, family):
    usage = {"usage": {"cacheReadInputTokens": read}}
    whole = {"output": {"message": {"content": TEXT}}, "stopReason": "end_turn"} | usage
    events = [{"contentBlockIndex": 0, "delta": TEXT[0]}, usage]
    rows, _ = audit(
        [{"status": 200, "url": "", "request": asked, "body": b} for b in (whole, events)]
    )
    assert [row["family"] for row in rows] == [family, family]


def test_a_users_own_rule_for_a_passed_through_field(home):
    rule = """[[signals]]
place = "field"
pattern = 'matched_stop=151645'
says = "Qwen's last token"
family = "qwen"
strength = "fair"
"""
    home.fingerprints.write_text(rule + "contradicts = 'claude'")
    examiner, marks = Examiner(load_rules(home)), Marks()
    marks.take_body({"choices": [{"matched_stop": 151645}]})
    found = [examiner.examine(marks, (NameClaim(n),))[0] for n in ("claude-opus-5", "deepseek-r1")]
    assert [each.verdict for each in found] == ["mismatch", "inconclusive"]
    home.fingerprints.write_text(rule + "contradicts = '('")
    with pytest.raises(UsageError, match="contradicts"):
        load_rules(home)
