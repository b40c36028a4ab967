"""A lane's replies through time."""

import pytest

from byline.llm.fingerprints import Judgement, NameClaim
from byline.llm.fingerprints.counts import Count, Measurement
from byline.llm.fingerprints.pooling import Observation
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.timeline import Change, TimedReply, timeline
from byline.llm.fingerprints.tokenizers import catalog

JUDGED = {
    ".": Judgement("inconclusive"),
    "a": Judgement("unmasked", "anthropic"),
    "g": Judgement("unmasked", "google"),
    "X": Judgement("mismatch", "google"),
    "7": Judgement("unmasked", "anthropic", signed_as="claude-opus-4-7"),
    "8": Judgement("unmasked", "anthropic", signed_as="claude-opus-4-8"),
    "d": Judgement("unmasked", "anthropic", signed_as="claude-opus-4-8-20260101"),
    "h": Judgement("unmasked", "anthropic", signed_as="claude-haiku-4-5"),
}
HONEST = {"a": "claude-opus-5", "g": "gemini-3-pro", "X": "gemini-3-pro"}


def minute(number):
    return f"2026-03-01T10:{number:02}:00Z"


def of(letters, name="house", reported=None):
    replies = [
        TimedReply(minute(n), Observation(JUDGED[letter]), (reported or {}).get(letter, name))
        for n, letter in enumerate(letters)
    ]
    return timeline(replies, [NameClaim(name)], built_in())


@pytest.mark.parametrize(
    ("letters", "pattern"),
    [
        ("", "inconclusive"),
        ("....", "inconclusive"),
        ("aaa.......aa", "steady"),
        ("a8a8dd.a", "steady"),
        ("aaa..g.g", "changed"),
        ("aaaagggaaaa", "changed"),
        ("88a8ahah", "changed"),
        ("aaaagaaaa", "mixed"),
        ("agaaggaga", "mixed"),
        ("8h8ah8", "mixed"),
    ],
)
def test_patterns(letters, pattern):
    found = of(letters)
    assert (found.pattern, found.warns) == (pattern, pattern in ("changed", "mixed"))


def test_a_change_and_a_change_back_say_when():
    found = of("aaa.gggaaa")
    assert found.changes == (
        Change("anthropic", "google", minute(2), minute(4)),
        Change("google", "anthropic", minute(6), minute(7)),
    )
    assert found.sentence == (
        "Consistent with a change from anthropic to google at 2026-03-01 10:04 UTC, "
        "then back to anthropic at 2026-03-01 10:07 UTC, by the signals of 9 replies."
    )


def test_a_mix_gives_shares_of_the_replies_that_could_be_told():
    found = of("aaga..agaa")
    assert [(m.model, m.share) for m in found.models] == [("anthropic", 0.75), ("google", 0.25)]
    assert "anthropic (75%) and google (25%) since 2026-03-01 10:02" in found.sentence


@pytest.mark.parametrize(
    ("letters", "name", "reported", "warns"),
    [
        ("agag", "openrouter/auto", None, False),
        ("agag", "openrouter/house", None, True),
        ("agag", "house", HONEST, False),
        ("agag", "house", {"a": "claude-opus-5", "g": "claude-opus-5"}, True),
        ("aXaX", "claude-opus-5", HONEST, True),
        ("7788", "opus", None, False),
        ("88hh", "claude", None, True),
    ],
)
def test_routers_and_aliases_are_not_accused(letters, name, reported, warns):
    found = of(letters, name, reported)
    assert found.pattern in ("changed", "mixed")
    assert found.warns == warns


def counted(letters, signals=""):
    """Replies billed as Claude's tokenizer (a) or Gemini's (g) would count texts that differ."""
    sources = catalog().tokenizers
    replies = []
    for n, letter in enumerate(letters):
        counts = {name: 300 + 7 * n + 23 * place for place, name in enumerate(sources)}
        family, constant = {"a": ("anthropic", 3), "g": ("google", 0)}[letter]
        own = next(name for name, source in sources.items() if family in source.families)
        measurement = Measurement((Count("text", counts[own] + constant, counts),))
        judged = JUDGED[signals[n : n + 1] or "."]
        replies.append(TimedReply(minute(n), Observation(judged, measurement, "one")))
    return timeline(replies, [NameClaim("house")], built_in())


def test_counts_alone_show_a_change_but_one_odd_count_does_not():
    found = counted("a" * 8 + "g" * 8)
    assert (found.pattern, found.basis) == ("changed", "counts")
    assert counted("a" * 8 + "g" + "a" * 8).pattern == "steady"


def test_counts_are_set_aside_where_they_go_against_the_same_replies_signals():
    assert counted("aa" + "g" * 10, signals="aa").pattern == "changed"
    assert counted("g" * 12, signals="aa").pattern == "steady"
