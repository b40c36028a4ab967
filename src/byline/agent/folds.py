"""Facts about a whole transcript, at the cost of only its new entries. No I/O.

A fold is derived from the entries alone, so it is no state: a plain list gives the same answer,
by being read from its start.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar, cast

from byline.agent.entries import Entry


class Fold(Protocol):
    """Something that is worked out by reading each entry once, in order."""

    def add(self, position: int, entry: Entry) -> None: ...


F = TypeVar("F", bound=Fold)


class Transcript(list[Entry]):
    """Entries that are only ever appended to, with the folds that have been made of them."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        super().__init__(entries)
        self._folds: dict[type, tuple[Fold, int]] = {}  # Each with how many entries it has read.
        self._lock = threading.Lock()  # The store's threads read transcripts too.

    def fold(self, kind: type[F]) -> F:
        with self._lock:
            # One that raises halfway is not put back.
            made, start = self._folds.pop(kind) if kind in self._folds else (kind(), 0)
            new = self[start:]
            for position, entry in enumerate(new, start):
                made.add(position, entry)
            self._folds[kind] = made, start + len(new)
        return cast(F, made)


def fold(kind: type[F], entries: Sequence[Entry]) -> F:
    """The result may be shared, and may grow with the transcript: read it at once."""
    return (entries if isinstance(entries, Transcript) else Transcript(entries)).fold(kind)
