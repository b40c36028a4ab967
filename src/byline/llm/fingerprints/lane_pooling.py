"""A lane's pooled verdict in the light of its timeline and probes, for the audit and the ledger."""

from collections.abc import Sequence

from msgspec.structs import replace

from byline.llm.fingerprints.pooling import Observation, Pooled, pool
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.rules import Rules
from byline.llm.fingerprints.timeline import TimedReply, Timeline, timeline
from byline.llm.fingerprints.verdict import NameClaim, families_claimed

_FEWEST_LATEST, _MOST_LATEST = 5, 10  # Counted replies that are pooled apart from the earlier ones.


def with_timeline(
    pooled: Pooled, replies: Sequence[TimedReply], claims: Sequence[NameClaim], rules: Rules
) -> tuple[Pooled, Timeline]:
    """Pooling takes all replies for one model's, so honest ones can outweigh a substitute's."""
    line = timeline(replies, claims, rules)
    if pooled.verdict == "mismatch":
        return pooled, line
    if lately := _lately(replies, line, claims, rules):
        line = replace(line, pattern="inconclusive")
        return _warning(pooled, lately.family, lately.sentence), line
    claimed = _claimed(claims, rules)
    others = [it.family for it in line.models if it.family not in claimed]
    if line.warns and line.basis == "counts" and claimed and others:
        return _warning(pooled, others[0], line.sentence), line
    return pooled, line


def dated(probe: Probe) -> Probe:
    """It may be much older than the replies that it is shown beside."""
    return replace(probe, sentence=f"Probed on {probe.time[:10]}. {probe.sentence}")


def with_probe(
    pooled: Pooled, line: Timeline, probe: Probe | None, claims: Sequence[NameClaim], rules: Rules
) -> Pooled:
    """A probe's counts are surer than ordinary replies', but do not outweigh their signals."""
    if not (probe and _decides(probe, pooled, line)):
        return pooled
    claimed = _claimed(claims, rules)
    fitting = (it for it in probe.families if (it in claimed) != probe.disagrees)
    family = next(fitting, next(iter(probe.families), None))
    verdict = "suspect" if probe.disagrees else "consistent" if family in claimed else "unmasked"
    return replace(pooled, verdict=verdict, family=family, basis="counts", sentence=probe.sentence)


def _decides(probe: Probe, pooled: Pooled, line: Timeline) -> bool:
    if probe.disagrees:
        return pooled.basis != "signals" and pooled.verdict != "suspect"
    return probe.outcome == "named" and pooled.verdict == "inconclusive" and not line.warns


def _claimed(claims: Sequence[NameClaim], rules: Rules) -> set[str]:
    return {family for claim in claims for family in families_claimed(claim, rules)}


def _warning(pooled: Pooled, family: str | None, sentence: str) -> Pooled:
    return replace(pooled, verdict="suspect", family=family, basis="counts", sentence=sentence)


def _lately(
    replies: Sequence[TimedReply], line: Timeline, claims: Sequence[NameClaim], rules: Rules
) -> Pooled | None:
    """A warning from the latest counts, which a steady past would outweigh."""
    if line.pattern != "steady":
        return None
    since = [it.observation for it in replies if it.time > line.models[0].last]
    counted = [without_overbilling(it) for it in since if it.measurement][-_MOST_LATEST:]
    if len(counted) < _FEWEST_LATEST:
        return None
    pooled = pool(counted, claims, rules)
    sentence = (
        f"{pooled.sentence} Those are the latest: earlier ones fitted {line.models[0].model}."
    )
    return replace(pooled, sentence=sentence) if pooled.verdict == "suspect" else None


def without_overbilling(observation: Observation) -> Observation:
    if not (measured := observation.measurement) or not measured.overbilling:
        return observation
    return replace(observation, measurement=replace(measured, overbilling=None))
