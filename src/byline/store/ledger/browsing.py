"""Reading a large ledger quickly: a page of receipts, and a sample of their times."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, and_, func, or_, select

from byline.core.conversation import Receipt
from byline.store.db.database import Database
from byline.store.db.tables import ledger
from byline.store.ledger.receipts import RECEIPTS, closed, opened, to_receipt

AGENT = "(agent)"  # In place of a token's name, which cannot have brackets.


class Selection(NamedTuple):
    """The filters on a list of receipts."""

    since: str  # A day.
    model: str = ""
    client: str = ""
    only_problems: bool = False


def latest(database: Database, wanted: Selection, before: str | None, most: int) -> list[Receipt]:
    """The newest first. `before` is the id of the last receipt of the page before."""
    query = _narrowed(RECEIPTS, wanted).where(opened.c.time >= wanted.since)
    with database.read() as connection:
        if before:
            last = select(ledger.c.time).filter_by(receipt=before, entry="opened")
            time = connection.scalar(last) or ""
            is_earlier = or_(opened.c.time < time, opened.c.receipt < before)
            query = query.where(opened.c.time <= time, is_earlier)
        if wanted.only_problems:
            # From the closing rows, which are quicker to sift than every joined pair.
            is_amiss = or_(ledger.c.status != "ok", ledger.c.verdict == "mismatch")
            query = query.where(opened.c.receipt.in_(select(ledger.c.receipt).where(is_amiss)))
        rows = query.order_by(opened.c.time.desc(), opened.c.receipt.desc()).limit(most)
        return [*map(to_receipt, connection.execute(rows).mappings())]


def durations(
    database: Database, wanted: Selection, days: Sequence[str], most: int
) -> Iterator[tuple[str, str, int]]:
    """The day, model and milliseconds of each day's latest `most` calls, where they went well."""
    closing = and_(closed.c.receipt == opened.c.receipt, closed.c.entry == "closed")
    took = select(closed.c.duration_ms).where(closing, closed.c.status == "ok").scalar_subquery()
    query = _narrowed(select(opened.c.model, took).where(opened.c.entry == "opened"), wanted)
    query = query.order_by(opened.c.time.desc()).limit(most)
    with database.read() as connection:
        for day in days:
            for model, ms in connection.execute(query.where(opened.c.time.between(day, f"{day}U"))):
                if ms is not None:
                    yield day, model, ms


def _narrowed(query: Select[*tuple[Any, ...]], wanted: Selection) -> Select[*tuple[Any, ...]]:
    if wanted.model:
        query = query.where(opened.c.model == wanted.model)
    if wanted.client:
        query = query.where(func.coalesce(opened.c.token, AGENT) == wanted.client)
    return query
