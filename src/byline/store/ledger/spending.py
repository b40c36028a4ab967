"""Daily totals of calls, tokens and money. They outlast the receipts that they sum."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select

from byline.core.conversation import Receipt
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import spending
from byline.store.ledger.mismatches import mismatched

SUMS = ("calls", "input", "cache_read", "cache_write", "output", "cost", "unpriced", "guessed")
_ADD = f"""
INSERT INTO spending (shard, day, token, model, {", ".join(SUMS)})
VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (day, token, model, shard) DO UPDATE SET
{", ".join(f"{s} = spending.{s} + excluded.{s}" for s in SUMS)}
"""


def settle(driver: Driver, receipt: Receipt, guessed: float) -> None:
    """Counts a call that has ended, in place of what was held for it."""
    usage, cost = receipt.usage, receipt.cost
    tokens = usage.input, usage.cache_read, usage.cache_write, usage.output
    driver.run(
        _ADD,
        driver.shard,
        receipt.time[:10],
        receipt.token or "",
        receipt.model,
        *tokens,
        cost or 0,
        int(cost is None),
        guessed,
    )
    driver.run("DELETE FROM holds WHERE receipt = ?", receipt.id)


def totals(
    database: Database, by: Sequence[str], since: str | None = None, until: str | None = None
) -> list[dict[str, Any]]:
    """`by` is some of day, token, lane and model. The days `since` and `until` both count.

    Each row also has `mismatches`, among the receipts that are still kept.
    """
    wrong = Counter((it.time[:10], it.token or "", it.model) for it in database.query(mismatched))
    query = select(spending).where(spending.c.day.between(since or "0", until or "9"))
    sums: dict[tuple[str, ...], dict[str, Any]] = {}
    with database.read() as connection:
        for row in connection.execute(query).mappings():
            names = {**row, "lane": row["model"].partition("/")[0]}
            empty = dict.fromkeys((*SUMS, "mismatches"), 0)
            total = sums.setdefault(tuple(names[name] for name in by), empty)
            total["mismatches"] += wrong[row["day"], row["token"], row["model"]]
            for name in SUMS:
                total[name] = round(total[name] + row[name], 10)
    return [
        {name: value or None for name, value in zip(by, key, strict=True)} | sums[key]
        for key in sorted(sums)
    ]


def calls_by_model(database: Database) -> dict[str, int]:
    query = select(spending.c.model, func.sum(spending.c.calls)).group_by(spending.c.model)
    with database.read() as connection:
        return {row[0]: row[1] for row in connection.execute(query)}
