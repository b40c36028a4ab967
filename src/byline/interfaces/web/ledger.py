"""The ledger: charts, where data went, and the receipts themselves."""

import asyncio
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import Any

from aiohttp import web

from byline.core.errors import UsageError
from byline.interfaces.web import charts, spreadsheet
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    page,
    reads,
    whole_number,
)
from byline.interfaces.web.served import served_models
from byline.server.reports import spending
from byline.server.reports.calls import money
from byline.store import Database
from byline.store.ledger import browsing
from byline.store.ledger.browsing import AGENT, Selection
from byline.store.ledger.mismatches import counted, mismatched
from byline.store.ledger.spending import totals

routes = web.RouteTableDef()

PERIODS = (7, 30, 90, 365)
_TO_A_PAGE, _TO_A_BATCH = 50, 2000
_NAMED_MODELS = 5
_OTHERS = "other models"
_SAMPLE = 4000

Row = dict[str, Any]


@routes.get("/ledger")
@reads
def ledger(request: web.Request) -> web.Response:
    database, (wanted, days) = database_of(request), _selection(request)
    facts = _figures(database, wanted, days)
    calls = browsing.latest(database, wanted, request.query.get("before"), _TO_A_PAGE + 1)
    filters = {"days": len(days), "model": wanted.model, "client": wanted.client}
    return page(
        request,
        "ledger.html",
        filters=filters | {"problems": wanted.only_problems},
        periods=PERIODS,
        served=served_models(request, {*facts["spend"], wanted.model} - {""}),
        share=share,
        days=days,
        calls=calls[:_TO_A_PAGE],
        has_more=len(calls) > _TO_A_PAGE,
        **facts,
    )


@routes.get("/ledger.csv")
async def export(request: web.Request) -> web.StreamResponse:
    store, (wanted, _) = request.app[MANAGER].store, _selection(request)
    disposition = {"content-disposition": 'attachment; filename="byline-receipts.csv"'}
    response = web.StreamResponse(headers={"content-type": "text/csv; charset=utf-8"} | disposition)
    await response.prepare(request)
    await response.write(spreadsheet.heading())
    before = None
    while batch := await store.read(browsing.latest, wanted, before, _TO_A_BATCH):
        await response.write(await asyncio.to_thread(spreadsheet.rows, batch))
        before = batch[-1].id
    return response


def _selection(request: web.Request) -> tuple[Selection, list[str]]:
    if (count := whole_number(request, "days") or 30) > 3660:
        raise UsageError("days can be 3,660 at the most.")
    today, query = datetime.now(UTC).date(), request.query
    days = [str(today - timedelta(ago)) for ago in reversed(range(count))]
    model, client = query.get("model", ""), query.get("client", "")
    return Selection(days[0], model, client, bool(query.get("problems"))), days


def _figures(database: Database, wanted: Selection, days: list[str]) -> Row:
    def is_wanted(model: str, token: str | None) -> bool:
        return wanted.model in ("", model) and wanted.client in ("", token or AGENT)

    every = totals(database, ("day", "token", "model"), wanted.since)
    if wanted.only_problems:  # The daily totals do not say how their calls ended.
        rows = browsing.sums(database, wanted)
    else:
        rows = [row for row in every if is_wanted(row["model"], row["token"])]
    spend = spending.by_model(rows)
    wrong = database.query(mismatched) if any(row["mismatches"] for row in rows) else []
    busiest = sorted(spend, key=lambda model: -spend[model]["calls"])
    # A lone extra model may as well have its name.
    named = busiest if len(busiest) <= _NAMED_MODELS + 1 else [*busiest[:_NAMED_MODELS], _OTHERS]
    names = {model: model if model in named else _OTHERS for model in busiest}

    def daily(figure: str) -> charts.Series:
        series: dict[str, dict[str, float]] = {name: defaultdict(float) for name in named}
        for row in rows:
            series[names[row["model"]]][row["day"]] += row[figure]
        return series

    active = sorted({row["day"] for row in rows})
    times: dict[str, dict[str, list[int]]] = {name: defaultdict(list) for name in named}
    for day, model, ms in browsing.durations(
        database, wanted, active, _SAMPLE // (len(active) or 1)
    ):
        if model in names:  # A call may have ended since the totals were read.
            times[names[model]][day].append(ms)
    seconds = {n: {day: median(ms) / 1000 for day, ms in it.items()} for n, it in times.items()}
    return {
        "models": sorted({row["model"] for row in every} | {wanted.model} - {""}),
        "clients": sorted({row["token"] or AGENT for row in every} | {wanted.client} - {""}),
        "total": sum(spend.values(), Counter[str]()),
        "spend": spend,
        "mismatches": counted(
            it for it in wrong if it.time >= wanted.since and is_wanted(it.model, it.token)
        ),
        "legend": named,
        "charts": {
            "Calls": charts.bars(daily("calls"), days, "{:,.0f}".format),
            "Cost": charts.bars(daily("cost"), days, money),
            "Latency": charts.lines(seconds, days, "{:.3g} s".format),
        },
        "destinations": spending.destinations(database, wanted, rows),
    }


def share(part: int, others: int, is_used: bool, is_alone: bool) -> str:
    """Never 0% or 100% unless it is so."""
    if is_alone or not is_used:
        return "100%" if is_used else "0%"
    percent = round(100 * part / (part + others or 1))
    if percent < 1:
        return "<1%"
    return ">99%" if percent > 99 else f"{percent}%"
