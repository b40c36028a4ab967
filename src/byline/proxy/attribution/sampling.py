"""Choosing which of a model's replies to count."""

import os
from dataclasses import dataclass, field

SWITCH = "BYLINE_COUNT_TOKENS"
BURST = 20  # Enough for a verdict on a model that is new, or has been idle.
SECONDS_EACH = 15.0


def is_switched_off() -> bool:
    return os.environ.get(SWITCH) == "off"


@dataclass
class Sampler:
    """A token bucket for each model: all of a quiet one's replies, and few of a busy one's."""

    _buckets: dict[str, tuple[float, float]] = field(default_factory=dict)

    def takes(self, model: str, now: float) -> bool:
        left, then = self._buckets.get(model, (BURST, now))
        left = min(BURST, left + (now - then) / SECONDS_EACH)
        self._buckets[model] = left - 1 if left >= 1 else left, now
        return left >= 1
