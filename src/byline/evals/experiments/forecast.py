"""About how many more rated conversations an experiment needs. No I/O."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from byline.evals.experiments import sequences
from byline.evals.experiments.sequences import Interval, Moments
from byline.evals.experiments.tallies import FAIR

NOTABLE = 0.1  # Of the scale. A smaller difference is not worth waiting for.
_PRIOR = 4  # Imagined ratings, half at each end, so that the first few real ones mislead less.
_MOST = 10**7


class Sample(NamedTuple):
    """An arm's ratings so far, and its share of the conversations to come."""

    values: Sequence[float]
    share: float


class Forecast(NamedTuple):
    """How many more rated conversations would show a difference of some size."""

    more: int  # 0 if any difference is already known to be smaller.
    difference: float


def forecast(
    own: Sample, control: Sample | None, alpha: float, now: Interval | None
) -> Forecast | None:
    """With no `control`, the values are preferences. None if no number would do."""
    samples = [own, control] if control else [own]
    seen = [0, 1, *(value for it in samples for value in it.values)]
    low, high = min(seen), max(seen)
    notable = NOTABLE * (high - low)
    if now and max(-now.low, now.high) < notable:
        return Forecast(0, notable)
    guesses = [_guess(it.values, low, high) for it in samples]
    gap = abs(guesses[0].mean - (guesses[1].mean if control else FAIR))

    def reach(more: int) -> float:
        later = [
            _grown(guess, len(it.values) + int(more * it.share))
            for guess, it in zip(guesses, samples, strict=True)
        ]
        if control:
            interval = sequences.of_difference(later[0], later[1], alpha)
        else:
            interval = sequences.of_mean(later[0], alpha)
        return (interval.high - interval.low) / 2 if interval else math.inf

    size = max(gap, notable)
    if reach(0) < size:  # What is left is to show the gap, or to rule out a notable one.
        size = max(gap, notable - gap)
    more = bisect_left(range(_MOST), True, key=lambda it: reach(it) < size)
    return Forecast(_rounded_up(more), size) if more < _MOST else None


def _guess(values: Sequence[float], low: float, high: float) -> Moments:
    moments = Moments(is_share=True)
    for value in (*values, *[low, high] * (_PRIOR // 2)):
        moments.add(value)
    return moments


def _grown(guess: Moments, count: int) -> Moments:
    return Moments(True, count, guess.mean, guess.squares * count / guess.count)


def _rounded_up(count: int) -> int:
    """To two figures, and to tens, since it is a guess."""
    step: int = 10 ** max(len(str(count)) - 2, 1)
    return max(math.ceil(count / step), 1) * step
