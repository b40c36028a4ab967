"""Ways in which providers are reported to bend or break their formats."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byline.core.conversation import ModelError, Usage
from byline.llm.providers import CODECS, ReplyReader, decode_error


def read(dialect, body):
    reader = ReplyReader(CODECS[dialect], "issuer")
    list(reader.feed(body))
    return reader.finish()[1]


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()


def failure(dialect, body):
    with pytest.raises(ModelError) as raised:
        read(dialect, body)
    return raised.value.failure


def chat_chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, {"error": {"type": "insufficient_quota", "message": "x"}}, "quota"),
        (429, {"error": {"type": "usage_limit_reached", "message": "x"}}, "quota"),
        (
            429,
            {
                "error": {
                    "type": "rate_limit_error",
                    "details": {"error_code": "enforced_spend_limit_reached"},
                }
            },
            "quota",
        ),
        (400, {"error": {"message": "Your credit balance is too low"}}, "quota"),
        (429, {"error": {"message": "slow down"}}, "rate_limit"),
        (400, {"error": {"message": "prompt is too long: 9 tokens > 8"}}, "context_overflow"),
        (400, {"error": {"message": "Your input exceeds the context window"}}, "context_overflow"),
        (
            400,
            {"error": {"message": "request exceeds the available context size"}},
            "context_overflow",
        ),
        (
            400,
            {"error": {"message": "Your request exceeded model token limit"}},
            "context_overflow",
        ),
        (529, {"type": "error", "error": {"type": "overloaded_error"}}, "overloaded"),
        (400, {"error": {"message": "Invalid schema for 'get_rate_limit'"}}, "bad_request"),
        (400, {"error": {"message": "tools.0.overloaded.credit_balance: no"}}, "bad_request"),
        (403, {"error": {"message": "Your input was flagged for violence"}}, "bad_request"),
        (401, {"detail": "expired"}, "auth"),
        (400, [{"error": {"message": "no"}}], "bad_request"),
        (500, {"error": "it broke"}, "server"),
        (502, None, "server"),
    ],
)
def test_errors_are_typed_by_their_body_first(status, body, kind):
    assert decode_error(status, json.dumps(body).encode()).failure.kind == kind


def test_an_error_page_is_quoted_briefly():
    message = str(decode_error(502, b"<html>\n<h1>Bad gateway</h1>" + b" filler" * 9000))
    assert message.startswith("<html> <h1>Bad gateway</h1>")
    assert len(message) < 400


@pytest.mark.parametrize(
    ("dialect", "event", "kind"),
    [
        ("messages", {"type": "error", "error": {"type": "overloaded_error"}}, "overloaded"),
        (
            "responses",
            {"type": "error", "code": "rate_limit_exceeded", "message": "x"},
            "rate_limit",
        ),
        ("responses", {"type": "error", "error": {"code": "insufficient_quota"}}, "quota"),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "server_error"}}},
            "server",
        ),
        ("chat", {"error": {"code": 429, "message": "x"}}, "rate_limit"),
        ("chat", chat_chunk("error"), "server"),
    ],
)
def test_an_error_after_http_200_is_an_error(dialect, event, kind):
    assert failure(dialect, stream(event)).kind == kind


@pytest.mark.parametrize("dialect", CODECS)
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"", "cut"),
        (b"data: [DONE]\n\n", "cut"),
        (b"<html>Sign in</html>", "malformed"),
        (b"{}", "malformed"),
        (b"[" * 100_000, "malformed"),
        (b"data: {oops\n\n", "malformed"),
    ],
    ids=lambda value: repr(value[:16]),
)
def test_what_is_not_a_reply_is_a_typed_error(dialect, body, kind):
    assert failure(dialect, body).kind == kind


def test_finished_items_count_when_the_last_event_lists_none():
    item = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    done = {"type": "response.output_item.done", "item": item}
    ending = {"type": "response.completed", "response": {"output": None}}
    assert read("responses", stream(done, ending)).message.text == "Hi"


def test_calls_without_indexes_or_with_the_same_id_stay_apart():
    def fragment(call_id, **more):
        return chat_chunk(
            tool_calls=[{"id": call_id, "function": {"name": "f", "arguments": "{}"}, **more}]
        )

    body = stream(
        fragment("a"),
        fragment("b"),
        fragment("b", index=1),
        fragment("", index=2),
        chat_chunk("stop"),
    )
    reply = read("chat", body)
    assert [(c.id, c.arguments) for c in reply.message.calls] == [
        ("a", "{}"),
        ("b", "{}"),
        ("b_3", "{}"),
        ("call_4", "{}"),
    ]
    assert reply.stop == "tool_calls"


def test_reasoning_sent_under_two_names_is_shown_once():
    reply = read(
        "chat", stream(chat_chunk("stop", reasoning="hm", reasoning_content="hm", content="ok"))
    )
    assert [(r.form, r.text, r.native.issuer) for r in reply.message.reasoning] == [
        ("readable", "hm", "issuer")
    ]


def test_half_a_surrogate_pair_costs_one_character():
    assert read("chat", stream(chat_chunk("stop", content="a\ud83db"))).message.text == "a?b"


def test_streamed_counts_overwrite_and_nulls_keep():
    start = {
        "type": "message_start",
        "message": {
            "usage": {"input_tokens": 6, "cache_creation_input_tokens": 159_217, "output_tokens": 1}
        },
    }
    delta = {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": 40}}
    assert read("messages", stream(start, delta, {"type": "message_stop"})).usage == Usage(
        6, 0, 159_217, 40
    )


WORD_LIST = """type choices delta message content text tool_calls function id name arguments index
    usage response item output thinking signature content_block reasoning
    reasoning_details summary finish_reason partial_json status"""
WORDS = st.sampled_from(WORD_LIST.split())
TYPE_LIST = """message_start content_block_start content_block_delta message_delta message_stop
    response.created response.output_item.added response.output_item.done
    response.completed function_call tool_use"""
TYPES = st.sampled_from(TYPE_LIST.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | TYPES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
)


@pytest.mark.slow
@pytest.mark.parametrize("dialect", CODECS)
@settings(derandomize=True, max_examples=150, database=None, deadline=None)
@given(st.lists(st.tuples(TYPES, st.dictionaries(WORDS, VALUES, max_size=4)), max_size=4))
def test_json_of_the_wrong_shape_never_crashes_a_decoder(dialect, events):
    try:
        reply = read(dialect, stream(*(fields | {"type": kind} for kind, fields in events)))
    except ModelError as error:
        assert error.failure.message
    else:
        assert isinstance(reply.message.text, str)


def test_a_blank_custom_call_beside_a_function_is_ignored():
    call = {
        "id": "a",
        "function": {"name": "look", "arguments": "{}"},
        "custom": {"name": "", "input": ""},
    }
    body = json.dumps({"choices": [{"message": {"tool_calls": [call]}}]}).encode()
    (read_call,) = read("chat", body).message.calls
    assert (read_call.name, read_call.form) == ("look", "function")
