"""The store as one file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, create_engine

from byline.core.system.files import locked
from byline.store.db.backend import BUSY_SECONDS, StoreBusy, StoreError


class Sqlite:
    """The back end for a SQLite file."""

    is_remote = False
    error: type[Exception] = sqlite3.Error
    begin_read = "BEGIN"
    # Taking the lock first makes a second writer wait, where upgrading to it would fail.
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, creator=self._connect, max_overflow=-1)

    def statement(self, written: str) -> str:
        return written

    def in_transaction(self, connection: sqlite3.Connection) -> bool:
        return connection.in_transaction

    def is_lost(self, connection: sqlite3.Connection) -> bool:
        return False

    def cursor(self, connection: sqlite3.Connection) -> sqlite3.Cursor:
        return connection.cursor()

    def explain(self, cause: BaseException | None) -> StoreError:
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = (
                "The disk is probably full. What was saved is intact: free some space to go on."
            )
        elif code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            advice = "Restore it from a backup, or move it away to start afresh."
        elif code == sqlite3.SQLITE_BUSY:
            advice = "Another program is holding it."
        else:
            advice = "Check the file and its folder."
        kind = StoreBusy if code == sqlite3.SQLITE_BUSY else StoreError
        return kind(f"Cannot use the store {self.name}: {cause}. {advice}")

    @contextmanager
    def migrating(self) -> Iterator[None]:
        with locked(self._path.with_suffix(".lock")):
            self._set("journal_mode = WAL")  # This lasts, and cannot be set in a transaction.
            yield

    def flush(self) -> None:
        self._set("wal_checkpoint(TRUNCATE)")  # The log still holds the old pages.

    def _set(self, pragma: str) -> None:
        try:
            with closing(self._connect()) as connection:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error as error:
            raise self.explain(error) from None

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.touch(mode=0o600)
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # What has expired must really go.
        return connection
