"""Removing what has been kept long enough. The proxy takes `now` from the steady clock."""

import random
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from byline.core.conversation import timestamp
from byline.store.db.backend import StoreError
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_prompt
from byline.store.db.tables import ledger
from byline.store.ledger.chain import Row, row_hash

# Calls wait while rows are deleted from a file. On a server, only administrative writes do.
_ROWS_AT_ONCE, _ROWS_AT_ONCE_ON_SERVER = 2000, 10_000
_ROWS_BETWEEN_YIELDS = 16
_WITH_RECEIPT = ("feedback", "alternatives", "samples", "echoes", "measurements")
# A receipt that another writer closed would look open again if its closing row went first.
_MUST_STAY = """
CASE o.entry
WHEN 'opened'
THEN NOT EXISTS (SELECT 1 FROM ledger c WHERE c.receipt = o.receipt AND c.entry = 'closed')
ELSE EXISTS (SELECT 1 FROM ledger e WHERE e.receipt = o.receipt AND e.writer != o.writer) END
"""
_STARTS = """
SELECT w.id, l.seq, coalesce(w.anchor, '') FROM writers w
JOIN ledger l ON l.writer = w.id AND l.seq = coalesce(w.pruned, 0) + 1
WHERE l.time < ? OR l.time > ?"""
_IN_SPAN = "FROM ledger o WHERE writer = ? AND seq BETWEEN ? AND ?"


class Span(NamedTuple):
    """Rows at the start of a chain that may go, with the hash of the last."""

    writer: int
    first: int
    last: int
    anchor: str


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
        expired = f"SELECT {key} FROM {table} WHERE time < ? LIMIT {_most_rows(driver) // 10}"
        statement = f"DELETE FROM {table} WHERE {key} IN ({expired}) RETURNING 1"
        removed |= bool(driver.run(statement, oldest_kept(days, now)))
    return removed


def prune(database: Database, days: float, now: datetime | None = None) -> bool:
    """Removes some old rows from the start of one chain. Returns False once there are none.

    Checking their hashes takes most of the time, and is done under no lock.
    """
    if span := database.query(expired_span, days, now):
        with Driver(database) as driver, driver.transaction(f"chain {span.writer}"):
            remove(driver, span)
    return span is not None


def expired_span(driver: Driver, days: float, now: datetime | None = None) -> Span | None:
    """Within a snapshot. Its chain is chosen at random, so that proxies share the work."""
    cutoff, future = oldest_kept(days, now), _beyond(datetime.now(UTC))
    starts = driver.run(_STARTS, cutoff, future)
    random.shuffle(starts)
    for writer, first, anchor in starts:
        if span := _span_from(driver, writer, first, anchor, cutoff, future):
            return span
    return None


def remove(driver: Driver, span: Span) -> None:
    """Within a transaction. The writer's record keeps the last hash, to check the rest by."""
    writer, first, last, anchor = span
    if driver.run("SELECT coalesce(pruned, 0) FROM writers WHERE id = ?", writer) != [(first - 1,)]:
        return  # Another proxy got there first.
    rows = writer, first, last
    # No index leads from a receipt to the transcripts, which cite only the agent's own.
    own = f"SELECT receipt {_IN_SPAN} AND entry = 'opened' AND token IS NULL"
    if driver.run(f"{own} LIMIT 1", *rows):
        driver.run(f"UPDATE transcript SET receipt = NULL WHERE receipt IN ({own})", *rows)
    is_theirs = f"receipt IN (SELECT receipt {_IN_SPAN})"
    for table in _WITH_RECEIPT:
        driver.run(f"DELETE FROM {table} WHERE {is_theirs}", *rows)
    if driver.run(f"DELETE FROM turns WHERE {is_theirs} RETURNING 1", *rows):
        lock(driver, "unused prompts")  # Or two proxies could each see the other's last use of one.
        drop_unused_prompts(driver)
    driver.run("DELETE FROM ledger WHERE writer = ? AND seq BETWEEN ? AND ?", *rows)
    driver.run("UPDATE writers SET pruned = ?, anchor = ? WHERE id = ?", last, anchor, writer)


def drop_unused_prompts(driver: Driver) -> None:
    """Within a transaction. A call may be about to use one again, so each is checked twice."""
    is_unused = "digest NOT IN (SELECT prompt FROM turns)"
    unused = [digest for (digest,) in driver.run(f"SELECT digest FROM prompts WHERE {is_unused}")]
    for name in sorted({*map(of_prompt, unused)}):
        lock(driver, name)
    driver.run_in(f"DELETE FROM prompts WHERE {is_unused} AND digest IN", unused)


def _most_rows(driver: Driver) -> int:
    return _ROWS_AT_ONCE_ON_SERVER if driver.kind.is_remote else _ROWS_AT_ONCE


def _beyond(now: datetime) -> str:
    """A row that is dated later than this was written while the clock was ahead."""
    return timestamp(now + timedelta(days=1))


def _has_expired(driver: Driver, row: Row, cutoff: str, future: str) -> bool:
    """A row that is dated in the future is at least as old as the next one that is not."""
    if row["time"] <= future:
        return bool(row["time"] < cutoff)
    query = "SELECT time FROM ledger WHERE writer = ? AND seq > ? AND time || '' <= ? ORDER BY seq"
    following = driver.run(f"{query} LIMIT 1", row["writer"], row["seq"], future)
    return any(it < cutoff for (it,) in following)


def _span_from(
    driver: Driver, writer: int, first: int, anchor: str, cutoff: str, future: str
) -> Span | None:
    columns, last = ledger.columns.keys(), first - 1
    query = f"SELECT {_MUST_STAY}, {', '.join(columns)} {_IN_SPAN} ORDER BY seq"
    with closing(driver.stream(query, writer, first, last + _most_rows(driver))) as rows:
        for must_stay, *values in rows:
            row = dict(zip(columns, values, strict=True))
            if must_stay or not _has_expired(driver, row, cutoff, future):
                break
            if row["hash"] != row_hash(anchor, row):
                break  # Or retention would erase the evidence of a broken link.
            last, anchor = row["seq"], row["hash"]
            if last % _ROWS_BETWEEN_YIELDS == 0:
                time.sleep(0)  # Or the event loop waits 5 ms for the interpreter, at every turn.
    return Span(writer, first, last, anchor) if last >= first else None
