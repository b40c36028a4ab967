"""Copying one store into another, of either kind."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select

from byline.core.errors import UsageError
from byline.store.db.backend import StoreError
from byline.store.db.database import Database
from byline.store.db.tables import metadata

_ROWS_AT_ONCE = 200


def copy(source: Connection, target: Database, tell: Callable[[str, int], None]) -> None:
    """All of it or none, as `source` sees it. `tell` is given each table and its rows."""
    with target.write() as written:
        if any(_count(written, table) for table in metadata.sorted_tables):
            raise UsageError(f"{target.kind.name} holds a store already. Name an empty one.")
        for table in metadata.sorted_tables:
            rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in rows.mappings().partitions():
                written.execute(insert(table), [dict(row) for row in batch])
            if (count := _count(written, table)) != _count(source, table):
                raise StoreError(f"The copy of {table.name} is not whole, so none was kept.")
            if target.kind.is_remote and (numbered := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, numbered.name)
                written.execute(select(func.setval(sequence, func.max(numbered))))
            tell(table.name, count)


def copy_to_file(source: Database, path: Path, tell: Callable[[str, int], None]) -> None:
    """As it is at one moment, to a new SQLite file."""
    with Database(path) as target:
        with source.read() as snapshot:
            copy(snapshot, target, tell)
        target.kind.flush()


def _count(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0
