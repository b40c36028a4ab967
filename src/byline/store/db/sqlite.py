"""The store as one file."""

import secrets
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, create_engine
from sqlalchemy.exc import DBAPIError

from byline.core.config.home import guards_file_of
from byline.core.system.files import locked
from byline.store.db.backend import (
    BUSY_SECONDS,
    StoreBusy,
    StoreDamaged,
    StoreError,
    StoreFull,
    StoreReplaced,
    explain_os_error,
)
from byline.store.db.stamps import stamp_in
from byline.store.db.store_file import StoreFile


class Sqlite:
    """The back end for a SQLite file."""

    is_remote = False
    error: type[Exception] = sqlite3.Error
    begin_read = "BEGIN"
    # Taking the lock first makes a second writer wait, where upgrading to it would fail.
    begin_write = "BEGIN IMMEDIATE"
    identity_query: str | None = None

    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self.guards_file = guards_file_of(path)
        self._file = StoreFile(path)
        url = URL.create("sqlite", database=str(path))
        self.engine = create_engine(url, creator=self.connect, max_overflow=-1)

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(self._file.opened())
            except OSError as error:
                raise explain_os_error(error) from None
            stack.callback(self._close)
            yield

    def prepare(self) -> None:
        """Gives the file its first stamp. Without room for that, it can still be read."""
        self.check()
        if self._file.stamp.store:
            return
        with (
            suppress(sqlite3.Error, StoreError),
            self.migrating(),
            closing(self.connect()) as connection,
        ):
            if not stamp_in(connection).store:
                connection.execute(f"PRAGMA application_id = {secrets.randbelow(2**31 - 1) + 1}")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def check(self) -> None:
        self._file.check()

    def began_write(self, connection: sqlite3.Connection) -> None:
        self._file.check()
        current = stamp_in(connection)
        self._file.check_contents(current)
        if current.store and current == self._file.stamp:
            connection.execute(f"PRAGMA user_version = {current.checkpoints + 1}")

    def statement(self, written: str) -> str:
        return written

    def begin_write_under(self, locks: Collection[str]) -> str:
        return self.begin_write

    def wait_for_receipts(self) -> None:
        pass  # None ran beside the commit.

    def in_transaction(self, connection: sqlite3.Connection) -> bool:
        return connection.in_transaction

    def is_lost(self, connection: sqlite3.Connection) -> bool:
        return False

    def cursor(self, connection: sqlite3.Connection) -> sqlite3.Cursor:
        return connection.cursor()

    binary_cursor = cursor

    def explain(self, cause: BaseException | None) -> StoreError:
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        try:
            self._file.check()
        except StoreReplaced as replaced:  # Reading such a file gives errors that would mislead.
            return replaced
        is_missing = str(cause).startswith("no such table")
        if is_missing or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self.damaged(str(cause))
        kind = StoreError
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            kind = StoreFull
            advice = (
                "The disk is probably full. What was saved is intact: free some space to go on."
            )
        elif code == sqlite3.SQLITE_BUSY:
            kind, advice = StoreBusy, "Another program is holding it."
        else:
            advice = "Check the file and its folder."
        return kind(f"Cannot use the store {self.name}: {cause}. {advice}")

    def damaged(self, cause: str) -> StoreDamaged:
        is_kept = self.guards_file is not None and self.guards_file.exists()
        fate = "are kept either way" if is_kept else "that only it holds would be lost"
        return StoreDamaged(
            f"Cannot use the store {self.name}: {cause}. Restore it from a backup, with `byline "
            "restore FILE`, or move it away to start afresh. Privacy marks, revocations and kill "
            f"switches {fate}."
        )

    @contextmanager
    def migrating(self) -> Iterator[None]:
        with locked(self._path.with_suffix(".lock")):
            self._set("journal_mode = WAL")  # This lasts, and cannot be set in a transaction.
            yield

    def flush(self) -> None:
        self._set("wal_checkpoint(TRUNCATE)")  # The log still holds the old pages.

    def _set(self, pragma: str) -> None:
        try:
            with closing(self.connect()) as connection:
                connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error as error:
            raise self.explain(error) from None

    def _close(self) -> None:
        with suppress(sqlite3.Error, DBAPIError, StoreError, OSError):
            if self._file.has_moved():
                # SQLite would leave the last writes in the log, and out of the file that moved.
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            else:  # Or closing would write this log into a file that was copied over ours.
                self._file.set_foreign_log_aside()
        self.engine.dispose()

    def connect(self) -> sqlite3.Connection:
        self._file.check()
        if not self._path.exists():
            self._path.touch(mode=0o600)
        connection = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # What has expired must really go.
        return connection
