"""The verdict on one lane and model name, from its replies' signals and counts, and its probes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from byline.llm.fingerprints.lane_pooling import (
    dated,
    with_probe,
    with_timeline,
    without_overbilling,
)
from byline.llm.fingerprints.pooling import Observation, Pooled, PooledVerdict, pool
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.timeline import Pattern, TimedReply, Timeline
from byline.llm.fingerprints.verdict import NameClaim

WarningKind = Literal["changed", "mixed", "disagrees", "overbilled", "probe"]


class LaneWarning(Struct, frozen=True):
    """Something about a lane's model that its user should know."""

    kind: WarningKind
    text: str


class Period(Struct, frozen=True):
    """A time over which one model answered. Those of a mix overlap."""

    model: str  # A family, or the name in signatures.
    first: str
    last: str


class LaneVerdict(Struct, frozen=True, kw_only=True):
    """What the evidence says that one lane serves under one name."""

    model: str  # LANE/ID
    lane: str
    verdict: PooledVerdict
    family: str | None
    pattern: Pattern
    sentence: str
    warnings: tuple[LaneWarning, ...]
    calls: int  # Those whose receipts are kept.
    examined: int  # Their whole replies, or a sample of them.
    counted: int  # Those of the examined whose tokens were counted.
    first: str
    last: str
    periods: tuple[Period, ...]
    shares: dict[str, float]  # Of the examined replies whose model could be told.
    makers: tuple[str, ...]  # Every family that a reply, a conversation or a probe points to.
    probe: str | None  # What the latest one found.


def judge_lane(
    model: str,
    calls: int,
    replies: Sequence[TimedReply],
    probes: Sequence[Probe],
    claim: NameClaim,
    rules: Rules,
) -> LaneVerdict:
    """`replies` and `probes` are in time order, and there is at least one of either."""
    overbilled = sum(_is_overbilled(it.observation) for it in replies)
    observations = [without_overbilling(it.observation) for it in replies]  # It is told apart.
    pooled, line = with_timeline(pool(observations, [claim], rules), replies, [claim], rules)
    probe = dated(probes[-1]) if probes else None
    makers = {pooled.family, *(it.family for it in line.models)}
    makers.update(_by_conversation(observations, claim, rules))
    makers.update(family for it in probes for family in it.families)
    warnings = tuple(_warnings(pooled, line, overbilled, probe))
    pooled = with_probe(pooled, line, probe, [claim], rules)
    times = [it.time for it in replies] or [it.time for it in probes]
    return LaneVerdict(
        model=model,
        lane=model.partition("/")[0],
        verdict=pooled.verdict,
        family=pooled.family,
        pattern=_pattern(line, probes),
        sentence=line.sentence if line.pattern in ("changed", "mixed") else pooled.sentence,
        warnings=warnings,
        calls=calls,
        examined=len(replies),
        counted=sum(it.measurement is not None for it in observations),
        first=times[0],
        last=times[-1],
        periods=_periods(line),
        shares={it.model: it.share for it in line.models},
        makers=tuple(sorted(filter(None, makers))),
        probe=probe.sentence if probe else None,
    )


def alert_keys(verdict: LaneVerdict, warning: LaneWarning) -> list[str]:
    """A warning is news if any of its keys is.

    One swap can look in turn like a mix, a wrong name and a change, so the three share keys.
    """
    if warning.kind in ("changed", "mixed", "disagrees"):
        named = {verdict.family or ""} if warning.kind == "disagrees" else set()
        return [f"serves:{it}" for it in sorted(named.union(verdict.shares))]
    return [] if warning.kind == "probe" else [warning.kind]  # A probe reports its own findings.


def _is_overbilled(observation: Observation) -> bool:
    return bool(observation.measurement and observation.measurement.overbilling)


def _by_conversation(
    observations: Sequence[Observation], claim: NameClaim, rules: Rules
) -> Iterator[str | None]:
    counted = defaultdict(list)
    for it in observations:
        yield it.judgement.family
        if it.measurement and it.conversation:
            counted[it.conversation].append(it)
    yield from (pool(own, [claim], rules).family for own in counted.values())


def _warnings(
    pooled: Pooled, line: Timeline, overbilled: int, probe: Probe | None
) -> Iterator[LaneWarning]:
    if line.warns:
        yield LaneWarning("changed" if line.pattern == "changed" else "mixed", line.sentence)
    elif pooled.verdict in ("mismatch", "suspect"):
        yield LaneWarning("disagrees", pooled.sentence)
    if overbilled:
        replies = "1 reply" if overbilled == 1 else f"{overbilled} replies"
        yield LaneWarning(
            "overbilled",
            f"More tokens were billed than the text can hold in {replies}, "
            "unless they were reasoning that was neither shown nor reported.",
        )
    if probe and probe.finding:
        yield LaneWarning("probe", probe.sentence)


def _pattern(line: Timeline, probes: Sequence[Probe]) -> Pattern:
    if line.pattern in ("changed", "mixed") or not probes:
        return line.pattern
    if probes[-1].outcome == "mixed":
        return "mixed"
    if any(it.changed for it in probes):
        return "changed"
    return "steady" if probes[-1].compared_with else line.pattern


def _periods(line: Timeline) -> tuple[Period, ...]:
    if not line.changes:
        return tuple(Period(it.model, it.first, it.last) for it in line.models)
    models = [line.changes[0].before, *(it.after for it in line.changes)]
    starts = [min(it.first for it in line.models), *(it.time for it in line.changes)]
    ends = [*(it.last_before for it in line.changes), max(it.last for it in line.models)]
    return tuple(map(Period, models, starts, ends))
