"""`byline models`."""

from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.terminal.output import say, write_json, write_table
from byline.server.reports.models import ModelListing, model_rows


def models(
    everything: Annotated[
        bool, typer.Option("--all", help="Also list those that need a key or a lane.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every model, one JSON object per line.")
    ] = False,
) -> None:
    """List the models that you can use, or have used."""
    from byline.store.ledger.spending import calls_by_model

    home = Home.locate()
    settings = load_settings(home.config)
    with open_store(home) as database:
        rows = list(model_rows(home, settings, calls_by_model(database)))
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


def _cells(row: ModelListing) -> tuple[str, ...]:
    remarks = ["The default."] if row.default else []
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
