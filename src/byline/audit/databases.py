"""Opening another program's SQLite file, so that nothing in its folder changes."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from byline.audit.notes import Notes
from byline.audit.sources import Source, Unreadable
from byline.llm.providers.wire import Json

MAGIC = b"SQLite format 3\0"


class Tables:
    """Read-only access to the tables of another program's SQLite file."""

    def __init__(self, name: str, connection: sqlite3.Connection, notes: Notes) -> None:
        self.name, self.notes = name, notes
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("BEGIN")  # One view, while the agent goes on writing.
        self.run = connection.execute
        listed = self.run(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
        ).fetchall()
        self.columns: dict[str, list[str]] = {
            table: [row[0] for row in self.run("SELECT name FROM pragma_table_info(?)", (table,))]
            for (table,) in listed
        }

    def has(self, table: str, *columns: str) -> bool:
        return set(columns) <= set(self.columns.get(table, ()))

    def rows(self, table: str) -> Iterator[Json]:
        """With any JSON in them parsed."""
        quoted = table.replace('"', '""')
        cursor = self.run(f'SELECT * FROM "{quoted}"')
        names = [column[0] for column in cursor.description]
        for row in cursor:
            yield dict(zip(names, map(parsed, row), strict=True))


def parsed(value: Any) -> Any:
    if isinstance(value, str | bytes) and value[:1] in ("{", "[", b"{", b"["):
        try:
            return msgspec.json.decode(value)
        except (ValueError, RecursionError):
            pass
    return value


@contextmanager
def opened(source: Source, notes: Notes) -> Iterator[Tables]:
    try:
        with closing(_on_disk(source.path) if source.path else _in_memory(source)) as connection:
            yield Tables(source.name, connection, notes)
    except sqlite3.Error as error:
        raise Unreadable(f"SQLite cannot read it, or all of it ({error})") from None


def _on_disk(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    if Path(f"{path}-shm").exists():  # It is in use.
        return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    if not Path(f"{path}-wal").exists():
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    # A copy with its write-ahead log. Without locks, SQLite indexes that in memory.
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro&vfs=unix-none", uri=True)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


def _in_memory(source: Source) -> sqlite3.Connection:
    data = bytearray(source.whole())
    data[18:20] = b"\1\1"  # A database in memory cannot be in write-ahead mode.
    connection = sqlite3.connect(":memory:")
    connection.deserialize(data)
    return connection
