"""Telling one SQLite store from another, and from an older copy of itself.

The file's header holds a random id (`application_id`) and a count (`user_version`). The first write
after each checkpoint raises the count, so the count in the file itself never falls, and the
write-ahead log begins with the stamp that it is going to put there.
"""

import sqlite3
import struct
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

# From SQLite's file format: a log's header, and its first frame as far as the page's id.
_LOG_START = struct.Struct(">16x 8s 8x I 4x 8s 8x 60x i 4x i")


class Stamp(NamedTuple):
    """Which store a file is, and how far it has come."""

    store: int
    checkpoints: int


UNSTAMPED = Stamp(0, 0)


def follows(later: Stamp, earlier: Stamp) -> bool:
    """Whether writing to a file that had `earlier` could have led to `later`."""
    if earlier == UNSTAMPED:
        return True
    return later.store == earlier.store and later.checkpoints >= earlier.checkpoints


def is_foreign(log: Stamp, file: Stamp) -> bool:
    """Whether a log was written for some other file. SQLite would apply it, and ruin this one."""
    if log.checkpoints == 0:  # The first stamp may not have reached the file yet.
        return False
    return log.store != file.store or log.checkpoints > file.checkpoints + 1


def stamp_in(connection: sqlite3.Connection) -> Stamp:
    (store,) = connection.execute("PRAGMA application_id").fetchone()
    (checkpoints,) = connection.execute("PRAGMA user_version").fetchone()
    return Stamp(store, checkpoints)


def stamp_of_file(path: Path) -> Stamp | None:
    """Without regard to the log. None if the file cannot be read as a database."""
    if not path.exists():
        return UNSTAMPED
    # Through SQLite, since closing a descriptor of our own would free this process's locks.
    address = f"{path.absolute().as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            # Or a checkpoint that has written the header, and not yet the rest, is an error.
            connection.execute("PRAGMA writable_schema = ON")
            return stamp_in(connection)
    except sqlite3.Error:
        return None


def stamp_of_log(path: Path) -> Stamp | None:
    """None if the log is missing or empty, or another program began it."""
    try:
        with path.open("rb") as log:
            start = log.read(_LOG_START.size)
    except FileNotFoundError:
        return None
    if len(start) < _LOG_START.size:
        return None
    salt, page, frame_salt, checkpoints, store = _LOG_START.unpack(start)
    return Stamp(store, checkpoints) if page == 1 and frame_salt == salt else None
