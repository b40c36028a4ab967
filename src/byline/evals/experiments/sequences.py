"""Intervals that hold however often they are looked at. No I/O.

They are the asymptotic confidence sequences of Waudby-Smith and others (arXiv:2103.06476): a normal
interval, whose factor grows slowly with the sample to pay for every look there could be.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

LEAST = 30  # Conversations. With fewer, a variance is too rough a guess.
_TIGHTEST_AT = 600
_PADDING = 2


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    high: float


@dataclass(slots=True)
class Moments:
    """One number for each conversation, summed as they come."""

    is_share: bool = False  # They usually lie from 0 to 1, and may all be the same so far.
    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)

    @property
    def variance(self) -> float:
        if not self.is_share:
            return self.squares / (self.count - 1)
        # Thirty calls with no error do not show that there are never any.
        padding = _PADDING * (self.mean**2 + (1 - self.mean) ** 2)
        return (self.squares + padding) / (self.count - 1)


def of_mean(sample: Moments, alpha: float) -> Interval | None:
    if sample.count < LEAST:
        return None
    return _around(sample.mean, sample.variance / sample.count, sample.count, alpha)


def of_difference(
    sample: Moments, control: Moments, alpha: float, covariance: float = 0
) -> Interval | None:
    """`covariance` is that of the two means, where some conversations are in both."""
    ours, theirs = sample.count, control.count
    if min(ours, theirs) < LEAST:
        return None
    # A small arm's own variance is too low just when it has missed the rare values.
    own, other = sample.variance, control.variance
    pooled = (ours * own + theirs * other) / (ours + theirs)
    variance = max(own, pooled) / ours + max(other, pooled) / theirs - 2 * min(covariance, 0)
    return _around(sample.mean - control.mean, variance, 2 / (1 / ours + 1 / theirs), alpha)


def _around(estimate: float, variance: float, count: float, alpha: float) -> Interval:
    surprise = -2 * math.log(alpha)
    time = count * (surprise + math.log(surprise + 1)) / _TIGHTEST_AT
    reach = math.sqrt(variance * (1 + 1 / time) * (math.log(time + 1) + surprise))
    return Interval(estimate - reach, estimate + reach)
