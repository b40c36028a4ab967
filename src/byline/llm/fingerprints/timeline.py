"""What one lane served under one model name, through time: steady, changed or mixed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Literal

from msgspec import Struct

from byline.llm.fingerprints.exact_counts import recounted_with
from byline.llm.fingerprints.names import are_different_models, families_named, last_part
from byline.llm.fingerprints.pooling import Observation, family_by_counts
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.verdict import NameClaim

Pattern = Literal["steady", "changed", "mixed", "inconclusive"]

_WINDOW = 6  # Replies that are pooled when one alone shows too little.
# Counts misname a reply now and then, so two more findings within ten must agree with one.
_AGREEING, _NEARBY = 2, 10
_MOST_PERIODS = 4
_ROUTER = re.compile(r"(?<![a-z])(auto|router|default|opusplan)(?![a-z])")
_COUNTS_CAVEAT = "A gateway that counts some replies' tokens itself can look the same."


class TimedReply(Struct, frozen=True):
    """One reply of a lane. Its judgement needs `verdict`, `family` and `signed_as`."""

    time: str  # ISO 8601 in UTC, or empty. The order is that of the list.
    observation: Observation
    reported: str = ""  # The provider's own name for the model.
    weight: int = 1  # How many like replies it stands for, where only a sample was kept.


class Served(Struct, frozen=True):
    """The replies of one model, over a period or over the whole time."""

    model: str  # A family, or the name in signatures where they tell two of a family apart.
    family: str
    first: str
    last: str
    replies: int
    share: float  # Of the replies whose model could be told.


class Change(Struct, frozen=True):
    """One model giving way to another, somewhere between two replies."""

    before: str
    after: str
    last_before: str
    time: str


class Timeline(Struct, frozen=True):
    """How a lane's model varied. Replies that show nothing are left out of it."""

    pattern: Pattern
    sentence: str
    models: tuple[Served, ...] = ()  # The commonest first.
    changes: tuple[Change, ...] = ()  # Only for "changed".
    basis: Literal["signals", "counts"] | None = None  # "counts" if signals alone show less.
    declared: bool = False  # The name is a router's or an alias, or the lane reported each model.

    @property
    def warns(self) -> bool:
        return self.pattern in ("changed", "mixed") and not self.declared


class _Finding(Struct, frozen=True):
    """One reply, or one window of replies, whose model can be told."""

    places: tuple[int, ...]
    family: str
    model: str
    by_counts: bool = False


def timeline(replies: Sequence[TimedReply], claims: Sequence[NameClaim], rules: Rules) -> Timeline:
    """`replies` are in time order, and the first of `claims` is the name that was asked for."""
    signalled = _by_signals(replies, rules)
    counted = [] if _recounts(replies) else list(_by_counts(replies))
    # A reply that shows only its family fits any of the models that signatures tell apart.
    split = {found.family for found in signalled if found.model != found.family}
    findings = [f for f in signalled + counted if f.model not in split]
    findings = _without_strays(sorted(findings, key=lambda found: found.places))
    if not findings:
        return Timeline("inconclusive", "Too few replies show their maker to tell of a change.")

    total = _weight(findings, replies)
    by_model = defaultdict(list)
    for found in findings:
        by_model[found.model].append(found)
    served = (_served(own, replies, total) for own in by_model.values())
    models = tuple(sorted(served, key=lambda each: -each.replies))
    is_shown = len({f.model for f in findings if not f.by_counts}) == len(models)
    basis: Literal["signals", "counts"] = "signals" if is_shown else "counts"
    means = "token counts" if all(f.by_counts for f in findings) else "signals"
    if means == "signals" and any(f.by_counts for f in findings):
        means = "signals and token counts"
    rests_on = f"by the {means} of {total:,} {'reply' if total == 1 else 'replies'}"
    if len(models) == 1:
        sentence = f"Consistent with {models[0].model} throughout, {rests_on}."
        return Timeline("steady", sentence, models, basis=basis)

    periods = [_served(list(run), replies, total) for _, run in groupby(findings, _model)]
    # The more periods there are, the longer each must be for chance not to explain them.
    is_change = len(periods) <= min(_MOST_PERIODS, *(period.replies for period in periods))
    changes = tuple(Change(a.model, b.model, a.last, b.first) for a, b in pairwise(periods))
    what = _changes_in_words(changes) if is_change else _mix_in_words(models)
    excuse = _excuse(findings, replies, claims, rules)
    caveat = _COUNTS_CAVEAT if basis == "counts" else ""
    return Timeline(
        "changed" if is_change else "mixed",
        f"Consistent with {what}, {rests_on}. {excuse or caveat}".strip(),
        models,
        changes if is_change else (),
        basis,
        bool(excuse),
    )


def _by_signals(replies: Sequence[TimedReply], rules: Rules) -> list[_Finding]:
    judgements = [reply.observation.judgement for reply in replies]
    signed: dict[str, dict[str, str]] = defaultdict(dict)  # Each spelling, to the first seen.
    for family, name in dict.fromkeys((j.family, j.signed_as) for j in judgements):
        if family and name:
            known, tiers = signed[family], _tiers(family, rules)
            same = (m for m in known.values() if not are_different_models(name, m, tiers))
            known[name] = next(same, name)
    split = {family: known for family, known in signed.items() if len(set(known.values())) > 1}
    return [
        _Finding((place,), j.family, split.get(j.family, {}).get(j.signed_as or "", j.family))
        for place, j in enumerate(judgements)
        if j.family
    ]


