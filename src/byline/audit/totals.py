"""The sums of an audit. It keeps nothing for each response, so any amount of logs will fit."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from byline.audit.response import Response
from byline.llm.fingerprints import Judgement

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

    sessions: dict[tuple[str, str], SessionTotals] = field(default_factory=dict)
    reasoning: dict[str, set[str]] = field(default_factory=dict)  # By a model's name.

    def add(
        self, format: str, file: str, response: Response, judged: Judgement, forms: tuple[str, ...]
    ) -> None:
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


def shape_of(call_id: str) -> str | None:
    """A call's id in words, unless it is made of its tool's name."""
    if not (found := _CALL_ID.fullmatch(call_id)):
        return None
    prefix, rest = re.sub(r"0\d_", "NN_", found[1]), found[2]
    # A short one can look like hex by chance.
    kind = "hex digits" if len(rest) >= 20 and _HEX.fullmatch(rest) else "characters"
    return f"{prefix} and {len(rest)} {kind}"
