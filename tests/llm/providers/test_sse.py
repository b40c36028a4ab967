import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byline.core.conversation import ModelError
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.sse import SseReader
from tests.recordings import exchanges


def read(*chunks, **options):
    reader = SseReader(**options)
    return [(event.name, event.data) for chunk in chunks for event in reader.feed(chunk)]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_each_line_end_frames_alike(end):
    stream = b"\xef\xbb\xbfevent: a\n: comment\ndata:1\ndata:  2\n\nid: 7\n\ndata: 3\n\n"
    assert read(stream.replace(b"\n", end)) == [(b"a", b"1\n 2"), (b"", b"3")]


def test_a_crlf_split_in_two_is_one_line_end():
    assert read(b"data: 1\r", b"", b"\ndata: 2\r", b"\n", b"\r", b"\n") == [(b"", b"1\n2")]


def test_unicode_line_separators_are_data():
    text = '"a\u2028b\u2029c\x85d\x0be\x0cf\x1cg"'.encode()
    assert read(b"data: " + text + b"\n\n") == [(b"", text)]


@pytest.mark.parametrize("chunks", [[b"data: " + b"x" * 60] * 2, [b"data: x\n"] * 20])
def test_an_endless_event_is_refused(chunks):
    with pytest.raises(ModelError, match="over 100 bytes"):
        read(*chunks, limit=100)


@pytest.mark.slow
@settings(derandomize=True, max_examples=400, database=None)
@given(
    st.lists(
        st.sampled_from(
            [
                b"data",
                b"event",
                b"data: x\n\n",
                b"event: e\n",
                b":",
                b" ",
                b"\r",
                b"\n",
                b"\n\n",
                b"\xe2\x80\xa8",
            ]
        )
        | st.binary(max_size=3)
    )
)
def test_any_bytes_give_the_same_events_however_they_are_split(chunks):
    whole = b"".join(chunks)
    assert read(*chunks) == read(whole) == read(*(bytes([byte]) for byte in whole))


@pytest.mark.slow
@pytest.mark.parametrize("dialect", CODECS)
def test_a_fuzzed_stream_is_a_reply_or_a_typed_error(dialect):
    chance = random.Random(dialect)
    streams = [
        e["body"].encode() for e in exchanges(dialect) if e["stream"] and len(e["body"]) < 9000
    ]
    splices = [
        b"null",
        b"[]",
        b"{}",
        b"-1",
        b"1e999",
        b'""',
        b"\n\n",
        b"\r",
        b"\xff",
        b"data:",
        b"\\ud800",
    ]
    outcomes = set()
    for _ in range(2000):
        data = chance.choice(streams)
        for _ in range(chance.randint(1, 3)):
            # A whole value is replaced, so that the damage gets past the JSON parser.
            values = list(re.finditer(rb'(?<=:)\s*("[^"\\]*"|\d+|null|\[\]|\{[^{}]*\})', data))
            start, end = chance.choice(values).span()
            data = data[:start] + chance.choice(splices) + data[end + chance.choice([0, 0, 0, 9]) :]
        reader, cut = ReplyReader(CODECS[dialect], "issuer"), chance.randrange(len(data))
        try:
            for chunk in (data[:cut], data[cut:]):
                list(reader.feed(chunk))
            outcomes.add(type(reader.finish()[1]).__name__)
        except ModelError as error:
            outcomes.add(error.failure.kind)
    assert {"Reply", "malformed"} <= outcomes
