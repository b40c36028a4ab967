"""Opening the database, migrating it, and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, create_engine, inspect
from sqlalchemy.exc import DBAPIError

from byline.errors import BylineError
from byline.store.tables import REVISION, metadata
from byline.system.files import locked

BUSY_SECONDS = 30
_VERSIONS = "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"


class StoreError(BylineError):
    pass


class StoreBusy(StoreError):
    pass


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(URL.create("sqlite", database=str(path)), creator=self.connect)

    def __enter__(self) -> Self:
        if self._revision() != REVISION:
            with locked(self.path.with_suffix(".lock")):
                self._migrate()
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.dispose()

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent view, which does not hold up writers."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        # Taking the lock first makes a second writer wait, where upgrading to it would fail.
        return self._transaction("BEGIN IMMEDIATE")

    def connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # What has expired must really go.
        return connection

    @contextmanager
    def _transaction(self, first: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(first)
                yield connection
        except DBAPIError as error:
            raise self.explain(error.orig) from None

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
        return kind(f"Cannot use the store {self.path}: {cause}. {advice}")

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        found = self._revision()
        if found == REVISION:  # Another process got there first.
            return
        if found is not None and found > REVISION:
            raise StoreError(
                f"{self.path} was written by a newer Byline (format {found}; this one reads up to "
                f"{REVISION}). It has not been touched. Upgrade Byline to open it."
            )
        with self._transaction("PRAGMA journal_mode = WAL"):
            pass  # This lasts, and cannot be set between a BEGIN and its COMMIT.
        with self.write() as connection:
            if found is None:  # A new store is spared Alembic, which takes a second to import.
                metadata.create_all(connection)
                connection.exec_driver_sql(_VERSIONS)
                connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISION}')")
                return
            from alembic import command
            from alembic.config import Config

            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "byline.store:migrations")
            command.upgrade(config, REVISION)
