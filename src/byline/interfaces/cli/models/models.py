"""`byline models`."""

import asyncio
from typing import Annotated

import typer

from byline.core.config import Home, Settings, load_settings
from byline.core.config.listings import LaneListing
from byline.core.errors import BylineError, UsageError, did_you_mean
from byline.core.text import plural
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import say, write_json, write_table
from byline.server.reports.models import ModelListing, listed_rows, model_rows


def models(
    lane: Annotated[
        str | None, typer.Argument(help="Ask this lane for its own list of models.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also list those that need a key or a lane.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every model, one JSON object per line.")
    ] = False,
) -> None:
    """List the models that you can use, or have used."""
    from byline.store.ledger.mismatches import mismatches_by_model
    from byline.store.ledger.spending import calls_by_model

    home = Home.locate()
    settings = load_settings(home.config)
    with open_store(home) as database:
        calls, mismatches = calls_by_model(database), database.query(mismatches_by_model)
    if lane is None:
        rows = list(model_rows(home, settings, calls))
    else:
        listing = asyncio.run(_ask(home, settings, lane := lane.lower()))
        rows = list(listed_rows(home, settings, calls, lane, listing))
    for row in rows:
        row.mismatches = mismatches[row.model]
    if as_json:
        for row in rows:
            write_json(row)
        return
    shown = [row for row in rows if everything or row.usable or row.used or row.default]
    headings = (
        "MODEL",
        "VENDOR",
        "CONTEXT",
        "REASONING",
        "$/M IN, OUT",
        "CATALOGUE",
        "USABLE",
        "USED",
        "",
    )
    write_table(headings, map(_cells, shown))
    if len(shown) < len(rows):
        say(f"{len(rows) - len(shown)} more need a key or a lane: see `byline models --all`.")


async def _ask(home: Home, settings: Settings, lane: str) -> LaneListing:
    from byline.agent.proxy_client import ProxyClient
    from byline.proxy.launch import OwnProxy

    if lane == "local":
        raise UsageError("The local lane has no list of its own. See `byline models`.")
    if lane not in settings.all_lanes:
        advice = did_you_mean(lane, settings.all_lanes) or " See `byline keys list`."
        raise UsageError(f"There is no lane {lane!r}.{advice}")
    async with OwnProxy(home) as proxy:
        listing = await ProxyClient(proxy.address, home.log).models(lane)
    if not listing.models:
        raise BylineError(f"Lane {lane} lists no models.")
    return listing


def _cells(row: ModelListing) -> tuple[str, ...]:
    remarks = ["The default."] if row.default else []
    if row.mismatches:
        remarks.append(f"MISMATCH in {plural(row.mismatches, 'answer')}.")
    if row.aliases:
        remarks.append(f"Also called {', '.join(row.aliases)}.")
    if row.note:
        remarks.append(row.note.partition(" Run `")[0])
    calls = "1 call" if row.calls == 1 else f"{row.calls:,} calls"
    return (
        row.model,
        row.vendor or "-",
        f"{row.context:,}" if row.context else "-",
        row.reasoning or "-",
        f"{row.price.input:g}, {row.price.output:g}" if row.price else "-",
        "yes" if row.in_catalogue else "no",
        "yes" if row.usable else "no",
        calls if row.used else "no",
        " ".join(remarks),
    )
