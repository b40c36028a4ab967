"""Opening the database, migrating it, and its transactions."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Concatenate, ParamSpec, Self, TypeVar

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from byline.core.errors import BylineError, lacks_extra
from byline.core.system.liveness import FileLiveness, Liveness
from byline.store.db import lookups
from byline.store.db.backend import DatabaseBackend, StoreError
from byline.store.db.driver import Driver
from byline.store.db.guard_file import changing_guards, reconcile
from byline.store.db.sqlite import Sqlite
from byline.store.db.tables import REVISION, metadata

P = ParamSpec("P")
T = TypeVar("T")

_VERSIONS = "CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"


class Database:
    """The store, opened. Its methods block, so an event loop uses `AsyncStore` instead."""

    def __init__(self, place: Path | str) -> None:
        """A file, or a PostgreSQL URL."""
        self.kind: DatabaseBackend = Sqlite(place) if isinstance(place, Path) else _server(place)
        self.loop_thread: int | None = None  # Of an event loop, which must not wait on it.
        self._opened = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.kind.opened())
            with self.read() as connection:
                found = self._revision(connection)
            if found != REVISION:
                self._migrate()
            self.kind.prepare()
            with Driver(self) as driver:
                reconcile(driver)
            self._opened = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent view, which does not hold up writers."""
        return self._transaction(self.kind.begin_read)

    @contextmanager
    def write(self, *locks: str) -> Iterator[Connection]:
        """On a server, it runs beside writers that name other locks, or else beside none.

        A proxy's receipts are written beside either sort. See `locks.lock` for keeping them out.
        """
        first = self.kind.begin_write_under(locks) if locks else self.kind.begin_write
        with self._transaction(first) as connection:
            Driver.within(self, connection).began_write()
            yield connection

    @contextmanager
    def write_guards(self) -> Iterator[Connection]:
        """As `write`, for what adds or lifts a guard. It keeps guards.json in step."""
        with self.write() as connection, changing_guards(Driver.within(self, connection)):
            yield connection

    def query(
        self, function: Callable[Concatenate[Driver, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Calls a reading function that is shared with the proxy, on one consistent view."""
        self._check_thread()
        with Driver(self) as driver, driver.snapshot():
            return function(driver, *args, **kwargs)

    def change(
        self, function: Callable[Concatenate[Driver, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Calls a writing function that is shared with the proxy. It may change guards."""
        self._check_thread()
        with Driver(self) as driver, driver.transaction(), changing_guards(driver):
            return function(driver, *args, **kwargs)

    def liveness(self, folder: Path, role: str = "") -> Liveness:
        """This process's, by which others who share the store can tell that it is alive."""
        if not self.kind.is_remote:
            return FileLiveness(folder, role)
        from byline.store.db.liveness import PostgresLiveness
        from byline.store.db.postgres import Postgres

        assert isinstance(self.kind, Postgres)
        return PostgresLiveness(self.kind, role)

    @contextmanager
    def _transaction(self, first: str) -> Iterator[Connection]:
        self._check_thread()
        self.kind.check()
        try:
            with self.kind.engine.begin() as connection:
                connection.exec_driver_sql(first)
                yield connection
        except DBAPIError as error:
            raise self.kind.explain(error.orig) from None

    def _check_thread(self) -> None:
        if threading.get_ident() == self.loop_thread:  # The tests make this an error.
            warnings.warn("The store was used on the event loop.", RuntimeWarning, stacklevel=5)

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if found and found > REVISION:
            raise StoreError(
                f"{self.kind.name} was written by a newer Byline (format {found}; this one reads "
                f"up to {REVISION}). It has not been touched. Upgrade Byline to open it."
            )
        return found

    def _migrate(self) -> None:
        with self.kind.migrating(), self.write() as connection:
            if (found := self._revision(connection)) == REVISION:
                return  # Another process got there first.
            if found is None:  # A new store is spared Alembic, which takes a second to import.
                metadata.create_all(connection, checkfirst=False)
                connection.exec_driver_sql(_VERSIONS)
                connection.exec_driver_sql(f"INSERT INTO alembic_version VALUES ('{REVISION}')")
            else:
                _upgrade(connection)
            if not self.kind.is_remote:  # Each time, since rebuilding a table drops its triggers.
                for statement in lookups.schema():
                    connection.exec_driver_sql(statement)


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "byline.store.db:migrations")
    command.upgrade(config, REVISION)


def _server(url: str) -> DatabaseBackend:
    if not find_spec("psycopg"):
        raise BylineError(lacks_extra("PostgreSQL", "postgres"))
    from byline.store.db.postgres import Postgres

    return Postgres(url)
