"""The sums of an audit. It keeps only a sample of the responses, so any amount of logs will fit."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from byline.audit.counting import Counting, unless_reasoning
from byline.audit.evidence import Evidence
from byline.audit.lanes import LaneTotals
from byline.audit.response import Response, claiming
from byline.llm.fingerprints import Judgement
from byline.llm.fingerprints.counts import Measurement
from byline.llm.fingerprints.probing.result import Probe
from byline.llm.fingerprints.samples import Sample

UNNAMED = "(no name)"
_BATCH = 32_000_000  # Characters. Loading the tokenizers again is quick beside counting so many.
_CALL_ID = re.compile(r"((?:call|toolu|tooluse|tool|fc)[_-](?:bdrk_|vrtx_|0\d_)?)([\w-]{8,})")
_HEX = re.compile(r"[0-9a-f]+")


@dataclass(slots=True)
class Tally:
    """The responses of one session that go by one name and were judged alike."""

    file: str
    line: int
    count: int = 0


@dataclass(slots=True)
class SessionTotals:
    """One session's responses, counted by model name and judgement."""

    id: str
    format: str
    file: str
    first: Any  # Times, as the log wrote them.
    last: Any = None
    parent: str | None = None
    subagent: bool = False
    call_shape: str | None = None
    tallies: dict[tuple[str, Judgement], Tally] = field(default_factory=dict)
    conversations: dict[str, Evidence] = field(default_factory=dict)  # By a model's name.

    @property
    def models(self) -> Counter[str]:
        models: Counter[str] = Counter()
        for (name, _), tally in self.tallies.items():
            models[name] += tally.count
        return models

    @property
    def verdicts(self) -> set[str]:
        return {judgement.verdict for _, judgement in self.tallies}


class _Unpooled(Struct):
    """A response, and where it belongs."""

    file: str
    response: Response
    judged: Judgement
    order: int
    session: str
    conversation: Evidence
    lane: LaneTotals

    def pool(self, measurement: Measurement | None) -> None:
        self.conversation.add(self.judged, measurement, self.session)
        self.lane.add(self.file, self.response, self.judged, measurement, self.session, self.order)


@dataclass
class AuditTotals:
    """The running totals of every session in an audit."""

    counting: Counting
    lanes: dict[tuple[str, str], LaneTotals] = field(default_factory=dict)
    sessions: dict[tuple[str, str], SessionTotals] = field(default_factory=dict)
    reasoning: dict[str, set[str]] = field(default_factory=dict)  # By a model's name.
    _responses: int = 0
    _waiting: list[tuple[_Unpooled, Sample]] = field(default_factory=list)
    _waiting_characters: int = 0

    def add(
        self, format: str, file: str, response: Response, judged: Judgement, forms: tuple[str, ...]
    ) -> tuple[Evidence, LaneTotals, Measurement | None]:
        """Returns the response's conversation, its lane, and what has been measured of it."""
        key, name = (format, response.session or file), response.claimed or UNNAMED
        if (session := self.sessions.get(key)) is None:
            session = self.sessions[key] = SessionTotals(key[1], format, file, response.time)
        session.last = response.time or session.last
        if response.subagent:
            session.subagent, session.parent = True, response.parent or session.parent
        if session.call_shape is None and response.marks.call_ids:
            session.call_shape = shape_of(response.marks.call_ids[0])
        if (tally := session.tallies.get((name, judged))) is None:
            tally = session.tallies[name, judged] = Tally(file, response.line)
        tally.count += 1
        if forms:
            self.reasoning.setdefault(name, set()).update(forms)

        if (conversation := session.conversations.get(name)) is None:
            conversation = session.conversations[name] = Evidence(claiming(response.claimed))
        # Where a log does not say who was called, the agent that wrote it stands for the lane.
        lane = self._lane(response.lane or format, response.asked or response.claimed)
        self._responses += 1
        unpooled = _Unpooled(
            file, response, judged, self._responses, session.id, conversation, lane
        )
        found = self.counting.measured(response, judged, conversation, lane.evidence)
        if not isinstance(found, Sample):
            unpooled.pool(found)
            return conversation, lane, found
        response.shrink()
        self._waiting.append((unpooled, found))
        self._waiting_characters += found.characters
        if self._waiting_characters > _BATCH:
            self.measure_waiting()
        return conversation, lane, None

    def measure_waiting(self) -> None:
        waiting, self._waiting, self._waiting_characters = self._waiting, [], 0
        measured = self.counting.measure_batch([sample for _, sample in waiting])
        for (unpooled, _), found in zip(waiting, measured, strict=True):
            unpooled.pool(unless_reasoning(found, unpooled.response.hides_reasoning))

    def add_probe(self, probe: Probe) -> None:
        lane = self._lane(probe.model.partition("/")[0], probe.model)
        if not lane.probe or lane.probe.time < probe.time:
            lane.probe = probe

    def _lane(self, called: str, asked: str | None) -> LaneTotals:
        key = called, asked or UNNAMED
        if (lane := self.lanes.get(key)) is None:
            lane = self.lanes[key] = LaneTotals(*key, Evidence(claiming(asked)))
        return lane


def shape_of(call_id: str) -> str | None:
    """A call's id in words, unless it is made of its tool's name."""
    if not (found := _CALL_ID.fullmatch(call_id)):
        return None
    prefix, rest = re.sub(r"0\d_", "NN_", found[1]), found[2]
    # A short one can look like hex by chance.
    kind = "hex digits" if len(rest) >= 20 and _HEX.fullmatch(rest) else "characters"
    return f"{prefix} and {len(rest)} {kind}"
