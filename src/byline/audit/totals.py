"""The sums of an audit. It keeps only a sample of the responses, so any amount of logs will fit."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from byline.audit.counting import Counting
from byline.audit.evidence import Evidence
from byline.audit.lanes import LaneTotals
from byline.audit.response import Response, claiming
from byline.llm.fingerprints import Judgement
from byline.llm.fingerprints.counts import Measurement

UNNAMED = "(no name)"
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


@dataclass
class AuditTotals:
    """The running totals of every session in an audit."""

    counting: Counting
    lanes: dict[tuple[str, str], LaneTotals] = field(default_factory=dict)
    sessions: dict[tuple[str, str], SessionTotals] = field(default_factory=dict)
    reasoning: dict[str, set[str]] = field(default_factory=dict)  # By a model's name.

    def add(
        self, format: str, file: str, response: Response, judged: Judgement, forms: tuple[str, ...]
    ) -> tuple[Evidence, LaneTotals, Measurement | None]:
        """Returns the response's conversation, its lane, and what was measured of it."""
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
        lane = self._lane_of(response, format)
        measurement = self.counting.measured(response, judged, conversation, lane.evidence)
        conversation.add(judged, measurement, session.id)
        lane.add(file, response, judged, measurement, session.id)
        return conversation, lane, measurement

    def _lane_of(self, response: Response, format: str) -> LaneTotals:
        """Where a log does not say who was called, the agent that wrote it stands for the lane."""
        asked = response.asked or response.claimed
        key = response.lane or format, asked or UNNAMED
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
