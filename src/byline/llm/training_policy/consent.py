"""Whether consent stood at some time, by all that has been said for and against it.

A *subject* is what consent is given for. Their spelling is a storage format.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from byline.core.conversation.eligibility import Bar

EVERYONE = "everyone"
_NOW = "9"  # After any time.


class ConsentRecord(NamedTuple):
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
    """That of one conversation."""

    def __init__(
        self, subjects: Sequence[str], said: Mapping[str, Sequence[ConsentRecord]]
    ) -> None:
        """`subjects` has the widest first, and each one's words are in the order of time."""
        self._said = [(subject, said[subject]) for subject in subjects if subject in said]
        self.stands = self._at(_NOW)
        self._settled = max((words[-1].time for _, words in self._said), default="")

    def refuses(self, pointed: str) -> bool:
        """A trainer's server, by a no for this very token or session, or any no since `pointed`."""
        last = ((subject, words[-1]) for subject, words in self._said)
        noes = (it != EVERYONE or word.time > pointed for it, word in last if not word.granted)
        return not self.stands and any(noes)

    def unbroken_since(self, time: str) -> str:
        """When the spell of consent that holds `time` began, or else `time` itself."""
        changes = sorted(
            word.time for _, words in self._said for word in words if word.time <= time
        )
        return min(takewhile(self._at, reversed(changes)), default=time)

    def bar(self, time: str) -> Bar | None:
        if not (self.stands if time > self._settled else self._at(time)):
            return "no_consent"
        return None if self.stands else "withdrawn"

    def _at(self, time: str) -> bool:
        """The narrowest word counts, except that an `off` also ends each earlier `on` below it."""
        granted, last_off = False, ""
        for _, words in self._said:
            if count := bisect_right(words, (time, True)):
                word = words[count - 1]
                if not word.granted or word.time > last_off:
                    granted = word.granted
                if not word.granted:
                    last_off = max(last_off, word.time)
        return granted
