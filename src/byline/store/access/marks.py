"""The paths that are private, each by its absolute name and by what survives a rename."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from sqlalchemy import delete, insert

from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import marks

Cause = Literal["setting", "user", "written", "git", "moved"]

# Every step runs it several times.
_LIST = "SELECT path, cause, time, inode, born, above FROM marks ORDER BY path"


class Mark(NamedTuple):
    """A path that is private, and why."""

    path: Path
    cause: Cause
    time: str
    inode: str | None
    born: str | None  # Where the file system says. An inode's number is soon used again.
    above: str  # The same two of each folder that it is in, from the nearest.


def list_marks(database: Database) -> list[Mark]:
    rows = database.query(Driver.run, _LIST)
    return [Mark(Path(os.fsdecode(bytes(path))), *rest) for path, *rest in rows]


def put_marks(database: Database, new: Iterable[Mark]) -> None:
    rows = {mark.path: mark._asdict() | {"path": os.fsencode(mark.path)} for mark in new}
    if rows:
        with database.write_guards() as connection:
            for row in rows.values():
                connection.execute(delete(marks).where(marks.c.path == row["path"]))
            connection.execute(insert(marks), list(rows.values()))


def remove_marks(database: Database, paths: Iterable[Path]) -> None:
    with database.write_guards() as connection:
        for path in paths:
            connection.execute(delete(marks).where(marks.c.path == os.fsencode(path)))
