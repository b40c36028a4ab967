"""The ledger's sums under a set of filters, and where the data in those calls went."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from byline.core.config import Settings
from byline.core.errors import UsageError
from byline.llm.routing import resolve
from byline.store import Database
from byline.store.ledger import browsing, policies
from byline.store.ledger.browsing import Selection

Row = dict[str, Any]

_OTHER_SUMS = ("output", "cost", "unpriced")


class Recipient(NamedTuple):
    """Who was sent a call, by the settings in force when it was made."""

    first_party: bool | None  # None if nothing that is kept can tell.
    lane: str
    vendor: str


class Destination(NamedTuple):
    """What one recipient was sent. A call that failed has no tokens, but was sent all the same."""

    recipient: Recipient
    tokens: int
    mismatches: int


def recipient(model: str, then: Settings | None) -> Recipient:
    lane = model.partition("/")[0]
    if then is None or lane not in then.all_lanes:
        # No setting can make the embedded model a third party's.
        return Recipient(True if lane == "local" else None, lane, "")
    try:
        vendor = resolve(model, then).model.vendor or ""
    except UsageError:
        vendor = ""
    return Recipient(then.all_lanes[lane].first_party, lane, vendor)


def by_model(rows: list[Row]) -> dict[str, Counter[str]]:
    """The dearest first, and then the busiest."""
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        sums[row["model"]].update(_counts(row) | {key: row[key] for key in _OTHER_SUMS})
    return dict(sorted(sums.items(), key=lambda it: (-it[1]["cost"], -it[1]["calls"])))


def destinations(database: Database, wanted: Selection, rows: list[Row]) -> list[Destination]:
    """`rows` are the daily sums that `wanted` selects.

    They do not name their settings. Receipts do, but are slow to add up and may have been removed,
    so they are read only where the stored settings leave a doubt.
    """
    kept, first_day = database.query(policies.every), database.query(policies.first_day)
    agreed = {model: _agreed(model, kept) for model in {row["model"] for row in rows}}
    disputed = {model for model, found in agreed.items() if found is None}
    sums: dict[Recipient, Counter[str]] = defaultdict(Counter)
    doubtful: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        found = agreed[row["model"]] if row["day"] > first_day else None
        (sums[found] if found else doubtful[row["model"]]).update(_counts(row))
    if doubtful:
        for row in browsing.sums(database, wanted, either=(disputed, first_day)):
            sums[recipient(row["model"], kept.get(row["policy"]))].update(_counts(row))
            doubtful[row["model"]].subtract(_counts(row))
    for model, without_receipts in doubtful.items():
        if without_receipts["calls"] > 0:
            sums[recipient(model, None)].update(+without_receipts)
    listed = (Destination(who, it["tokens"], it["mismatches"]) for who, it in sums.items())
    return sorted(listed, key=lambda it: -it.tokens)


def _agreed(model: str, kept: Mapping[str, Settings]) -> Recipient | None:
    lane = model.partition("/")[0]
    found = {recipient(model, it) for it in kept.values() if lane in it.all_lanes}
    return found.pop() if len(found) == 1 else None


def _counts(row: Row) -> dict[str, int]:
    tokens = row["input"] + row["cache_read"] + row["cache_write"]
    return {"calls": row["calls"], "tokens": tokens, "mismatches": row["mismatches"]}
