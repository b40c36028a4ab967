"""The index of transcripts that `byline seen` reads. `agent.exposure` says what goes in it."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, delete, select

from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import indexed_sessions, indexed_sources, indexed_texts, sessions

Level = Literal["shown", "retold", "possible"]  # The surest first.
Kind = Literal["file", "folder", "upload", "site", "app", "call", "mail", "calendar"]
Form = Literal["text", "image", "prompt"]  # Not every request has the last two.

_COLUMNS = "session, kind, path, identity, barred, level, how, form, first_at, last_at"
_ADD_SOURCE = f"""
INSERT INTO indexed_sources (key, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (session, key) DO UPDATE SET last_at = excluded.last_at"""
_SOURCES = f"SELECT {_COLUMNS} FROM indexed_sources WHERE"


class SourceRow(NamedTuple):
    """A file, an untraced folder, an upload, a site or an app that a session's entries drew on."""

    session: str
    kind: Kind
    path: str  # Or the name of what has none.
    identity: str | None
    barred: str | None  # For a folder, the paths in it that were out of reach, as JSON.
    level: Level
    how: str
    form: Form
    first: int
    last: int


class TextRow(NamedTuple):
    """Where one entry's digests end, among those of a run of entries."""

    end: int
    position: int
    how: str
    form: Form


class Quotation(NamedTuple):
    """An entry that holds a model's words from another session."""

    position: int
    how: str
    form: Form
    session: str
    end: int  # How much of that session the model had seen.


class SessionOutline(NamedTuple):
    """The positions of a session's prompts, and of its summaries with what each kept."""

    prompts: list[int]
    summaries: list[tuple[int, int]]
    voice_notes: Sequence[tuple[str, int]] = ()  # A transcription's receipt, and its message.


class Addition(NamedTuple):
    """What the entries of a session from `start` to `length` add to the index."""

    session: str
    start: int
    length: int
    outline: SessionOutline
    quotations: list[Quotation]  # These two are of the whole session.
    sources: dict[str, SourceRow]
    texts: list[TextRow]
    digests: bytes


def backlog(database: Database, among: Collection[str] = ()) -> dict[str, int]:
    """The sessions that have grown, each with how much of it is indexed."""
    done = indexed_sessions.c.length
    query = select(sessions.c.id, done).outerjoin(
        indexed_sessions, indexed_sessions.c.session == sessions.c.id
    )
    if among:
        query = query.where(sessions.c.id.in_(among))
    with database.read() as connection:
        rows = connection.execute(query.where(done.is_(None) | (done < sessions.c.length)))
        return {session: length or 0 for session, length in rows}


def add(driver: Driver, additions: Collection[Addition]) -> None:
    """Passes over a session that has been indexed or deleted meanwhile."""
    for new in additions:
        done = driver.run("SELECT length FROM indexed_sessions WHERE session = ?", new.session)
        exists = driver.run("SELECT 1 FROM sessions WHERE id = ?", new.session)
        if not exists or (done[0][0] if done else 0) != new.start:
            continue
        facts = json.dumps(new.outline), json.dumps(new.quotations) if new.quotations else None
        driver.run("DELETE FROM indexed_sessions WHERE session = ?", new.session)
        driver.run(
            "INSERT INTO indexed_sessions VALUES (?, ?, ?, ?)", new.session, new.length, *facts
        )
        driver.run_each(_ADD_SOURCE, [(key, *row) for key, row in new.sources.items()])
        if new.digests:
            row = new.session, new.start, json.dumps(new.texts), new.digests
            driver.run("INSERT INTO indexed_texts VALUES (?, ?, ?, ?)", *row)


def forget(connection: Connection, among: Collection[str]) -> None:
    for table in (indexed_sessions, indexed_sources, indexed_texts):
        connection.execute(delete(table).where(table.c.session.in_(among)))


def sources_at(driver: Driver, path: str, above: Collection[str]) -> list[SourceRow]:
    """Those that are `path` or in it, and those of the folders `above` it."""
    inside = f"{path.rstrip('/')}/", f"{path.rstrip('/')}0"  # The character after the slash.
    rows = driver.run(f"{_SOURCES} path > ? AND path < ?", *inside)
    rows += driver.run_in(f"{_SOURCES} path IN", {path, *above})
    return [SourceRow(*row) for row in rows]


def sources_known_as(driver: Driver, identities: Collection[str]) -> list[SourceRow]:
    return [SourceRow(*row) for row in driver.run_in(f"{_SOURCES} identity IN", identities)]


def sources_of(driver: Driver, session: str) -> list[SourceRow]:
    return [SourceRow(*row) for row in driver.run(f"{_SOURCES} session = ?", session)]


def texts(driver: Driver) -> Iterator[tuple[str, str, bytes]]:
    """Each run of entries: its session, its `TextRow`s as JSON, and its digests."""
    return driver.stream("SELECT session, entries, digests FROM indexed_texts")


def outlines(driver: Driver, among: Collection[str]) -> dict[str, SessionOutline]:
    rows = driver.run_in("SELECT session, outline FROM indexed_sessions WHERE session IN", among)
    return {session: SessionOutline(*json.loads(outline)) for session, outline in rows}


def quotations(driver: Driver) -> dict[str, list[Quotation]]:
    query = "SELECT session, quotations FROM indexed_sessions WHERE quotations IS NOT NULL"
    return {session: [Quotation(*it) for it in json.loads(of)] for session, of in driver.run(query)}
