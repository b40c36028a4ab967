"""The inverted index of what was said. `agent.search` says what goes in it, and ranks.

It is in plain tables, since neither database's own index finds what the other's does, and FTS5
keeps deleted words. Messages are grouped in segments, so that adding or deleting some rewrites
only their segments. A segment's words are spread over buckets, of which a search reads a few.
"""

import struct
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import msgspec
from msgspec import Struct

from byline.store.db.driver import Driver
from byline.store.sessions.transcripts import StoredEntry

SEGMENT_SIZE = 2048  # Messages.
MESSAGE = struct.Struct("<dII")  # Its time, its position in the transcript, and its length.
_BUCKETS = 256
_SPOKEN = '{"type":"asked"%', '{"type":"answered"%'

Place = tuple[str, int]  # A session, and a position in its transcript.
# Each word's stem and occurrences. An occurrence is one character, whose code point is the number
# of a message in the segment: that is compact, and quick to join and to filter.
Postings = dict[str, tuple[str, str]]
# A bucket holds its words in order, and then their postings, which are decoded only if wanted.
_buckets = msgspec.msgpack.Decoder(tuple[list[str], list[msgspec.Raw]])
_runs = msgspec.json.Decoder(list[tuple[str, int]])
_posting = msgspec.msgpack.Decoder(tuple[str, str])


class Segment(Struct):
    """Some messages, and their words."""

    runs: list[tuple[str, int]] = []  # A session, or "" once deleted, and how many are its.
    messages: bytes = b""  # A `MESSAGE` for each.
    postings: Postings = {}

    @property
    def size(self) -> int:
        return len(self.messages) // MESSAGE.size


class Progress(NamedTuple):
    """How much of a session's transcript is indexed."""

    session: str
    private: bool
    indexed: int
    length: int


def progress(driver: Driver) -> list[Progress]:
    """Of each session but rollouts, the most recently used first."""
    rows = driver.run(
        "SELECT id, private, coalesce(search_sessions.length, 0), sessions.length FROM sessions "
        "LEFT JOIN search_sessions ON session = id WHERE rollout IS NULL ORDER BY updated DESC"
    )
    return [*map(Progress._make, rows)]


def spoken_in(driver: Driver, part: Progress) -> list[StoredEntry]:
    """The entries of users and models that are not indexed."""
    rows = driver.run(
        "SELECT session, position, time, entry FROM transcript WHERE session = ? "
        "AND position >= ? AND position < ? AND (entry LIKE ? OR entry LIKE ?) ORDER BY position",
        *(part.session, part.indexed, part.length, *_SPOKEN),
    )
    return [*map(StoredEntry._make, rows)]


def entries_at(driver: Driver, places: Collection[Place]) -> dict[Place, StoredEntry]:
    """Of a few, in one round trip."""
    one = "SELECT session, position, time, entry FROM transcript WHERE session = ? AND position = ?"
    query = " UNION ALL ".join([one] * len(places))
    rows = driver.run(query, *chain(*places)) if places else []
    return {(it.session, it.position): it for it in map(StoredEntry._make, rows)}


def segments(driver: Driver, near: Collection[str], starts: Collection[str]) -> list[Segment]:
    """All of them, with the words that begin with one of `starts`, from the buckets of `near`."""
    found = _without_words(driver)
    buckets = {_bucket(it) for it in near}
    among = ",".join("?" * len(buckets))
    query = f"SELECT segment, words FROM search_words WHERE bucket IN ({among})"
    for number, words in driver.run_binary(query, *buckets):
        found[number].postings.update(_postings_in(words, starts))
    return [*found.values()]


def add(driver: Driver, new: Segment, read: dict[Progress, list[StoredEntry]]) -> None:
    """Adds nothing if what was `read` has been indexed, changed or deleted meanwhile."""
    indexed = {it.session: it.indexed for it in progress(driver)}
    for part, entries in read.items():
        if indexed.get(part.session) != part.indexed or spoken_in(driver, part) != entries:
            return
    driver.run_each(
        "INSERT INTO search_sessions VALUES (?, ?) "
        "ON CONFLICT (session) DO UPDATE SET length = excluded.length",
        [(it.session, it.length) for it in read],
    )
    if not new.size:
        return
    number, last = max(_without_words(driver).items(), default=(0, Segment()))
    if last.size + new.size > SEGMENT_SIZE:
        number, last = number + 1, Segment()
    _put(driver, number, _joined(_take(driver, number, last), new))


def forget(driver: Driver, among: Collection[str]) -> None:
    driver.run_in("DELETE FROM search_sessions WHERE session IN", among)
    for number, segment in _without_words(driver).items():
        if any(session in among for session, _ in segment.runs):
            left = _without(_take(driver, number, segment), among)
            if any(session for session, _ in left.runs):
                _put(driver, number, left)


def _joined(first: Segment, second: Segment) -> Segment:
    postings, renumbered = dict(first.postings), range(first.size, first.size + second.size)
    for word, (stem, places) in second.postings.items():
        _, earlier = postings.get(word, (stem, ""))
        postings[word] = stem, earlier + places.translate(renumbered)
    return Segment(first.runs + second.runs, first.messages + second.messages, postings)


def _without(segment: Segment, among: Collection[str]) -> Segment:
    """The other messages keep their numbers."""
    kept = [None if it in among else number for number, it in enumerate(_owners(segment.runs))]
    rows = zip(kept, MESSAGE.iter_unpack(segment.messages), strict=True)
    return Segment(
        [("" if session in among else session, count) for session, count in segment.runs],
        b"".join(bytes(MESSAGE.size) if it is None else MESSAGE.pack(*row) for it, row in rows),
        {
            word: (stem, left)
            for word, (stem, places) in segment.postings.items()
            if (left := places.translate(kept))
        },
    )


def _owners(runs: Iterable[tuple[str, int]]) -> Iterator[str]:
    return (session for session, count in runs for _ in range(count))


def _bucket(word: str) -> int:
    return zlib.crc32(word[:2].encode()) % _BUCKETS


def _postings_in(bucket: bytes, starts: Iterable[str]) -> Postings:
    words, postings = _buckets.decode(bucket)
    return {
        words[n]: _posting.decode(postings[n])
        for start in starts
        for n in range(bisect_left(words, start), bisect_left(words, f"{start}\U0010ffff"))
    }


def _without_words(driver: Driver) -> dict[int, Segment]:
    rows = driver.run_binary("SELECT id, runs, messages FROM search_segments")
    return {number: Segment(_runs.decode(runs), messages) for number, runs, messages in rows}


def _take(driver: Driver, number: int, segment: Segment) -> Segment:
    """Gives it its words, and deletes it. Rows that grew in place could leave copies behind."""
    for (words,) in driver.run("SELECT words FROM search_words WHERE segment = ?", number):
        segment.postings.update(_postings_in(words, [""]))
    driver.run("DELETE FROM search_words WHERE segment = ?", number)
    driver.run("DELETE FROM search_segments WHERE id = ?", number)
    return segment


def _put(driver: Driver, number: int, segment: Segment) -> None:
    runs = msgspec.json.encode(segment.runs).decode()
    driver.run("INSERT INTO search_segments VALUES (?, ?, ?)", number, runs, segment.messages)
    buckets: dict[int, list[str]] = defaultdict(list)
    for word in sorted(segment.postings):
        buckets[_bucket(word)].append(word)
    rows = [
        (bucket, number, msgspec.msgpack.encode((words, [segment.postings[it] for it in words])))
        for bucket, words in buckets.items()
    ]
    driver.run_each("INSERT INTO search_words VALUES (?, ?, ?)", rows)
