"""A connection for the statements that run on every call, which go straight to the driver.

Through SQLAlchemy, they would cost several times what the rest of a call does. They are written
once, in the SQL that both kinds of database share.
"""

from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Protocol, Self

from sqlalchemy import Connection, PoolProxiedConnection
from sqlalchemy.exc import DBAPIError

from byline.store.db.backend import DatabaseBackend, StoreError

_BATCH = 500  # Values in one statement.


class HasBackend(Protocol):
    kind: DatabaseBackend


class Driver:
    """A raw connection, for one thread at a time."""

    shard = 0  # Of the totals that it adds to. Transactions that run side by side have their own.
    # What one transaction or batch has read already. Only kept where a read is a round trip.
    memo: dict[Any, Any] | None = None

    def __init__(self, database: HasBackend) -> None:
        self.kind = database.kind
        self._borrowed: PoolProxiedConnection | None = None
        self._connection: Any = None

    @classmethod
    def within(cls, database: HasBackend, connection: Connection) -> Self:
        """For statements in a transaction that SQLAlchemy has begun, and will end."""
        driver = cls(database)
        driver._connection = connection.connection.driver_connection
        return driver

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._borrowed:
            self._borrowed.close()
        self._borrowed = self._connection = None

    def run(self, statement: str, *values: object) -> list[Any]:
        kind, connection = self.kind, self._connection or self._borrow()
        may_repeat = kind.is_remote and not kind.in_transaction(connection)
        try:
            cursor = connection.execute(kind.statement(statement), values)
            return cursor.fetchall() if cursor.description else []
        except kind.error as error:
            problem = self._explain(error)
        # The connection may be from before the server was restarted. A new one has been tried.
        if may_repeat and self._connection is None and statement.lstrip()[:5] in ("SELEC", "BEGIN"):
            with self._explained():
                cursor = self._borrow().execute(kind.statement(statement), values)
                return cursor.fetchall() if cursor.description else []
        raise problem

    def run_in(self, statement: str, among: Collection[str | int], *values: object) -> list[Any]:
        """For a statement that ends in IN, which `among` completes."""
        rows, left = [], list(among)
        while batch := left[-_BATCH:]:
            rows += self.run(f"{statement} ({','.join('?' * len(batch))})", *values, *batch)
            del left[-_BATCH:]
        return rows

    def run_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            cursor = (self._connection or self._borrow()).cursor()
            cursor.executemany(self.kind.statement(statement), rows)
        except self.kind.error as error:
            raise self._explain(error) from None

    def run_binary(self, statement: str, *values: object) -> list[Any]:
        """Within a transaction: a query whose rows hold many bytes."""
        with self._explained():
            cursor = self.kind.binary_cursor(self._connection)
            return [*cursor.execute(self.kind.statement(statement), values).fetchall()]

    def stream(self, statement: str, *values: object) -> Generator[Any]:
        """Within a `snapshot`: rows as they are wanted, for more than memory should hold."""
        with self._explained(), closing(self.kind.cursor(self._connection)) as cursor:
            yield from cursor.execute(self.kind.statement(statement), values)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """One view for all that is read meanwhile. It does not hold up writers."""
        self.kind.check()
        self.run(self.kind.begin_read)
        try:
            yield
        finally:
            self.roll_back()

    @contextmanager
    def transaction(self, *locks: str) -> Iterator[None]:
        """See `Database.write`."""
        try:
            self.run(self.kind.begin_write_under(locks) if locks else self.kind.begin_write)
            self.began_write()
            yield
            self.run("COMMIT")
        finally:
            self.roll_back()

    def began_write(self) -> None:
        """Raises if the store has been deleted or replaced, so that no write is silently lost."""
        try:
            self.kind.began_write(self._connection)
        except self.kind.error as error:
            raise self._explain(error) from None

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self.kind.in_transaction(self._connection)

    def commit(self) -> None:
        """As a statement, it would give up the interpreter's lock five times instead of once."""
        try:
            self._connection.commit()
        except self.kind.error as error:
            raise self._explain(error) from None

    def roll_back(self) -> None:
        if self.in_transaction:
            self.run("ROLLBACK")

    def _borrow(self) -> Any:
        try:
            self._borrowed = self.kind.engine.raw_connection()
        except (DBAPIError, self.kind.error) as error:
            raise self.kind.explain(getattr(error, "orig", error)) from None
        self._connection = self._borrowed.driver_connection
        return self._connection

    def _explain(self, error: Exception) -> StoreError:
        if self._borrowed and self.kind.is_lost(self._connection):
            self._borrowed.invalidate()
            self._borrowed = self._connection = None
        return self.kind.explain(error)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self.kind.error as error:
            raise self._explain(error) from None
