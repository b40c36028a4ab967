"""A lane's verdict where counts show a substitute for only a part of the time."""

import pytest

from byline.llm.fingerprints import Judgement, NameClaim
from byline.llm.fingerprints.counts import Count, Measurement
from byline.llm.fingerprints.lane_pooling import with_timeline
from byline.llm.fingerprints.pooling import Observation, pool
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.timeline import TimedReply, timeline
from byline.llm.fingerprints.tokenizers import catalog

HONEST, CHEAP = ("claude-3", 3), ("gemma-3", 0)
BARE = ("o200k", 0)  # As GPT-4o bills, and as a gateway that recounts does.


def reply(number, tokenizer, constant):
    lengths = {it: 100 + number + 17 * n for n, it in enumerate(catalog().tokenizers)}
    count = Count("text", lengths[tokenizer] + constant, lengths)
    observation = Observation(Judgement("inconclusive"), Measurement((count,)))
    return TimedReply(f"2026-01-01T00:{number:02}:00Z", observation)


@pytest.mark.parametrize(
    ("name", "served", "expected"),
    [
        ("claude-sonnet-4-5", [HONEST] * 30, ("consistent", "anthropic", "steady")),
        ("claude-sonnet-4-5", [HONEST] * 24 + [CHEAP] * 6, ("suspect", "google", "changed")),
        ("claude-sonnet-4-5", [HONEST, HONEST, CHEAP] * 10, ("suspect", "google", "mixed")),
        ("claude-sonnet-4-5", [HONEST] * 24 + [BARE] * 6, ("suspect", "openai", "changed")),
        ("claude-sonnet-4-5", [BARE] * 30, ("inconclusive", None, "steady")),
        ("house", [HONEST] * 24 + [CHEAP] * 6, ("unmasked", "anthropic", "changed")),
    ],
)
def test_honest_replies_do_not_outweigh_a_substitute(name, served, expected):
    replies, claims = [reply(n, *it) for n, it in enumerate(served)], [NameClaim(name)]
    pooled = pool([it.observation for it in replies], claims, built_in())
    pooled, line = with_timeline(pooled, replies, claims, built_in())
    assert (pooled.verdict, pooled.family, line.pattern) == expected


def test_a_gateways_counts_beside_other_replies_signals_are_no_mix():
    signed = TimedReply("", Observation(Judgement("consistent", "anthropic")))
    replies = [it for n in range(10) for it in (reply(n, *BARE), signed)]
    assert timeline(replies, [NameClaim("claude-sonnet-4-5")], built_in()).pattern == "steady"
