"""A connection to PostgreSQL that sends many statements in one round trip."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from byline.store.db.database import Database
from byline.store.db.driver import Driver

if TYPE_CHECKING:
    from byline.store.db.libpq import Pipeline

Statement = tuple[str, Sequence[object]]


class PipelinedDriver(Driver):
    """Holds back each statement that gives no rows, until one that does, or `flush`.

    So a statement's error may be raised by a later one, which in a transaction comes to the same.
    """

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self.memo = {}
        self._pipeline: Pipeline | None = None
        self._held: list[Statement] = []
        self._known: dict[str, tuple[str, list[Any]]] = {}

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def run(self, statement: str, *values: object) -> list[Any]:
        if statement in self._known:
            return self._known[statement][1]
        if _gives_rows(statement):
            return self.flush((statement, values))[0]
        self.run_each(statement, [values])
        return []

    def run_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._known = {query: it for query, it in self._known.items() if it[0] not in statement}
        self._held += ((statement, row) for row in rows)

    def remember(self, table: str, query: str, rows: list[Any]) -> None:
        """Answers `query` with `rows`, until this transaction ends or writes to `table`."""
        self._known[query] = table, rows

    def flush(self, *more: Statement) -> list[list[Any]]:
        """Sends what was held back, and then `more`, whose rows it returns."""
        held, self._held = self._held, []
        if self._connection is None or self._pipeline is None:
            from byline.store.db.libpq import Pipeline  # It needs psycopg.

            self._pipeline = Pipeline(self._borrow())
        with self._explained():
            return self._pipeline.run([*held, *more])[len(held) :]

    def roll_back(self) -> None:
        self._held, self._known, self.memo = [], {}, {}
        if self._connection and self.kind.in_transaction(self._connection):
            self.flush(("ROLLBACK", ()))


@lru_cache(maxsize=1024)
def _gives_rows(statement: str) -> bool:
    # An exclusive lock is sent at once, since it may guard more than rows, such as guards.json.
    if statement.startswith("SELECT pg_advisory_xact_lock_shared"):
        return False
    return statement.split()[0] not in ("INSERT", "UPDATE", "DELETE") or "RETURNING" in statement
