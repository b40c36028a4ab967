"""A search reads the index, and scans what is not in it yet."""

import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from byline.agent.context import ranking
from byline.agent.search import indexing
from byline.agent.search.indexing import Passage
from byline.store import Database
from byline.store.db.backend import StoreError
from byline.store.db.driver import Driver
from byline.store.sessions import search_index
from byline.store.sessions.search_index import Progress
from byline.store.sessions.transcripts import StoredEntry

K = TypeVar("K")

_MOST_SCANNED = 20_000
_INDEXING_SECONDS = 1
_NOTES = "notes"  # In place of a session's id, which is hexadecimal.


def find(
    database: Database,
    query: str,
    most: int,
    *,
    private: bool,
    notes: Sequence[tuple[K, str]] = (),
    ends: Mapping[str, int] = {},
) -> list[tuple[K | StoredEntry, str]]:
    """A snippet of each of the best messages and `notes`, the best first.

    Private sessions count only if `private`. Those in `ends` count only up to that position.
    """
    if not (starts := tuple(ranking.terms(query))):
        return []
    from byline.agent.search import scoring  # It needs numpy.

    def search(driver: Driver) -> tuple[list[tuple[K | StoredEntry, str]], bool]:
        everything = search_index.progress(driver)
        sessions = [it for it in everything if private or not it.private]
        limits = {it.session: ends.get(it.session, it.length) for it in sessions}
        scanned = [Passage(_NOTES, n, math.inf, text) for n, (_, text) in enumerate(notes)]
        scanned = [it for it in scanned if _holds(it.text, starts)]
        scanned += islice(_unindexed(driver, sessions, starts), _MOST_SCANNED)
        segments = search_index.segments(driver, ranking.beginnings(query), starts)
        segments.append(indexing.segment_of(scanned, starts))
        best = scoring.best(query, segments, limits | {_NOTES: sys.maxsize}, most)
        entries = search_index.entries_at(driver, [it for it in best if it[0] != _NOTES])
        hits: list[tuple[K | StoredEntry, str]] = []
        for session, position in best:
            if session == _NOTES:
                hits.append(notes[position])
            else:
                stored = entries[session, position]
                hits.append((stored, indexing.said_in(stored)))
        return hits, indexing.is_due(everything)

    hits, is_due = database.query(search)
    if is_due:
        _index_some(database)
    return [(key, ranking.snippet(text, starts)) for key, text in hits]


def _unindexed(
    driver: Driver, sessions: list[Progress], starts: tuple[str, ...]
) -> Iterator[Passage]:
    """Those that have some chance, the latest first."""
    for session in sessions:
        if session.indexed < session.length:
            entries = reversed(search_index.spoken_in(driver, session))
            yield from indexing.passages(it for it in entries if _holds(it.entry, starts))


def _holds(text: str, starts: tuple[str, ...]) -> bool:
    folded = ranking.fold(text)
    return any(start in folded for start in starts)


def _index_some(database: Database) -> None:
    """Without a daemon, nothing else would."""
    deadline = time.monotonic() + _INDEXING_SECONDS
    with suppress(StoreError):  # A full disk does not spoil the search.
        while indexing.index_batch(database) and time.monotonic() < deadline:
            pass
