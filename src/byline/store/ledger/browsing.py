"""Reading a large ledger quickly: a page of receipts, their sums, and a sample of their times."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, and_, case, func, literal_column, or_, select

from byline.core.conversation import Receipt
from byline.store.db.database import Database
from byline.store.db.tables import AMISS, ledger
from byline.store.ledger.receipts import RECEIPTS, closed, opened, to_receipt

AGENT = "(agent)"  # In place of a token's name, which cannot have brackets.
_CLOSING = and_(closed.c.receipt == opened.c.receipt, closed.c.entry == "closed")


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
        rows = query.order_by(opened.c.time.desc(), opened.c.receipt.desc()).limit(most)
        return [*map(to_receipt, connection.execute(rows).mappings())]


def sums(
    database: Database, wanted: Selection, either: tuple[Collection[str], str] | None = None
) -> list[dict[str, Any]]:
    """As the daily totals, but from the receipts, and so by `policy` too.

    `either` keeps only the calls to one of some models, and all those up to and on some day.
    """
    day = func.substr(opened.c.time, literal_column("1"), literal_column("10")).label("day")
    groups = (day, *opened.c["token", "model", "policy"])
    added = ("input", "cache_read", "cache_write", "output", "cost")
    query = select(
        *groups,
        func.count().label("calls"),
        *(func.coalesce(func.sum(closed.c[name]), 0).label(name) for name in added),
        (func.count() - func.count(closed.c.cost)).label("unpriced"),
        func.count(case((closed.c.verdict == "mismatch", 1))).label("mismatches"),
    ).join_from(opened, closed, _CLOSING)
    query = query.where(opened.c.entry == "opened", opened.c.time >= wanted.since)
    if either:
        models, last_day = either
        is_early = opened.c.time < f"{last_day}U"
        query = query.where(or_(opened.c.model.in_(models), is_early) if models else is_early)
    query = _narrowed(query, wanted).where(closed.c.status != "refused").group_by(*groups)
    with database.read() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]


def durations(
    database: Database, wanted: Selection, days: Sequence[str], most: int
) -> Iterator[tuple[str, str, int]]:
    """The day, model and milliseconds of each day's latest `most` calls.

    Failures are left out, unless problems are what is wanted. Then all of those are given.
    """
    counts = closed.c.status != "refused" if wanted.only_problems else closed.c.status == "ok"
    took = select(closed.c.duration_ms).where(_CLOSING, counts).scalar_subquery()
    query = select(opened.c.time, opened.c.model, took).where(opened.c.entry == "opened")
    query = _narrowed(query, wanted).order_by(opened.c.time.desc())
    if wanted.only_problems:  # They are few, and to sift them out for each day would be slow.
        queries = [query.where(opened.c.time >= wanted.since)]
    else:
        queries = [query.where(opened.c.time.between(it, f"{it}U")).limit(most) for it in days]
    with database.read() as connection:
        for each in queries:
            for time, model, ms in connection.execute(each):
                if ms is not None:
                    yield time[:10], model, ms


def _narrowed(query: Select[*tuple[Any, ...]], wanted: Selection) -> Select[*tuple[Any, ...]]:
    if wanted.model:
        query = query.where(opened.c.model == wanted.model)
    if wanted.client:
        query = query.where(func.coalesce(opened.c.token, AGENT) == wanted.client)
    if wanted.only_problems:
        query = query.where(opened.c.receipt.in_(select(ledger.c.receipt).where(AMISS)))
    return query
