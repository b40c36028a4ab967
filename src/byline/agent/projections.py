"""Facts about a whole transcript, at the cost of only its new entries. No I/O.

A projection is derived from the entries alone, so it is no state: a plain list gives the same
answer, by being read from its start.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar, cast

from byline.agent.entries import Entry


class Projection(Protocol):
    """Something that is worked out by reading each entry once, in order."""

    def add(self, position: int, entry: Entry) -> None: ...


P = TypeVar("P", bound=Projection)


class Transcript(list[Entry]):
    """Entries that are only ever appended to, with the projections that have been made of them."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(entries)
        self._made: dict[type, tuple[Projection, int]] = {}  # With how many each has read.
        self._lock = threading.Lock()  # The store's threads read transcripts too.

    def project(self, kind: type[P]) -> P:
        with self._lock:
            # One that raises halfway is not put back.
            made, start = self._made.pop(kind) if kind in self._made else (kind(), 0)
            new = self[start:]
            for position, entry in enumerate(new, start):
                made.add(position, entry)
            self._made[kind] = made, start + len(new)
        return cast(P, made)


def project(kind: type[P], entries: Sequence[Entry]) -> P:
    """The result may be shared, and may grow with the transcript: read it at once."""
    return (entries if isinstance(entries, Transcript) else Transcript(entries)).project(kind)