def _by_counts(replies: Sequence[TimedReply]) -> Iterator[_Finding]:
    """Each reply alone if that is enough, and otherwise with those before it in a conversation."""
    windows: dict[str | None, list[int]] = defaultdict(list)
    seen = set()
    for place, reply in enumerate(replies):
        own = reply.observation
        if own.judgement.family or not (own.measurement and own.measurement.counts):
            continue
        if (numbers := repr(own.measurement)) in seen:  # The same text again is no more evidence.
            continue
        seen.add(numbers)
        window = windows[own.conversation]
        if family := family_by_counts([own]):
            window.clear()
            yield _Finding((place,), family, family, True)
            continue
        window[:] = [*window[1 - _WINDOW :], place]
        together = [replies[each].observation for each in window]
        if len(window) > 1 and (family := family_by_counts(together)):
            yield _Finding(tuple(window), family, family, True)
            window.clear()


def _recounts(replies: Sequence[TimedReply]) -> bool:
    """Whether a gateway seems to count for itself, so that counts cannot be set beside signals.

    They then mostly go against the same replies' signals, or where that cannot be seen are bare.
    """
    seen = [reply.observation for reply in replies]
    agrees: Counter[bool] = Counter()
    for own in seen:
        if own.judgement.family and own.measurement and (family := family_by_counts([own])):
            agrees[family == own.judgement.family] += 1
    if agrees or not any(own.judgement.family for own in seen):
        return agrees[False] > agrees[True]
    counts = [count for own in seen if own.measurement for count in own.measurement.counts]
    return bool(counts and recounted_with(counts))


def _without_strays(findings: list[_Finding]) -> list[_Finding]:
    def is_backed(at: int) -> bool:
        nearby = findings[max(0, at - _NEARBY) : at + _NEARBY + 1]
        return sum(other.model == findings[at].model for other in nearby) > _AGREEING

    return [found for at, found in enumerate(findings) if not found.by_counts or is_backed(at)]


def _served(findings: Sequence[_Finding], replies: Sequence[TimedReply], total: int) -> Served:
    first, last = replies[findings[0].places[0]], replies[findings[-1].places[-1]]
    weight, (model, family) = _weight(findings, replies), (findings[0].model, findings[0].family)
    return Served(model, family, first.time, last.time, weight, weight / total)


def _excuse(
    findings: Sequence[_Finding],
    replies: Sequence[TimedReply],
    claims: Sequence[NameClaim],
    rules: Rules,
) -> str:
    """Why several models are to be expected here. Empty if they are not."""
    if any(reply.observation.judgement.verdict == "mismatch" for reply in replies):
        return ""
    name = last_part(claims[0].name) if claims else ""
    if not name:
        return "These replies name no model, so they need not be of one."
    if _ROUTER.search(name):
        return "The name is a router's, so that is to be expected."
    reports = {(replies[at].reported, f.family, f.model) for f in findings for at in f.places}
    is_one_name_each = len({reported for reported, *_ in reports}) == len(reports)
    if is_one_name_each and all(_may_name(*report, rules) for report in reports):
        return "The lane reported each model under its own name."
    if all(_is_alias(name, model, _tiers(family, rules)) for _, family, model in reports):
        return "The name is an alias that covers each of them."
    return ""


def _may_name(reported: str, family: str, model: str, rules: Rules) -> bool:
    is_other = are_different_models(reported, model, _tiers(family, rules))
    return family in families_named(reported, rules.families) and not is_other


def _is_alias(name: str, model: str, tiers: Sequence[str]) -> bool:
    """As "opus" is for every version of Opus."""
    is_same_tier = any(tier in name and tier in model for tier in tiers)
    return is_same_tier and not are_different_models(name, model, tiers)


def _changes_in_words(changes: Sequence[Change]) -> str:
    words: list[str] = []
    left: set[str] = set()
    for change in changes:
        start = ("back " if change.after in left else "") if words else f"from {change.before} "
        words.append(f"{start}to {change.after}{_at(' at', change.time)}")
        left.add(change.before)
    return f"a change {', then '.join(words)}"


def _mix_in_words(models: Sequence[Served]) -> str:
    *most, least = (f"{each.model} ({_per_cent(each.share)})" for each in models)
    since = sorted(each.first for each in models)[1]
    return f"a mix of {', '.join(most)} and {least}{_at(' since', since)}"


def _per_cent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _at(word: str, time: str) -> str:
    return f"{word} {time[:16].replace('T', ' ')} UTC" if time else ""


def _weight(findings: Sequence[_Finding], replies: Sequence[TimedReply]) -> int:
    return sum(replies[place].weight for found in findings for place in found.places)


def _model(found: _Finding) -> str:
    return found.model


def _tiers(family: str, rules: Rules) -> Sequence[str]:
    return rules.families[family].tiers if family in rules.families else ()
