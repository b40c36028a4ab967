"""Removing what has been kept long enough. The proxy takes `now` from the steady clock."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from byline.core.conversation import timestamp
from byline.store.db.backend import StoreError
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_prompt
from byline.store.db.tables import ledger
from byline.store.ledger.chain import Row, row_hash

_ROWS_AT_ONCE = 2000  # So that no call waits long for the store.
# A receipt that another writer closed would look open again if its closing row went first.
_MUST_STAY = """
CASE o.entry
WHEN 'opened'
THEN NOT EXISTS (SELECT 1 FROM ledger c WHERE c.receipt = o.receipt AND c.entry = 'closed')
ELSE EXISTS (SELECT 1 FROM ledger e WHERE e.receipt = o.receipt AND e.writer != o.writer) END
"""


def oldest_kept(days: float, now: datetime | None = None) -> str:
    return timestamp((now or datetime.now(UTC)) - timedelta(days=days))


def last_active(driver: Driver) -> float | None:
    """The time of the latest row in the ledger."""
    with suppress(StoreError, TypeError, ValueError):  # It is empty, or `verify` will complain.
        ((latest,),) = driver.run("SELECT max(time) FROM ledger")
        return datetime.fromisoformat(latest).timestamp()
    return None


def redate(driver: Driver, now: datetime) -> None:
    """What was stored while the clock was ahead would otherwise be kept for that much longer."""
    for table in ("custody", "captures"):
        driver.run(f"UPDATE {table} SET time = ? WHERE time > ?", timestamp(now), _beyond(now))


def purge(driver: Driver, days: float, now: datetime | None = None) -> bool:
    """Removes some expired reasoning and captures. Returns False once there are none."""
    removed = False
    for table, key in (("custody", "handle"), ("captures", "receipt")):
        expired = f"SELECT {key} FROM {table} WHERE time < ? LIMIT {_ROWS_AT_ONCE // 10}"
        statement = f"DELETE FROM {table} WHERE {key} IN ({expired}) RETURNING 1"
        removed |= bool(driver.run(statement, oldest_kept(days, now)))
    return removed


def prune(driver: Driver, days: float, now: datetime | None = None) -> bool:
    """Removes some old rows from the start of one chain. Returns False once there are none.

    The writer's record takes over the last removed hash, so that the rest can still be checked.
    """
    cutoff, future = oldest_kept(days, now), _beyond(datetime.now(UTC))
    starts = """
    SELECT w.id, l.seq FROM writers w
    JOIN ledger l ON l.writer = w.id AND l.seq = coalesce(w.pruned, 0) + 1
    WHERE l.time < ? OR l.time > ?"""
    for writer, first in driver.run(starts, cutoff, future):
        if _prune_from(driver, writer, first, cutoff, future):
            return True
    return False


def drop_unused_prompts(driver: Driver) -> None:
    """Within a transaction. A call may be about to use one again, so each is checked twice."""
    is_unused = "digest NOT IN (SELECT prompt FROM turns)"
    unused = [digest for (digest,) in driver.run(f"SELECT digest FROM prompts WHERE {is_unused}")]
    for name in sorted({*map(of_prompt, unused)}):
        lock(driver, name)
    driver.run_in(f"DELETE FROM prompts WHERE {is_unused} AND digest IN", unused)


def _beyond(now: datetime) -> str:
    """A row that is dated later than this was written while the clock was ahead."""
    return timestamp(now + timedelta(days=1))


def _has_expired(driver: Driver, row: Row, cutoff: str, future: str) -> bool:
    """A row that is dated in the future is at least as old as the next one that is not."""
    if row["time"] <= future:
        return bool(row["time"] < cutoff)
    query = "SELECT time FROM ledger WHERE writer = ? AND seq > ? AND time || '' <= ? ORDER BY seq"
    following = driver.run(f"{query} LIMIT 1", row["writer"], row["seq"], future)
    return any(time < cutoff for (time,) in following)


def _prune_from(driver: Driver, writer: int, first: int, cutoff: str, future: str) -> bool:
    columns = ledger.columns.keys()
    query = (
        f"SELECT {_MUST_STAY}, {', '.join(columns)} FROM ledger o WHERE writer = ? ORDER BY seq "
        "LIMIT ?"
    )
    ((anchor,),) = driver.run("SELECT coalesce(anchor, '') FROM writers WHERE id = ?", writer)
    last, receipts = first - 1, set()
    for must_stay, *values in driver.run(query, writer, _ROWS_AT_ONCE):
        row = dict(zip(columns, values, strict=True))
        if must_stay or not _has_expired(driver, row, cutoff, future):
            break
        if row["hash"] != row_hash(anchor, row):
            break  # Or retention would erase the evidence of a broken link.
        last, anchor = row["seq"], row["hash"]
        receipts.add(row["receipt"])
    if receipts:
        driver.run_in("UPDATE transcript SET receipt = NULL WHERE receipt IN", receipts)
        for table in ("feedback", "alternatives", "turns", "samples", "echoes", "measurements"):
            driver.run_in(f"DELETE FROM {table} WHERE receipt IN", receipts)
        drop_unused_prompts(driver)
        driver.run("DELETE FROM ledger WHERE writer = ? AND seq <= ?", writer, last)
        driver.run("UPDATE writers SET pruned = ?, anchor = ? WHERE id = ?", last, anchor, writer)
    return bool(receipts)
