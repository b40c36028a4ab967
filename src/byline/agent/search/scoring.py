"""BM25 over the index's segments, with the rules of `ranking.best`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from byline.agent.context import ranking
from byline.store.sessions.search_index import Segment

Numbers = NDArray[np.int32]
Scores = NDArray[np.float64]

_MESSAGE = np.dtype([("time", "<f8"), ("position", "<u4"), ("length", "<u4")])
_K1, _B, _LEAST_IDF = 1.2, 0.75, 1e-6  # As in FTS5.


def best(
    query: str, segments: Sequence[Segment], ends: Mapping[str, int], most: int
) -> list[tuple[str, int]]:
    """The sessions and positions of the best messages. Of two that are as good, the later wins.

    The segments hold just the words that begin with the query's `ranking.terms`. Only the sessions
    in `ends` count, each up to that position.
    """
    runs = [run for segment in segments for run in segment.runs]
    messages = np.frombuffer(b"".join(it.messages for it in segments), _MESSAGE)
    run_of = np.repeat(np.arange(len(runs)), [count for _, count in runs] or 0)
    allowed = messages["position"] < np.array([ends.get(it, 0) for it, _ in runs])[run_of]

    found = {word: numbers[allowed[numbers]] for word, numbers in _occurrences(segments)}
    by_stem: dict[str, list[Numbers]] = defaultdict(list)
    is_among = np.zeros(len(messages), bool)
    for (_, stem), numbers in found.items():
        by_stem[stem].append(numbers)
        is_among[numbers] = True
    if not (among := int(is_among.sum())):
        return []

    whole, begun = ranking.wanted_stems(query, {word: len(it) for word, it in found.items()})
    lengths = messages["length"] / messages["length"][is_among].mean()
    scores, has_whole = np.zeros(len(messages)), np.zeros(len(messages), bool)
    for stem in sorted((whole | begun).keys() & by_stem.keys()):
        holders, frequency = np.unique(np.concatenate(by_stem[stem]), return_counts=True)
        weight = whole[stem] + begun[stem] / 2
        scores[holders] += weight * _bm25(frequency, lengths[holders], among)
        has_whole[holders] |= stem in whole

    hits = np.flatnonzero(has_whole)
    if len(hits) < most:
        hits = np.flatnonzero(scores)
    elif most > 0:  # Sorting them all would take most of a common word's time.
        hits = hits[scores[hits] >= np.partition(scores[hits], -most)[-most]]
    order = np.lexsort((-messages["time"][hits], -scores[hits], ~has_whole[hits]))
    return [(runs[run_of[it]][0], int(messages["position"][it])) for it in hits[order[:most]]]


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
        yield key, numbers + np.repeat(np.array(firsts, np.int32), [*map(len, strings)])


def _bm25(frequency: NDArray[np.intp], lengths: Scores, among: int) -> Scores:
    """For the messages that hold a stem, out of `among`. Their lengths are shares of the mean."""
    idf = max(math.log((among - len(frequency) + 0.5) / (len(frequency) + 0.5)), _LEAST_IDF)
    return idf * frequency * (_K1 + 1) / (frequency + _K1 * (1 - _B + _B * lengths))
