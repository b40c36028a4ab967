"""Checks of the store that ordinary reads would not make. Each raises what it finds."""

import secrets
import sqlite3
from contextlib import closing

from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.sqlite import Sqlite
from byline.store.db.tables import metadata

_TRIAL_BYTES = 64 * 1024  # More than a receipt and its indexes take.


def check_tables(database: Database, *, with_indexes: bool) -> None:
    """It reads all of a file. A server is asked only for a row of each table."""
    if isinstance(database.kind, Sqlite):
        _check_pages(database.kind, "integrity_check" if with_indexes else "quick_check")
    with Driver(database) as driver, driver.snapshot():
        for table in metadata.sorted_tables:
            driver.run(f"SELECT * FROM {table.name} LIMIT 1")


def check_writes(database: Database) -> None:
    """Commits a transaction that needs room, and that leaves no row."""
    name, filler = f"trial-{secrets.token_hex(8)}", secrets.token_hex(_TRIAL_BYTES // 2)
    with Driver(database) as driver, driver.transaction(name):
        driver.run("INSERT INTO samples (receipt, body) VALUES (?, ?)", name, filler)
        driver.run("DELETE FROM samples WHERE receipt = ?", name)


def _check_pages(store: Sqlite, pragma: str) -> None:
    try:
        with closing(store.connect()) as connection:  # A pooled one would answer from its cache.
            (finding,) = connection.execute(f"PRAGMA {pragma}(1)").fetchone()
    except sqlite3.Error as error:
        raise store.explain(error) from None
    if finding != "ok":
        raise store.damaged(f"it is corrupt ({finding.splitlines()[-1]})")
