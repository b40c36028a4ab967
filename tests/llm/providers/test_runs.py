"""Events that are handled together must give what they give one by one."""

import dataclasses
import json
import random
from contextlib import suppress

import pytest

from byline.core.conversation import ModelError, TextDelta
from byline.llm.compat import CLIENT_DIALECTS
from byline.llm.compat.delivery import Delivery
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.key_scrubber import KeyScrubber
from tests.llm.providers.streams import WEATHER, Call, body, chunk, fragment, framed, merged
from tests.recordings import exchanges

KEY = "sk-live-4f9a8b7c6d5e4f3a2b1c"
PLAIN = [" a", " cats", "é\n", "s", "k", "-", " ", "assistant", " word", " more"]
ODD = [
    [""],
    ["<", "th", "ink", ">"],
    ["</think>"],
    ["<tool", "_call", ">", "{", '"name"', ":", '"weather"', "}", "</tool_call>"],
    list(KEY),
    list(KEY[:12]),
    [KEY[:9], KEY[:10], KEY[:11], KEY[:12], KEY],
]
ODD_EVENTS = [
    ": a comment\n\n",
    "data: {}\r\n\r\n",
    "data: {\n\n",
    'data: {"error": {"message": "overloaded"}}\n\n',
]


def words(chance):
    pieces = chance.choices(PLAIN, k=chance.randrange(4, 16))
    if chance.random() < 0.4:
        place = chance.choice([0, chance.randrange(len(pieces)), len(pieces)])
        pieces[place:place] = chance.choice(ODD)
    return pieces


def call(chance):
    pieces = ["{", '"city', '":"', *(json.dumps(it)[1:-1] for it in words(chance)), '"', "}"]
    snapshots = ["".join(pieces[: end + 1]) for end in range(len(pieces))]
    return Call(chance.choice([pieces, pieces, pieces * 2, pieces[:-1], snapshots]))


def chat_delta(chance):
    detail = {"type": "reasoning.text", "index": 0}
    index = chance.randrange(2)
    return chance.choice(
        [
            lambda it: chunk(role="assistant", content=it),
            lambda it: chunk(content=None, reasoning_content=it),
            lambda it: chunk(content="", reasoning=it, reasoning_details=[detail | {"text": it}]),
            lambda it: chunk(reasoning=it, reasoning_details=[detail | {"text": "other"}]),
            lambda it: chunk(reasoning=it, content=it),
            lambda it: chunk(content=it) | {"usage": {"completion_tokens": chance.randrange(99)}},
            lambda it: chunk(content=it) | {"id": chance.choice([KEY, *"abcdefgh"])},
            lambda it: chunk(tool_calls=[fragment(index, arguments=it)]),
        ]
    )


def stream(dialect, chance):
    parts = [chance.choice([words, call])(chance) for _ in range(chance.randint(1, 3))]
    written = body(dialect, *parts)
    if chance.random() < 0.3:  # Its text becomes reasoning.
        written = written.replace("output_text.delta", "reasoning_text.delta")
        if dialect == "messages":
            written = written.replace('"text"', '"thinking"').replace("text_d", "thinking_d")
    events = [f"{it}\n\n" for it in written.split("\n\n")[:-1]]
    if dialect == "chat":
        for _ in range(chance.randrange(3)):
            events.insert(1, framed(list(map(chat_delta(chance), words(chance)))))
    if chance.random() < 0.3:
        events.insert(chance.randrange(len(events)), chance.choice(ODD_EVENTS))
    return "".join(events).encode()


def play(dialect, client, reads, joins):
    """The deltas and the client's bytes of each read, and how it all ended."""
    codec = CODECS[dialect] if joins else dataclasses.replace(CODECS[dialect], read_piece=None)
    reader = ReplyReader(codec, "issuer", (WEATHER,))
    reader.scrubber = KeyScrubber(KEY, codec.pieces)
    history = {"input" if client == "responses" else "messages": [{"role": "user", "content": "?"}]}
    inbound = CLIENT_DIALECTS[client].decode_request(
        {"model": "m", "stream": True, "max_tokens": 9, **history}
    )
    delivery = Delivery(CLIENT_DIALECTS[client], inbound, "byline_0123456789abcdef")
    delivery.expect(reader, "m", None if client == dialect else {})
    seen = []
    try:
        for read in [*reads, b""]:
            deltas = []
            deltas.extend(reader.feed(read, is_last=not read))
            seen.append((merged(deltas), delivery.feed(deltas)))
        deltas, reply = reader.finish()
    except ModelError as error:
        return seen, (merged(deltas), delivery.feed(deltas), error.failure)
    last = delivery.feed(deltas), delivery.conclude(reply), delivery.finish(reply)
    return seen, (reply, reader.repair.changes, reader.scrubber.found, last)


def split(data, chance):
    cuts = sorted(chance.sample(range(1, len(data)), chance.choice([0, 1, 3, 10])))
    return [data[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1.0)  # Replies are stamped with it.


@pytest.mark.parametrize("client", CLIENT_DIALECTS)
@pytest.mark.parametrize("dialect", CLIENT_DIALECTS)
def test_each_read_gives_the_same_bytes_as_its_events_one_by_one(dialect, client):
    for seed in range(120 if dialect == "chat" else 40):
        chance = random.Random(f"{seed} {client}")
        reads = split(stream(dialect, chance), chance)
        assert play(dialect, client, reads, True) == play(dialect, client, reads, False), seed


@pytest.mark.parametrize("dialect", CLIENT_DIALECTS)
def test_the_deltas_and_the_reply_do_not_depend_on_how_the_bytes_are_split(dialect):
    def read(reads):
        reader, deltas = ReplyReader(CODECS[dialect], "issuer", (WEATHER,)), []
        reader.scrubber = KeyScrubber(KEY, CODECS[dialect].pieces)
        reply = None
        with suppress(ModelError):
            for each in [*reads, b""]:
                deltas.extend(reader.feed(each, is_last=not each))
            reply = reader.finish()[1]
        return merged(deltas), reply

    for seed in range(60):
        chance = random.Random(seed)
        data = stream(dialect, chance)
        assert read(split(data, chance)) == read(data.splitlines(keepends=True)), seed


@pytest.mark.slow
@pytest.mark.parametrize("dialect", CLIENT_DIALECTS)
def test_recorded_streams_pass_through_as_they_do_one_by_one(dialect):
    chance = random.Random(0)
    for exchange in exchanges(dialect):
        if exchange["stream"] and exchange["status"] == 200:
            reads = split(exchange["body"].encode(), chance)
            together = play(dialect, dialect, reads, True)
            assert together == play(dialect, dialect, reads, False), exchange["id"]


@pytest.mark.parametrize("dialect", CLIENT_DIALECTS)
def test_a_burst_is_decoded_in_a_few_steps(dialect):
    pieces = [" word", " cats"] * 100
    written = body(dialect, pieces, Call(['{"city":"', *pieces, '"}'])).encode()
    reader = ReplyReader(CODECS[dialect], "issuer")
    reader.scrubber = KeyScrubber(KEY, CODECS[dialect].pieces)
    deltas = list(reader.feed(written))
    assert len(deltas) < 15
    assert merged(deltas)[0] == TextDelta("".join(pieces))
