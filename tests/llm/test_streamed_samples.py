"""The proxy counts the body that it gathered from a stream, and the audit the stream's events."""

import pytest

from byline.llm.fingerprints.wire_samples import sample_of_bodies
from byline.llm.providers import CODECS
from tests.recordings import events, exchanges


@pytest.mark.parametrize("dialect", CODECS)
def test_a_gathered_stream_is_counted_as_its_events_are(dialect):
    compared = 0
    for exchange in exchanges(dialect):
        streamed = events(exchange) if exchange["stream"] and exchange["status"] == 200 else []
        if not streamed or any("error" in event for event in streamed):
            continue
        whole, decoder = sample_of_bodies(streamed), CODECS[dialect].stream_decoder()
        for event in streamed:
            decoder.feed(event)
        gathered = sample_of_bodies([decoder.body])
        assert gathered.whole == whole.whole, exchange["id"]
        if whole.whole:
            assert (gathered.text, gathered.output_tokens) == (whole.text, whole.output_tokens)
            compared += 1
    assert compared
