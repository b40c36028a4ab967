"""What is kept of a conversation's or a lane's responses, to pool them."""

from dataclasses import dataclass, field

from byline.llm.fingerprints import Judgement, NameClaim, Rules
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.pooling import Observation, Pooled, pool

_GROWTH = 1.05


@dataclass(slots=True)
class Evidence:
    """Each measured response, and how many others were judged alike."""

    claims: tuple[NameClaim, ...]
    replies: int = 0
    unmeasured: dict[Judgement, int] = field(default_factory=dict)
    measured: tuple[Observation, ...] = ()
    # For `Counting`: the countable responses that signals do not and do name, and of the latter
    # those that were counted.
    offered: list[int] = field(default_factory=lambda: [0, 0])
    compared: int = 0
    _latest: Pooled | None = None
    _measured_then: int = 0

    def add(self, judged: Judgement, measurement: Measurement | None, conversation: str) -> None:
        self.replies += 1
        if measurement:
            self.measured += (Observation(judged, measurement, conversation),)
            if judged.family or len(self.measured) > self._measured_then * _GROWTH:
                self._latest = None
        elif judged in self.unmeasured:
            self.unmeasured[judged] += 1
        else:
            self.unmeasured[judged], self._latest = 1, None

    def pooled(self, rules: Rules) -> Pooled:
        observations = list(self.measured)
        for judged, count in self.unmeasured.items():
            observations += [Observation(judged)] * count
        return pool(observations, self.claims, rules)

    def so_far(self, rules: Rules) -> Pooled:
        """Cheap enough for every response, since it pools again only after news."""
        if self._latest is None or self.replies >= 2 * self._latest.replies:
            self._latest, self._measured_then = self.pooled(rules), len(self.measured)
        return self._latest
