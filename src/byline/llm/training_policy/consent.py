"""Whether consent held at some time, from the records of its being given and withdrawn.

A *subject* is what consent is given for. Their spelling is a storage format.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from byline.core.conversation.eligibility import Bar

EVERYONE = "everyone"
MAIL = "mail"  # Needed besides, for whatever is said once mail has been read.
_NOW = "9"  # After any time.


class ConsentRecord(NamedTuple):
    """One time that consent was given or withdrawn."""

    time: str
    granted: bool


def of_session(session: str) -> str:
    return f"session:{session}"


def of_token(token: str, session: str | None = None) -> str:
    """`token` is its hash, since its name can be used again."""
    return f"token:{token}/{session}" if session else f"token:{token}"


def for_agent(lineage: Sequence[str]) -> list[str]:
    return [EVERYONE, *map(of_session, lineage)]


def for_client(token: str, *sessions: str | None) -> list[str]:
    return [EVERYONE, of_token(token), *(of_token(token, it) for it in sessions if it)]


def above(subject: str, lineage: Callable[[str], Sequence[str]]) -> list[str]:
    """The subject, after those that cover it."""
    kind, _, name = subject.partition(":")
    if kind == "token":
        token, _, session = name.partition("/")
        return for_client(token, session)
    return for_agent(lineage(name) if name else ())


class Consent:
    """One conversation's consent to training, at any point in time."""

    def __init__(
        self, subjects: Sequence[str], said: Mapping[str, Sequence[ConsentRecord]]
    ) -> None:
        """`subjects` has the widest first, and each one's records are oldest first."""
        self._said = [(subject, said[subject]) for subject in subjects if subject in said]
        self.stands = self._at(_NOW)
        self._last_change = max((records[-1].time for _, records in self._said), default="")

    def refuses(self, bound_since: str) -> bool:
        """Whether a trainer is barred: by a no for this token or session, or any since binding."""
        last = ((subject, records[-1]) for subject, records in self._said)
        noes = (
            it != EVERYONE or record.time > bound_since for it, record in last if not record.granted
        )
        return not self.stands and any(noes)

    def unbroken_since(self, time: str) -> str:
        """When the period of consent that holds `time` began, or else `time` itself."""
        changes = sorted(
            record.time for _, records in self._said for record in records if record.time <= time
        )
        return min(takewhile(self._at, reversed(changes)), default=time)

    def bar(self, time: str) -> Bar | None:
        if not (self.stands if time > self._last_change else self._at(time)):
            return "no_consent"
        return None if self.stands else "withdrawn"

    def _at(self, time: str) -> bool:
        """The narrowest subject decides, but an `off` also ends each earlier `on` below it."""
        granted, last_off = False, ""
        for _, records in self._said:
            if count := bisect_right(records, (time, True)):
                record = records[count - 1]
                if not record.granted or record.time > last_off:
                    granted = record.granted
                if not record.granted:
                    last_off = max(last_off, record.time)
        return granted
