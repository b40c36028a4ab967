"""Caching the reads that every call makes of tables that seldom change, on SQLite.

Triggers put a new random number in `lookup_version` whenever anyone changes one of those tables.
So one read of that number shows whether all the cached answers still hold.
"""

import asyncio
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from byline.store.db.driver import Driver, HasBackend

TABLES = ("tokens", "switches", "cooldowns", "consents", "pointers", "private_texts")
_TRIGGERS = {
    f"lookup_{table}_{change}": f"AFTER {change} ON {table}"
    for table in TABLES
    for change in ("insert", "update", "delete")
}
_MOST_ANSWERS = 4096
_MOST_ROWS = 64


def schema() -> Iterator[str]:
    """The statements that add whichever of the table and its triggers are missing."""
    yield "CREATE TABLE IF NOT EXISTS lookup_version (number INTEGER NOT NULL)"
    for name, when in _TRIGGERS.items():
        yield f"""CREATE TRIGGER IF NOT EXISTS {name} {when} BEGIN
        DELETE FROM lookup_version; INSERT INTO lookup_version VALUES (random()); END"""


class CachingDriver(Driver):
    """For an event loop's reads. A change is seen by every request that comes after it."""

    def __init__(self, database: HasBackend) -> None:
        super().__init__(database)
        self._answers: dict[tuple[str, tuple[object, ...]], list[Any]] = {}
        self._version: list[Any] | None = None
        self._is_checked = False
        self._has_triggers = _TRIGGERS.keys() <= {
            name for (name,) in super().run("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        }

    def run(self, statement: str, *values: object) -> list[Any]:
        if not (self._has_triggers and _is_lookup(statement)):
            return super().run(statement, *values)
        if not self._is_checked:
            self._check()
        if (rows := self._answers.get((statement, values))) is None:
            rows = super().run(statement, *values)
            if len(self._answers) >= _MOST_ANSWERS:
                self._answers.clear()
            if _is_small(rows):
                self._answers[statement, values] = rows
        return rows.copy()

    def _check(self) -> None:
        if (version := super().run("SELECT number FROM lookup_version")) != self._version:
            self._version = version
            self._answers.clear()
        # Callbacks run in order, so whatever the loop learns of from now on runs after this one.
        asyncio.get_running_loop().call_soon(setattr, self, "_is_checked", False)
        self._is_checked = True


def _is_small(rows: list[Any]) -> bool:
    return len(rows) <= _MOST_ROWS and not any(type(it) is bytes for row in rows for it in row)


@lru_cache(256)
def _is_lookup(statement: str) -> bool:
    """Whether it is a plain SELECT from one of the tables, with no join and no subquery."""
    found = re.fullmatch(r"SELECT [\w, ()]+ FROM (\w+)( WHERE .*)?", statement)
    return bool(found and found[1] in TABLES and statement.count("SELECT") == 1)
