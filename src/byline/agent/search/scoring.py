"""BM25 over the index's segments, with the rules of `ranking.best`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from byline.agent.context import ranking
from byline.store.sessions.search_index import Segment

Numbers = NDArray[np.integer]
Scores = NDArray[np.float64]

_MESSAGE = np.dtype([("time", "<f8"), ("position", "<u4"), ("length", "<u4")])
_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6  # As in FTS5.


class _Holders(NamedTuple):
    """The messages that hold a word, and how often each does."""

    numbers: Numbers
    frequency: Numbers

    @classmethod
    def of(cls, occurrences: Numbers) -> Self:
        """They are in order, so `np.unique` would waste a sort."""
        is_edge = np.ones(len(occurrences) + 1, bool)
        np.not_equal(occurrences[1:], occurrences[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        return cls(occurrences.take(edges[:-1]).astype(np.intp), edges[1:] - edges[:-1])

    def among(self, allowed: NDArray[np.bool_]) -> Self:
        kept = allowed.take(self.numbers)
        return self if kept.all() else type(self)(self.numbers[kept], self.frequency[kept])


def best(
    query: str, segments: Sequence[Segment], ends: Mapping[str, int], most: int
) -> list[tuple[str, int]]:
    """The sessions and positions of the best messages. Of two that are as good, the later wins.

    The segments hold just the words that begin with the query's `ranking.terms`. Only the sessions
    in `ends` count, each up to that position.
    """
    runs = [run for segment in segments for run in segment.runs]
    messages = np.frombuffer(b"".join(it.messages for it in segments), _MESSAGE)
    sizes = np.array([count for _, count in runs], np.intp)
    allowed = messages["position"] < np.repeat([ends.get(it, 0) for it, _ in runs], sizes)

    by_stem: dict[str, list[_Holders]] = defaultdict(list)
    counts, is_among = {}, np.zeros(len(messages), bool)
    for (word, stem), numbers in _occurrences(segments):
        holders = _Holders.of(numbers).among(allowed)
        by_stem[stem].append(holders)
        counts[word, stem] = int(holders.frequency.sum())
        is_among[holders.numbers] = True
    if not (among := int(np.count_nonzero(is_among))):
        return []

    whole, begun = ranking.wanted_stems(query, counts)
    lengths = messages["length"].astype(np.float64)
    damping = _K1 * (1 - _B + _B * (lengths / lengths.mean(where=is_among)))
    scores, has_whole = np.zeros(len(messages)), np.zeros(len(messages), bool)
    for stem in sorted((whole | begun).keys() & by_stem.keys()):
        found, frequency = _merged(by_stem[stem])
        weight = whole[stem] + begun[stem] / 2
        np.add.at(scores, found, weight * _bm25(frequency, damping.take(found), among))
        if stem in whole:
            has_whole[found] = True

    hits = np.flatnonzero(has_whole)
    if len(hits) < most:
        hits = np.flatnonzero(scores)
    elif most > 0:  # Sorting them all would take most of a common word's time.
        hits = hits[scores[hits] >= np.partition(scores[hits], -most)[-most]]
    order = np.lexsort((-messages["time"][hits], -scores[hits], ~has_whole[hits]))
    hits = hits[order[:most]]
    sessions = [runs[it][0] for it in np.searchsorted(sizes.cumsum(), hits, "right")]
    return [*zip(sessions, messages["position"][hits].tolist(), strict=True)]


def _occurrences(segments: Sequence[Segment]) -> Iterator[tuple[tuple[str, str], Numbers]]:
    """Each word and its stem, with the number of the message, among all, at each occurrence."""
    parts: dict[tuple[str, str], list[tuple[int, str]]] = defaultdict(list)
    first = 0
    for segment in segments:
        for word, (stem, places) in segment.postings.items():
            parts[word, stem].append((first, places))
        first += segment.size
    for key, found in parts.items():
        firsts, strings = zip(*found, strict=True)
        numbers = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<i4")
        yield key, numbers + np.array(firsts, np.int32).repeat([*map(len, strings)])


def _merged(words: list[_Holders]) -> _Holders:
    if len(words) == 1:
        return words[0]
    numbers = np.concatenate([it.numbers.repeat(it.frequency) for it in words])
    return _Holders.of(np.sort(numbers, kind="stable"))  # That kind merges sorted runs.


def _bm25(frequency: Numbers, damping: Scores, among: int) -> Scores:
    """For the messages that hold a stem, out of `among`. A longer one has more `damping`."""
    idf = max(math.log((among - len(frequency) + 0.5) / (len(frequency) + 0.5)), _LEAST_IDF)
    return idf * frequency * (_K1 + 1) / (frequency + damping)
