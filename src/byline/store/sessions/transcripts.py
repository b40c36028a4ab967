"""Sessions' append-only transcripts. What an entry means is the agent's business."""

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from byline.core.conversation import timestamp
from byline.core.errors import Conflict
from byline.core.system.liveness import Liveness, process_id
from byline.store.db.backend import StoreError
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import of_session
from byline.store.db.tables import inbox, sessions, transcript
from byline.store.sessions.blobs import add_blobs

Also = Callable[[Connection], object]  # More to do in the same transaction.


class InboxChanged(Exception):
    """An entry was withdrawn between being read and being appended, so nothing was appended."""


class Row(NamedTuple):
    """An entry as it is written: its JSON, the receipt that it tells of, and its files."""

    entry: str
    receipt: str | None = None
    blobs: Mapping[str, bytes] = {}


class StoredEntry(NamedTuple):
    """An entry's JSON, with where and when it was written."""

    session: str
    position: int
    time: str
    entry: str


_STORED = select(*transcript.c["session", "position", "time", "entry"])
# Every step runs these, and SQLAlchemy would cost several times what they do.
_ADD = "INSERT INTO transcript (session, position, time, entry, receipt) VALUES (?, ?, ?, ?, ?)"
_GROW = "UPDATE sessions SET length = ?, updated = ? WHERE id = ?"
_LENGTH = "SELECT length FROM sessions WHERE id = ? AND holder = ?"
_POSTED = "SELECT id, entry FROM inbox WHERE session = ? ORDER BY id"
_OF_TYPE = """
SELECT entry FROM transcript WHERE session = ? AND position >= ? AND entry LIKE ? ORDER BY position
"""


def read_transcript(
    database: Database, session: str, start: int = 0, end: int | None = None
) -> list[StoredEntry]:
    query = _STORED.where(transcript.c.session == session, transcript.c.position >= start)
    if end is not None:
        query = query.where(transcript.c.position < end)
    with database.read() as connection:
        return [
            StoredEntry(*row) for row in connection.execute(query.order_by(transcript.c.position))
        ]


def timed_entries(driver: Driver, session: str) -> list[tuple[str, str]]:
    """As `read_transcript`, for those who read thousands."""
    return driver.run(
        "SELECT time, entry FROM transcript WHERE session = ? ORDER BY position", session
    )


def time_of(database: Database, session: str, position: int) -> str | None:
    with database.read() as connection:
        query = select(transcript.c.time).filter_by(session=session, position=position)
        found: str | None = connection.scalar(query)
    return found


def entries_holding(
    database: Database, starts: Mapping[str, int], texts: Collection[str]
) -> tuple[dict[str, int], list[StoredEntry]]:
    """The sessions' lengths, and their entries from `starts` on that hold any of `texts`.

    The oldest comes first.
    """
    holds = or_(*(transcript.c.entry.contains(it, autoescape=True) for it in texts))
    query = _STORED.filter_by(session=bindparam("session")).where(
        transcript.c.position >= bindparam("start"), holds
    )
    found: list[StoredEntry] = []
    with database.read() as connection:
        rows = connection.execute(
            select(*sessions.c["id", "length"]).where(sessions.c.id.in_(starts))
        )
        lengths = {row.id: row.length for row in rows}
        for session in (it for it, length in lengths.items() if length > starts[it]):
            new = connection.execute(query, {"session": session, "start": starts[session]})
            found += (StoredEntry(*row) for row in new)
    return lengths, sorted(found, key=lambda it: (it.time, it.position))


def entries_of_type(
    driver: Driver, session: str, tag: str, start: int = 0
) -> tuple[int, list[str]]:
    """The transcript's length, and its entries with the tag from `start` on."""
    length = driver.run("SELECT length FROM sessions WHERE id = ?", session)
    found = driver.run(_OF_TYPE, session, start, f'{{"type":"{tag}"%')
    return length[0][0] if length else 0, [entry for (entry,) in found]


