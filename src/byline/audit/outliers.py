"""Sessions that are unlike nearly all the others of the same agent."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from byline.audit.totals import SessionTotals
from byline.llm.fingerprints import Examiner

_FEWEST = 8  # Sessions. Among fewer, nothing is usual.
_USUAL = 2 / 3
_RARE = 0.05
_UNKNOWN = "unknown"
_SAYS = {
    "family": "its family is {}",
    "calls": "its tool-call ids are {}",
    "name": "it goes by the name {}",
}


@dataclass(frozen=True)
class Outlier:
    """A session that differs from nearly all the others, and how."""

    session: SessionTotals
    reasons: list[str]


def outliers(sessions: Iterable[SessionTotals], examiner: Examiner) -> list[Outlier]:
    by_format = defaultdict(list)
    for session in sessions:
        by_format[session.format].append(session)
    return [found for group in by_format.values() for found in _among(group, examiner)]


def _among(sessions: list[SessionTotals], examiner: Examiner) -> Iterable[Outlier]:
    traits = [_traits(session, examiner) for session in sessions]
    reasons: dict[int, list[str]] = defaultdict(list)
    for trait, says in _SAYS.items():
        counts = Counter(value for each in traits for value in each[trait])
        total = sum(bool(each[trait]) for each in traits)
        if total < _FEWEST:
            continue
        ((usual, most),) = counts.most_common(1)
        for number, each in enumerate(traits if most >= _USUAL * total else ()):
            for value in sorted(each[trait]):
                # To use a known model now and then is ordinary. Its family is judged apart.
                is_known = trait == "name" and examiner.families_named(value)
                if counts[value] <= max(1, _RARE * total) and not is_known:
                    reasons[number].append(f"{says.format(value)}; in {most} of {total}, {usual}")
    return (Outlier(sessions[number], reasons[number]) for number in sorted(reasons))


def _traits(session: SessionTotals, examiner: Examiner) -> dict[str, set[str]]:
    families = set()
    for name in session.models:
        shown = {j.family for own, j in session.tallies if own == name and j.family}
        families |= shown or examiner.families_named(name) or {_UNKNOWN}
    calls = {session.call_shape} if session.call_shape else set()
    return {"family": families, "calls": calls, "name": set(session.models)}
