"""Decoding what providers really sent."""

import json
import random
from collections import Counter

import pytest
from anthropic.lib.streaming._messages import accumulate_event

from byline.core.catalog import LaneKind, Model
from byline.core.conversation import Failure, ModelError, Reply, Request, TextDelta
from byline.llm.providers import CODECS, ReplyReader, Target, decode_error
from tests.llm.providers.streams import merged
from tests.recordings import events, exchanges

every_dialect = pytest.mark.parametrize("dialect", CODECS)


def decode(dialect, exchange, chunks=None):
    body = exchange["body"].encode()
    if exchange["status"] != 200:
        return [], decode_error(exchange["status"], body).failure
    reader, deltas = ReplyReader(CODECS[dialect], "issuer"), []
    try:
        for chunk in [body] if chunks is None else chunks:
            deltas.extend(reader.feed(chunk))
        owed, reply = reader.finish()
    except ModelError as error:
        return merged(deltas), error.failure
    return merged(deltas + owed), reply


def replies(dialect):
    decoded = ((exchange, *decode(dialect, exchange)) for exchange in exchanges(dialect))
    return [row for row in decoded if isinstance(row[2], Reply)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("chat", {"reply": 441, "bad_request": 14, "not_found": 3, "rate_limit": 3}),
        ("responses", {"reply": 351, "bad_request": 48, "not_found": 19}),
        ("messages", {"reply": 282, "bad_request": 1, "not_found": 1}),
        ("gemini", {"reply": 445, "bad_request": 3, "not_found": 1}),
    ],
)
def test_every_exchange_is_a_reply_or_the_providers_own_error(dialect, expected):
    outcomes = [decode(dialect, exchange)[1] for exchange in exchanges(dialect)]
    assert Counter(o.kind if isinstance(o, Failure) else "reply" for o in outcomes) == expected


@pytest.mark.slow
@every_dialect
def test_the_result_does_not_depend_on_how_the_bytes_are_split(dialect):
    chance = random.Random(1)
    for exchange in exchanges(dialect):
        body, whole = exchange["body"].encode(), decode(dialect, exchange)
        random_cuts = sorted(chance.sample(range(len(body)), min(len(body), 60)))
        every_byte = range(len(body) if exchange["stream"] else min(len(body), 50))
        for cuts in (random_cuts, every_byte):
            chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
            assert decode(dialect, exchange, chunks) == whole, exchange["id"]


@every_dialect
def test_the_streamed_text_is_the_replys_text(dialect):
    for exchange, deltas, reply in replies(dialect):
        streamed = "".join(delta.text for delta in deltas if isinstance(delta, TextDelta))
        assert streamed == reply.message.text, exchange["id"]


@pytest.mark.slow
@every_dialect
def test_a_stream_cut_short_is_never_taken_for_a_whole_reply(dialect):
    for exchange, _, reply in replies(dialect):
        body = exchange["body"].encode()
        for tenth in range(10) if exchange["stream"] else ():
            _, outcome = decode(dialect, exchange, [body[: len(body) * tenth // 10]])
            if isinstance(outcome, Reply):  # Only the usage came after the cut.
                assert (dialect, outcome.message) == ("chat", reply.message), exchange["id"]
            else:
                assert outcome.kind == "cut", exchange["id"]


@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_the_disjoint_counts_add_up_to_the_providers_total(dialect):
    for exchange, _, reply in replies(dialect):
        bodies = events(exchange) if exchange["stream"] else [json.loads(exchange["body"])]
        holders = [body.get("response") or body.get("x_groq", {}) | body for body in bodies]
        totals = [holder["usage"]["total_tokens"] for holder in holders if holder.get("usage")]
        counted = [reply.usage.prompt + reply.usage.output] if reply.usage else []
        assert counted == totals[-1:], exchange["id"]


@pytest.mark.slow
def test_messages_streams_agree_with_anthropics_own_sdk():
    for exchange, _, reply in replies("messages"):
        if (
            not exchange["stream"] or "compaction" in exchange["body"]
        ):  # A beta, outside this helper.
            continue
        snapshot, buffers = None, {}
        for event in events(exchange):
            if event["type"] != "ping":
                snapshot = accumulate_event(
                    event=event, current_snapshot=snapshot, json_bufs=buffers
                )
        blocks = snapshot.content
        assert reply.message.text == "".join(b.text for b in blocks if b.type == "text")
        assert [json.loads(c.arguments) for c in reply.message.calls] == [
            b.input for b in blocks if b.type == "tool_use"
        ]
        assert [r.native.fields for r in reply.message.reasoning] == [
            b.to_dict() for b in blocks if "thinking" in b.type
        ]
        assert reply.usage.output == snapshot.usage.output_tokens


def sealed_values(value):
    if isinstance(value, list):
        return [found for item in value for found in sealed_values(item)]
    if not isinstance(value, dict):
        return []
    is_sealed_data = value.get("type") in ("redacted_thinking", "reasoning.encrypted")
    keys = [
        "signature",
        "thought_signature",
        "thoughtSignature",
        "encrypted_content",
    ]
    if is_sealed_data:
        keys.append("data")
    return [value[key] for key in keys if value.get(key)] + sealed_values(list(value.values()))


@every_dialect
def test_every_signature_and_encrypted_item_is_encoded_as_it_came(dialect):
    target, checked = Target("model", "issuer", LaneKind(dialect), Model()), 0
    for exchange, _, reply in replies(dialect):
        source = events(exchange) if exchange["stream"] else json.loads(exchange["body"])
        if dialect == "responses" and exchange["stream"]:
            source = [event for event in source if event["type"] == "response.output_item.done"]
        sent = CODECS[dialect].encode_request(Request((reply.message,)), target)
        assert set(sealed_values(sent)) == set(sealed_values(source)), exchange["id"]
        checked += len(sealed_values(sent))
    assert checked > 10
