"""Orders. A row is committed before its store is told to complete the checkout."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from byline.core.errors import Conflict
from byline.store.db.database import Database
from byline.store.db.tables import orders

_MAY_HAVE_COST = orders.c.state != "failed"


class OrderRow(NamedTuple):
    """An order. `record` is the whole of it as JSON, and the rest is what queries need."""

    id: str
    created: str
    session: str
    store: str
    checkout: str
    state: str
    currency: str
    amount: int
    record: str


def add_order(
    database: Database, row: OrderRow, month: str, check_caps: Callable[[int], None]
) -> None:
    """`check_caps` gets what was spent since `month`. Writers take turns, so that is not stale."""
    with database.write() as connection:
        same = select(orders.c.id).filter_by(store=row.store, checkout=row.checkout)
        if connection.scalar(same.where(_MAY_HAVE_COST)):
            raise Conflict("That checkout already has an order. Nothing more was bought.")
        check_caps(_spent(connection, row.currency, month))
        connection.execute(insert(orders).values(row._asdict()))


def update_order(database: Database, row: OrderRow) -> None:
    """One that was placed stays so, whatever another process has concluded meanwhile."""
    change = update(orders).filter_by(id=row.id).values(row._asdict())
    if row.state != "placed":
        change = change.where(orders.c.state != "placed")
    with database.write() as connection:
        connection.execute(change)


def order_records(database: Database, /, **only: str) -> list[str]:
    """The newest first."""
    query = select(orders.c.record).filter_by(**only).order_by(orders.c.created.desc())
    with database.read() as connection:
        return list(connection.scalars(query))


def spent_since(database: Database, currency: str, since: str) -> int:
    with database.read() as connection:
        return _spent(connection, currency, since)


def _spent(connection: Connection, currency: str, since: str) -> int:
    query = select(func.sum(orders.c.amount)).where(orders.c.currency == currency)
    return int(connection.scalar(query.where(_MAY_HAVE_COST, orders.c.created >= since)) or 0)
