"""Which tokenizers explain a probe's counts.

A count is the text's length under a tokenizer, plus a constant for the lane's chat template.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from statistics import StatisticsError, linear_regression, median_low
from typing import NamedTuple

from msgspec.structs import replace

from byline.llm.fingerprints.probing.result import Outcome, Sample
from byline.llm.fingerprints.probing.table import BASELINE, ProbeTable

# How far the constant may vary between calls. Two tokenizers cannot both fit if their margin is
# more than twice this.
TOLERANCE = 2

_MEASURES: dict[str, Callable[[str], int]] = {
    "characters": len,
    "bytes": lambda text: len(text.encode()),
    "words": lambda text: len(text.split()),
}


class Fit(NamedTuple):
    """What the counts show, before they are compared with anything."""

    outcome: Outcome
    tokenizers: tuple[str, ...] = ()
    template_tokens: int | None = None  # None for "named" if it varied.
    reason: str = ""  # For "invented" and "inconclusive".


class _Match(NamedTuple):
    tokenizer: str
    constant: int
    calls: frozenset[int]


def fit(samples: Sequence[Sample], table: ProbeTable) -> Fit:
    """Takes one text of each kind, and perhaps each again with its phrases in another order."""
    if not any(it.prompt for it in samples):
        return Fit("no_usage")
    if not all(it.prompt for it in samples):
        return Fit("inconclusive", reason="only some replies reported their prompt's tokens")
    readings = list(cache_readings(samples))
    for reading in readings:
        whole = [it for it in _matches(reading, table) if len(it.calls) == len(samples)]
        if len({it.tokenizer for it in whole}) == 1:
            return Fit("named", (whole[0].tokenizer,), whole[0].constant)
    if steady := next(filter(_is_steady, readings), None):
        reason = _why_invented(steady)
        return Fit("invented", reason=reason) if reason else Fit("unknown")
    return _fit_unsteady(samples, table)


def count_alike(earlier: Sequence[Sample], again: Sequence[Sample]) -> bool:
    """Whether the same phrases got the same counts, whatever their order and their wrapping."""
    for one in cache_readings(earlier):
        counts = {it.kind: it.prompt for it in one}
        for other in cache_readings(again):
            if _agree(it.prompt - counts[it.kind] for it in other):
                return True
    return False


def cache_readings(samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
    """As reported, and as if a gateway had counted its cached tokens twice, or left them out."""
    yield samples
    if any(it.cached for it in samples):
        for sign in (-1, 1):
            yield [replace(it, prompt=it.prompt + sign * it.cached) for it in samples]


def _agree(numbers: Iterable[float], within: float = TOLERANCE) -> bool:
    found = list(numbers)
    return max(found) - min(found) <= within


def _matches(samples: Sequence[Sample], table: ProbeTable) -> list[_Match]:
    """Each tokenizer with each constant that some call suggests, and the calls that agree."""
    lengths = [table.lengths(it) for it in samples]
    found = []
    for name in lengths[0] if all(lengths) else ():
        extras = [it.prompt - own[name] for it, own in zip(samples, lengths, strict=True)]
        for least in sorted(set(extras)):
            calls = [n for n, extra in enumerate(extras) if 0 <= extra - least <= TOLERANCE]
            found.append(_Match(name, median_low(extras[n] for n in calls), frozenset(calls)))
    return found


def _is_steady(samples: Sequence[Sample]) -> bool:
    kinds = {it.kind for it in samples}
    return all(_agree(it.prompt for it in samples if it.kind == kind) for kind in kinds)


def _why_invented(samples: Sequence[Sample]) -> str:
    counts = [it.prompt for it in samples]
    if _agree(counts):
        return "texts of very different lengths got the same count"
    for unit, measure in _MEASURES.items():
        sizes = [measure(it.text) for it in samples]
        try:
            slope, _ = linear_regression(sizes, counts)
        except StatisticsError:  # All are of one size.
            continue
        if _agree((n - slope * size for n, size in zip(counts, sizes, strict=True)), within=1.25):
            return f"they follow the number of {unit} in each text, as an estimate would"
    if min(counts) + TOLERANCE < min(it.prompt for it in samples if it.kind == BASELINE):
        return "a long text got a lower count than a few short words"
    return ""


def _fit_unsteady(samples: Sequence[Sample], table: ProbeTable) -> Fit:
    matches = _matches(samples, table)
    pairs = [
        (one, other)
        for one, other in combinations(matches, 2)
        if len(one.calls | other.calls) == len(samples)
    ]
    # A reseller's suppliers may serve one model with different templates.
    alone = {one.tokenizer for one, other in pairs if one.tokenizer == other.tokenizer}
    if len(alone) == 1:
        return Fit("named", tuple(alone))
    if alone:
        return Fit("inconclusive", reason="they vary, and fit several tokenizers")

    def is_distinctive(match: _Match) -> bool:
        """With fewer kinds of text, some tokenizer fits by chance."""
        return len({samples[n].kind for n in match.calls}) >= len(table.phrases) - 1

    if pairs:
        named = [{it.tokenizer for it in pair if is_distinctive(it)} for pair in pairs]
        return Fit("mixed", tuple(sorted(set.intersection(*named))))
    if not _agree(it.cached for it in samples):
        return Fit(
            "inconclusive", reason="they vary, and so does the lane's count of cached tokens"
        )
    return Fit("mixed")
