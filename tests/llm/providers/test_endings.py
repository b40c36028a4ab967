"""How hosts say that a reply has ended, or why it could not begin."""

import json
from typing import get_args

import pytest
from anthropic.types.beta import BetaStopReason
from openai.types.responses import ResponseError

from byline.core.conversation import ModelError
from byline.llm.providers import CODECS, decode_error
from byline.llm.providers.chat.reply import decode_reply
from tests.llm.providers.streams import Call, Read, body, chunk, framed

every_dialect = pytest.mark.parametrize("dialect", CODECS)
both_ways = pytest.mark.parametrize("stream", [True, False])


def outcome(dialect, written):
    try:
        return Read(dialect, written).reply.stop
    except ModelError as error:
        return error.failure.kind


@every_dialect
@both_ways
def test_an_ending_means_the_same_in_every_dialect(dialect, stream):
    expected = {
        "eos": "end",
        "eos_token": "end",
        "end_turn": "end",
        "STOP": "end",
        "model_context_window_exceeded": "length",
        "MAX_TOKENS": "length",
        "sensitive": "refusal",
        "guardrail_intervened": "refusal",
        "network_error": "server",
        "abort": "server",
        "insufficient_system_resource": "overloaded",
        "server_timeout": "timeout",
        "schema_enforcement_failed": "malformed",
        "MALFORMED_FUNCTION_CALL": "malformed",
        "sunspots": "bad_request",
    }
    found = {w: outcome(dialect, body(dialect, ["Hi"], ending=w, stream=stream)) for w in expected}
    assert found == expected


@every_dialect
@pytest.mark.parametrize("ending", ["abort", "schema_enforcement_failed", "sunspots"])
def test_a_call_does_not_excuse_a_bad_ending(dialect, ending):
    with pytest.raises(ModelError, match=ending):
        Read(dialect, body(dialect, Call(["{}"]), ending=ending))


def test_every_stop_reason_in_anthropics_sdk_is_known():
    for word in get_args(BetaStopReason):
        assert outcome("messages", body("messages", ["Hi"], ending=word)) != "bad_request", word


@every_dialect
def test_a_full_window_with_no_answer_is_an_overflow(dialect):
    written = body(dialect, ending="model_context_window_exceeded")
    assert outcome(dialect, written) == "context_overflow"


def test_null_as_a_word_does_not_end_a_stream():
    assert outcome("chat", framed([chunk("null", content="Hi")])) == "cut"


@pytest.mark.parametrize("code", get_args(ResponseError.model_fields["code"].annotation))
def test_each_of_openais_codes_for_a_failed_response(code):
    passing = {"server_error": "server", "vector_store_timeout": "server"}
    expected = (passing | {"rate_limit_exceeded": "rate_limit"}).get(code, "bad_request")
    error = {"code": code, "message": "No."}
    failed = {"status": "failed", "error": error, "output": []}
    for dialect, written in [
        ("responses", framed([{"type": "response.failed", "response": failed}])),
        ("responses", framed([{"type": "error", **error}])),
        ("responses", json.dumps(failed)),
        ("chat", framed([{"error": error}])),
    ]:
        assert outcome(dialect, written) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Prompt exceeds max length",
        "Context size has been exceeded.",
        "invalid params, context window exceeds limit (2013)",
        "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
        "Input is too long for requested model.",
        "prompt too long; exceeded max context length by 9 tokens",
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        "Please reduce the length of the messages or completion.",
        "The input (9 tokens) is longer than the model's context length (8 tokens).",
        "prompt token count of 9 exceeds the limit of 8",
        "Input length 9 exceeds the maximum allowed input length of 8 tokens.",
        "Range of input length should be [1, 30720]",
    ],
)
def test_each_hosts_words_for_an_overflow(message):
    written = json.dumps({"error": {"message": message}})
    assert {decode_error(status, written.encode()).failure.kind for status in (400, 500)} == {
        outcome("chat", f"data: {written}\n\n"),
        "context_overflow",
    }


@pytest.mark.parametrize(
    ("status", "message", "kind"),
    [
        (413, "Request too large on tokens per minute (TPM): Limit 6000", "rate_limit"),
        (400, "Too many tokens per minute. Reduce the length of the messages.", "rate_limit"),
        (400, "Too many tokens, please wait before trying again.", "rate_limit"),
        (400, "max_tokens exceeds the limit of 8192", "bad_request"),
        (400, "tools.0.name: string too long", "bad_request"),
        (500, "context deadline exceeded", "server"),
    ],
)
def test_what_only_sounds_like_an_overflow(status, message, kind):
    assert decode_error(status, json.dumps({"error": message}).encode()).failure.kind == kind


@pytest.mark.parametrize(
    ("usage", "reasoning"),
    [
        ({"completion_tokens": 37, "completion_tokens_details": {"reasoning_tokens": 30}}, 30),
        ({"completion_tokens": 7}, 30),
        ({"completion_tokens": 37}, 0),
        ({}, 0),
    ],
)
def test_reasoning_that_only_the_total_holds_is_still_reasoning(usage, reasoning):
    choice = {"message": {"content": "Hi"}, "finish_reason": "stop"}
    usage |= {"prompt_tokens": 5, "total_tokens": 42}
    reply = decode_reply({"choices": [choice], "usage": usage}, "lane")
    assert (reply.usage.output, reply.reasoning_tokens) == (37, reasoning)
