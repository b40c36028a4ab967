"""Unpacking and checking a backup in a folder of its own, before anything is replaced."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import select, update

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.store.backup.archive import BadBackup, unpack
from byline.store.db import health
from byline.store.db.backend import StoreDamaged, StoreError, StoreFull
from byline.store.db.database import Database
from byline.store.db.tables import approvals, sessions

_SQLITE = b"SQLite format 3\0"


def is_store_alone(file: Path) -> bool:
    """As `byline store backup` writes it, or a copy of byline.db."""
    with file.open("rb") as opened:
        return opened.read(len(_SQLITE)) == _SQLITE


def stage(file: Path, staged: Home) -> None:
    try:
        if is_store_alone(file):
            _copy_store(file, staged.database)
        else:
            unpack(file, staged.root)
    except OSError as error:
        raise BylineError(
            f"Cannot unpack {file} in {staged.root.parent}: {error.strerror or error}. "
            "Nothing was restored."
        ) from None
    _check_is_a_store(file, staged.database)
    try:
        with Database(staged.database) as database:
            health.check_tables(database, with_indexes=True)
            _stop_turns(database)
    except StoreFull:
        raise
    except StoreDamaged:
        raise BadBackup(f"The store in {file} is corrupt.") from None
    except StoreError as error:
        problem = str(error).replace(f"{staged.root}{os.sep}", "its ")
        raise BadBackup(f"{file} cannot be restored: {problem}") from None


def _copy_store(file: Path, store: Path) -> None:
    for suffix in ("", "-wal"):  # A copy made after a crash has its last writes in the log.
        if (source := Path(f"{file}{suffix}")).exists():
            copy = Path(f"{store}{suffix}")
            copy.touch(mode=0o600)
            shutil.copyfile(source, copy)


def _check_is_a_store(file: Path, store: Path) -> None:
    """Opening any other database would give it Byline's tables, and call it an empty store."""
    query = "SELECT count(*) FROM sqlite_master WHERE name IN ('alembic_version', 'ledger')"
    if store.is_file():
        try:
            with closing(sqlite3.connect(store)) as connection:
                if connection.execute(query).fetchone() == (2,):
                    return
        except sqlite3.Error as error:
            raise BadBackup(f"The store in {file} is corrupt ({error}).") from None
    raise BadBackup(f"{file} holds no store of Byline's.")


def _stop_turns(database: Database) -> None:
    """Or the daemon would take them for crashed, and repeat what they did after the backup."""
    asking = select(approvals.c.root).where(approvals.c.decision.is_(None))
    under_way = sessions.c.active.is_not(None) & sessions.c.id.not_in(asking)
    with database.write() as connection:
        connection.execute(update(sessions).where(under_way).values(active=None))
