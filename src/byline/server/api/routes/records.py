"""The records of model calls: verdicts, usage, budgets, who saw what, and feedback."""

import os
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from byline.agent.exposure.pictures import SentPicture
from byline.agent.exposure.seen import Seen, who_saw
from byline.agent.exposure.seen_by import Shown, shown_to
from byline.core.errors import NotFound, UsageError
from byline.llm.fingerprints.lane_verdict import LaneVerdict
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, Query, RouteTable
from byline.server.reports.budgets import allowances
from byline.server.reports.pictures import pictures_of
from byline.server.reports.served import served, served_in
from byline.store import Database
from byline.store.ledger.lane_verdicts import ConversationVerdict
from byline.store.ledger.receipts import find_receipts
from byline.store.ledger.spending import totals
from byline.store.training.feedback import FeedbackRequest, give

_GROUPS = ("day", "token", "lane", "model")

routes = RouteTable()


class UsageQuery(PageQuery, frozen=True):
    """The query of `GET /usage`."""

    by: Annotated[str, Meta(description="What to group by, with commas.")] = ",".join(_GROUPS)
    since: Annotated[date, Meta(description="The first day, in UTC.")] | None = None
    until: Annotated[date, Meta(description="The last day, in UTC.")] | None = None


class UsageRow(Struct, frozen=True, kw_only=True):
    """Sums of calls, tokens and US dollars. It has only the names that it is grouped by."""

    day: str | UnsetType = UNSET
    token: str | UnsetType | None = UNSET  # None for Byline's own agent.
    lane: str | UnsetType = UNSET
    model: str | UnsetType = UNSET
    calls: int
    input: int
    cache_read: int
    cache_write: int
    output: int
    cost: float
    unpriced: int  # Calls whose cost is unknown.
    guessed: float  # What budgets count for those.
    mismatches: int  # Answers with another model's fingerprints, among the receipts that are kept.


class BudgetRow(Struct, frozen=True):
    """One budget in US dollars, and how much of it is spent."""

    token: str | None  # None for all calls.
    period: str
    spent: float
    limit: float


class SeenQuery(Query, frozen=True):
    """The query of `GET /seen`."""

    path: Annotated[str, Meta(description="A file's or a folder's absolute path.")] | None = None
    by: Annotated[str, Meta(description="Or else a lane, a vendor or a model.")] | None = None


@routes.get("/sessions/{id}/verdicts")
async def list_session_verdicts(request: ApiRequest) -> list[ConversationVerdict]:
    """Tell whose model answered in a session, by the pooled evidence of its replies."""
    services, session = request.manager.services, await request.session()
    return await request.store.read(served_in, services.home, services.settings(), session.id)


@routes.get("/lanes")
async def list_lane_verdicts(request: ApiRequest) -> list[LaneVerdict]:
    """Tell what each lane serves under each model's name, and whether that has changed."""
    services = request.manager.services
    return await request.store.read(served, services.home, services.settings())


@routes.get("/receipts/{receipt}/pictures")
async def list_pictures(request: ApiRequest) -> list[SentPicture]:
    """List the pictures that a call's model saw, in the order of its request."""

    def read(database: Database) -> list[SentPicture] | None:
        calls = [*find_receipts(database, receipt=request.path("receipt"))]
        return pictures_of(database, calls[0]) if calls else None

    if (found := await request.store.read(read)) is None:
        raise NotFound("No conversation that is stored has that receipt.")
    return found


@routes.get("/usage")
async def list_usage(request: ApiRequest, query: UsageQuery) -> JsonReply[list[UsageRow]]:
    """Add up calls, tokens and cost."""
    groups = list(dict.fromkeys(name.strip() for name in query.by.split(",")))
    if set(groups) - set(_GROUPS):
        raise UsageError(f"?by takes some of: {', '.join(_GROUPS)}.")
    days = (it.isoformat() if it else None for it in (query.since, query.until))
    rows = msgspec.convert(await request.store.read(totals, groups, *days), list[UsageRow])
    return page(request, query, rows, lambda row: tuple(getattr(row, it) or "" for it in groups))


@routes.get("/budgets")
async def list_budgets(request: ApiRequest) -> list[BudgetRow]:
    """List the budgets, and how much of each is spent."""
    settings = request.manager.services.settings()
    found = await request.store.read(Database.query, partial(allowances, settings))
    return [BudgetRow(*it) for it in found]


@routes.get("/seen")
async def get_seen(request: ApiRequest, query: SeenQuery) -> Seen | Shown:
    """Tell which models were shown a file, or what one lane, vendor or model was shown."""
    store, path, settings = request.store, query.path, request.manager.services.settings()
    if query.by and not path:
        return await store.read(shown_to, query.by, settings)
    if query.by or not path or not os.path.isabs(path) or "\0" in path:
        raise UsageError(
            "Give ?path= with an absolute path, or else ?by= with a lane, a vendor or a model."
        )
    return await store.reading(who_saw, Path(os.path.realpath(path)), store.database, settings)


@routes.post("/feedback")
async def give_feedback(request: ApiRequest, body: FeedbackRequest) -> None:
    """Rate an answer."""
    await request.store.write(Database.change, give, body)
