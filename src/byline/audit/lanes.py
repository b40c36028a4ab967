"""One lane and model name through time, in bounded memory, from logs that come in any order."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache

from byline.audit.evidence import Evidence
from byline.audit.response import Response, when
from byline.core.conversation import timestamp
from byline.llm.fingerprints import Judgement, Rules
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.lane_pooling import dated, with_probe, with_timeline
from byline.llm.fingerprints.pooling import Observation, Pooled
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.timeline import TimedReply, Timeline

_MOST_ALIKE = 256
_UNDATED = datetime.min.replace(tzinfo=UTC)

Place = tuple[datetime, int]  # A response's time, and then the order in which it was read.


@dataclass(slots=True)
class _Alike:
    """An even sample of like responses. The earliest and the latest are kept, to date a change."""

    earliest: Place
    latest: Place
    count: int = 0
    step: int = 1
    kept: list[Place] = field(default_factory=list)

    def add(self, place: Place) -> None:
        if place > self.latest:
            self.latest = place
        elif place < self.earliest:
            self.earliest = place
        if self.count % self.step == 0:
            self.kept.append(place)
            if len(self.kept) > _MOST_ALIKE:
                self.kept, self.step = self.kept[::2], self.step * 2
        self.count += 1

    def weighted(self) -> list[tuple[Place, int]]:
        places = sorted({self.earliest, self.latest, *self.kept})
        each, more = divmod(self.count, len(places))
        return [(place, each + (number < more)) for number, place in enumerate(places)]


@dataclass(slots=True)
class Overbilled:
    """The responses of a lane that were billed for more tokens than their text can hold."""

    file: str  # Of the first.
    line: int
    responses: int = 0
    billed: int = 0
    most: int = 0


@dataclass(slots=True)
class LaneTotals:
    """The responses that one lane gave under one name."""

    lane: str
    name: str
    evidence: Evidence
    overbilled: Overbilled | None = None
    probe: Probe | None = None  # The latest, from a store of Byline's.
    _alike: dict[tuple[Judgement, str], _Alike] = field(default_factory=dict)
    _counted: list[tuple[Place, Observation, str]] = field(default_factory=list)

    def add(
        self,
        file: str,
        response: Response,
        judged: Judgement,
        measurement: Measurement | None,
        conversation: str,
        order: int,
    ) -> None:
        judged = _without_evidence(judged)
        self.evidence.add(judged, measurement, conversation)
        if measurement and (over := measurement.overbilling):
            self.overbilled = total = self.overbilled or Overbilled(file, response.line)
            total.responses += 1
            total.billed += over.billed
            total.most += over.most
        is_counted = bool(measurement and measurement.counts)
        if not (judged.family or is_counted):
            return
        place = when(response.time) or _UNDATED, order
        reported = response.marks.reported or _other_name(response, self.name)
        if is_counted:
            self._counted.append((place, self.evidence.measured[-1], reported))
            return
        if (alike := self._alike.get((judged, reported))) is None:
            alike = self._alike[judged, reported] = _Alike(place, place)
        alike.add(place)

    def judged(self, rules: Rules) -> tuple[Pooled, Timeline, Probe | None]:
        kept = [(*counted, 1) for counted in self._counted]
        for (judged, reported), alike in self._alike.items():
            kept += [(place, Observation(judged), reported, n) for place, n in alike.weighted()]
        replies = [
            TimedReply("" if time == _UNDATED else timestamp(time), observation, reported, weight)
            for (time, _), observation, reported, weight in sorted(kept, key=lambda each: each[0])
        ]
        claims, probe = self.evidence.claims, self.probe and dated(self.probe)
        pooled, line = with_timeline(self.evidence.pooled(rules), replies, claims, rules)
        return with_probe(pooled, line, probe, claims, rules), line, probe


@lru_cache(maxsize=4096)
def _without_evidence(judged: Judgement) -> Judgement:
    return Judgement(judged.verdict, judged.family, signed_as=judged.signed_as)


def _other_name(response: Response, asked: str) -> str:
    claims = response.claims
    return claims[1].name if len(claims) > 1 and claims[0].name == asked else ""