def add_entries(connection: Connection, session: str, position: int, rows: Sequence[Row]) -> None:
    """For a session that nobody holds, such as a new one."""
    now = timestamp()
    connection.execute(
        insert(transcript),
        [
            {"session": session, "position": n, "time": now, "entry": entry, "receipt": receipt}
            for n, (entry, receipt, _) in enumerate(rows, position)
        ],
    )
    for row in rows:
        add_blobs(connection, session, row.blobs)
    grown = update(sessions).filter_by(id=session).values(length=position + len(rows), updated=now)
    connection.execute(grown)


def post(database: Database, session: str, *entries: str, also: Also | None = None) -> None:
    """Leaves entries for whoever holds the session to append, when the moment is right."""
    with database.write(of_session(session)) as connection:
        connection.execute(insert(inbox), [{"session": session, "entry": it} for it in entries])
        if also:
            also(connection)


def posted(database: Database, session: str) -> tuple[list[str], Also]:
    """The entries that are waiting, and what takes them out of the inbox."""
    found = posted_by_id(database, session)

    def take(connection: Connection) -> None:
        if not all(_take(connection, session, *row) for row in found.items()):
            raise InboxChanged

    return [*found.values()], take


def posted_by_id(database: Database, session: str) -> dict[int, str]:
    return dict(database.query(Driver.run, _POSTED, session))


def take_back(database: Database, session: str, number: int, entry: str) -> bool:
    """False if the entry has left the inbox already."""
    with database.write(of_session(session)) as connection:
        return _take(connection, session, number, entry)


def _take(connection: Connection, session: str, number: int, entry: str) -> bool:
    # SQLite gives a deleted row's id to the next, so the id alone could name another entry.
    row = delete(inbox).filter_by(id=number, session=session, entry=entry)
    return bool(connection.execute(row).rowcount)


class Lease:
    """The sole right to append to a session. It lasts until released, or until its holder dies."""

    def __init__(self, database: Database, liveness: Liveness, session: str) -> None:
        self.session = session
        self.database = database
        row = sessions.c.id == session
        self._holder = liveness.name
        with database.write(of_session(session)) as connection:
            found = connection.execute(select(*sessions.c["holder", "length"]).where(row)).first()
            holder = found.holder if found else None
            self.length_when_taken: int | None = found.length if found else None
            if holder and liveness.is_alive(holder):
                raise Conflict(f"Session {session} is in use by process {process_id(holder)}.")
            connection.execute(update(sessions).where(row).values(holder=liveness.name))

    def append(self, position: int, rows: Sequence[Row], also: Also | None = None) -> None:
        """Add all of `rows` at `position`, or none if the transcript does not end there."""
        database, lock = self.database, of_session(self.session)
        if not also and not any(row.blobs for row in rows):  # As in most steps.
            with Driver(database) as driver, driver.transaction(lock):
                self._add(driver, position, rows)
            return
        with database.write(lock) as connection:
            self._add(Driver.within(database, connection), position, rows)
            for row in rows:
                add_blobs(connection, self.session, row.blobs)
            if also:
                also(connection)

    def _add(self, driver: Driver, position: int, rows: Sequence[Row]) -> None:
        if [length for (length,) in driver.run(_LENGTH, self.session, self._holder)] != [position]:
            raise StoreError(f"Another process has taken over session {self.session}.")
        if rows:
            now = timestamp()
            for place, row in enumerate(rows, position):
                driver.run(_ADD, self.session, place, now, row.entry, row.receipt)
            driver.run(_GROW, position + len(rows), now, self.session)

    def release(self) -> None:
        try:
            self._let_go()
        except StoreError:
            if self.database.kind.is_remote:  # Or an outage would lock the session while we live.
                threading.Thread(target=self._let_go_later, daemon=True).start()
            raise

    def _let_go_later(self) -> None:
        while True:
            time.sleep(1)
            with suppress(StoreError):
                return self._let_go()

    def _let_go(self) -> None:
        with self.database.write(of_session(self.session)) as connection:
            held = update(sessions).filter_by(id=self.session, holder=self._holder)
            connection.execute(held.values(holder=None))
