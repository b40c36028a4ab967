"""Reading receipts: each is an opened ledger row joined to its closed one, if there is one yet."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import case, func, or_, select

from byline.core.conversation import Receipt, Usage, timestamp
from byline.store.db.backend import StoreError
from byline.store.db.database import Database
from byline.store.db.tables import ledger, transcript, writers
from byline.store.ledger.chain import Row, problems_in
from byline.store.sessions.records import family_of

opened, closed = ledger.alias("opened"), ledger.alias("closed")

RECEIPTS = (
    select(
        opened.c.receipt.label("id"),
        *opened.c["time", "session", "parent_session", "token", "purpose", "position"],
        *opened.c["requested", "lane", "model", "reason", "policy", "rule"],
        *opened.c["copies", "experiment", "arm", "conversation"],
        func.coalesce(closed.c.changes, opened.c.changes).label("changes"),
        *closed.c[
            "status", "reported", "cost", "first_token_ms", "duration_ms", "error_kind", "error"
        ],
        *closed.c["verdict", "family", "host", "evidence", "tool_calls", "invalid_tool_calls"],
        *closed.c["input", "cache_read", "cache_write", "output"],
    )
    .outerjoin_from(
        opened, closed, (closed.c.receipt == opened.c.receipt) & (closed.c.entry == "closed")
    )
    .where(opened.c.entry == "opened")
)
_SENT = RECEIPTS.where(closed.c.status.is_distinct_from("refused")).subquery()


def to_receipt(row: Row) -> Receipt:
    fields = {str(name): value for name, value in row.items() if value is not None}
    try:
        fields["usage"] = {name: fields.pop(name, 0) for name in Usage.__struct_fields__}
        for listed in ("changes", "evidence"):
            fields[listed] = msgspec.json.decode(fields.get(listed, "[]"))
        return msgspec.convert(fields, Receipt)
    except (ValueError, TypeError) as error:
        raise StoreError(
            f"Receipt {row['id']} is damaged ({error}). Run `byline verify`."
        ) from None


def find_receipts(
    database: Database,
    *,
    receipt: str | None = None,
    session: str | None = None,
    token: str | None = None,
    model: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    last: int | None = None,
) -> Iterator[Receipt]:
    """Oldest first. `model` is LANE/ID, a lane, an id, or the name that was asked for."""
    query = RECEIPTS.where(opened.c.receipt == receipt) if receipt else RECEIPTS
    if session:
        family = [session, *family_of(database, session)]
        query = query.where(or_(opened.c.session.in_(family), opened.c.parent_session == session))
    if token:
        query = query.where(opened.c.token == token.lower())
    if model:
        bare_id = func.substr(opened.c.model, func.length(opened.c.lane) + 2)
        names = (opened.c.model, opened.c.lane, opened.c.requested, bare_id)
        query = query.where(or_(*(func.lower(name) == model.lower() for name in names)))
    if since:
        query = query.where(opened.c.time >= timestamp(since))
    if until:
        query = query.where(opened.c.time < timestamp(until))
    rows = (query.order_by(opened.c.time.desc()).limit(last) if last else query).subquery()
    with database.read() as connection:
        yield from map(
            to_receipt, connection.execute(select(rows).order_by(rows.c.time)).mappings()
        )


def agents_receipts(
    database: Database, session: str, since: datetime | None = None, until: datetime | None = None
) -> list[Receipt]:
    """A session's and its subagents'. An outside client can give its session the same name."""
    found = find_receipts(database, session=session, since=since, until=until)
    return [receipt for receipt in found if not receipt.token]


def copies_of(database: Database, receipt: str) -> list[Receipt]:
    """Its shadows and replays."""
    query = RECEIPTS.where(opened.c.copies == receipt).order_by(opened.c.time)
    with database.read() as connection:
        return [*map(to_receipt, connection.execute(query).mappings())]


def sessions_starting(database: Database, prefix: str) -> set[str]:
    """The sessions that receipts name, which include those of outside clients."""
    with database.read() as connection:
        return {
            found
            for column in ledger.c["session", "parent_session"]
            for found in connection.scalars(
                select(column).where(column.startswith(prefix, autoescape=True)).distinct()
            )
        }


class Spending(msgspec.Struct, frozen=True):
    """The models, calls and cost of one session."""

    models: tuple[str, ...] = ()
    calls: int = 0
    cost: float | None = 0.0  # None if that of any call is unknown.
    mismatches: int = 0


def spending_by_session(database: Database) -> dict[str, Spending]:
    query = (
        select(
            _SENT.c.session,
            _SENT.c.model,
            func.count(),
            func.count(_SENT.c.cost),
            func.sum(_SENT.c.cost),
            func.count(case((_SENT.c.verdict == "mismatch", 1))),
        )
        .where(_SENT.c.token.is_(None))  # An outside client can call its session anything.
        .group_by(_SENT.c.session, _SENT.c.model)
        .order_by(func.min(_SENT.c.time))
    )
    totals: dict[str, Spending] = {}
    with database.read() as connection:
        for session, model, calls, priced, cost, wrong in connection.execute(query):
            before = totals.get(session, Spending())
            total = before.cost + cost if priced == calls and before.cost is not None else None
            models, wrong = (*before.models, model), before.mismatches + wrong
            totals[session] = Spending(models, before.calls + calls, total, wrong)
    return totals


@dataclass(frozen=True)
class Verification:
    """The result of checking the ledger's hash chains."""

    chains: int
    receipts: int
    problems: list[str]
    pruned: int  # Rows that retention has removed.


def verify(database: Database) -> Verification:
    problems = []
    with database.read() as connection:
        known = {row.id: row for row in connection.execute(select(writers).order_by(writers.c.id))}
        for number in connection.scalars(select(ledger.c.writer).distinct()):
            if number not in known:
                problems.append(f"Chain {number}: its writer's record is missing.")
        for number, writer in known.items():
            if number > 1 and number - 1 not in known:
                problems.append(f"Chain {number - 1}: it is missing.")
            rows = select(ledger).where(ledger.c.writer == number).order_by(ledger.c.seq)
            ends = writer.length, writer.head, writer.pruned or 0, writer.anchor or ""
            found = problems_in(connection.execute(rows).mappings(), *ends)
            problems += [f"Chain {number}: {problem}." for problem in found]
        cited = select(*transcript.c["session", "receipt"]).where(
            transcript.c.receipt.is_not(None), transcript.c.receipt.not_in(select(ledger.c.receipt))
        )
        problems += [f"Session {s}: receipt {r} is missing." for s, r in connection.execute(cited)]
        receipts = connection.scalar(select(func.count()).where(ledger.c.entry == "opened"))
    return Verification(
        len(known), receipts or 0, problems, sum(w.pruned or 0 for w in known.values())
    )
