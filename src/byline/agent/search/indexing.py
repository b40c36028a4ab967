"""Keeping the search index up to date, apart from any turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from byline.agent.context import ranking
from byline.agent.entries import AssistantMessage, UserMessage, decode
from byline.store import Database
from byline.store.db.driver import Driver
from byline.store.sessions import search_index
from byline.store.sessions.search_index import MESSAGE, SEGMENT_SIZE, Progress, Segment
from byline.store.sessions.transcripts import StoredEntry

FEWEST_ENTRIES = 200  # Fewer are quickly scanned, and not worth rewriting a segment for.
_MOST_CHARACTERS = 1_000_000  # In a batch, so that other writers and the event loop soon go on.
_ENTRIES_AT_ONCE = SEGMENT_SIZE // 4


class Passage(NamedTuple):
    """A text that can be found, and where it stands."""

    session: str
    position: int
    time: float
    text: str


def is_due(sessions: Iterable[Progress]) -> bool:
    return sum(it.length - it.indexed for it in sessions) >= FEWEST_ENTRIES


def index_batch(database: Database) -> bool:
    """Indexes some of what has been said. False if too little was waiting."""
    if not (read := database.query(_next_batch)):
        return False
    segment = segment_of([it for entries in read.values() for it in passages(entries)])
    with database.write("search index") as connection:
        search_index.add(Driver.within(database, connection), segment, read)
    return True


def passages(entries: Iterable[StoredEntry]) -> Iterator[Passage]:
    for it in entries:
        if text := said_in(it):
            yield Passage(
                it.session, it.position, datetime.fromisoformat(it.time).timestamp(), text
            )


def said_in(stored: StoredEntry) -> str:
    """What a user typed or a model answered: not attachments, nor tools' results."""
    try:
        entry = decode(stored.entry)
    except (ValueError, TypeError):  # One damaged entry must not keep the others from the index.
        return ""
    if isinstance(entry, UserMessage):
        return entry.words
    return entry.message.text if isinstance(entry, AssistantMessage) else ""


def segment_of(texts: list[Passage], starts: tuple[str, ...] = ("",)) -> Segment:
    """With those words that begin with one of `starts`."""
    places: dict[str, list[str]] = defaultdict(list)
    messages = []
    for number, passage in enumerate(texts):
        (words, pairs), place = ranking.tokens(passage.text), chr(number)
        messages.append(MESSAGE.pack(passage.time, passage.position, len(words)))
        for word in words + pairs:
            places[word].append(place)
    stems = ranking.stems_of([word for word in places if word.startswith(starts)])
    return Segment(
        [(session, len([*run])) for session, run in groupby(it.session for it in texts)],
        b"".join(messages),
        {word: (stem, "".join(places[word])) for word, stem in stems.items()},
    )


def _next_batch(driver: Driver) -> dict[Progress, list[StoredEntry]]:
    waiting = [it for it in search_index.progress(driver) if it.indexed < it.length]
    read: dict[Progress, list[StoredEntry]] = {}
    count = characters = 0
    for session in waiting if is_due(waiting) else ():
        part = session._replace(length=min(session.length, session.indexed + _ENTRIES_AT_ONCE))
        read[part] = search_index.spoken_in(driver, part)
        count += len(read[part])
        characters += sum(len(it.entry) for it in read[part])
        if count >= _ENTRIES_AT_ONCE or characters >= _MOST_CHARACTERS:
            break
    return read
