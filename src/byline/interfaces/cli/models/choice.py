"""`byline models` and `byline use`."""

from typing import Annotated

import typer

from byline.core import catalog
from byline.core.config import Home, Settings, load_settings, set_default
from byline.core.config.keys import obstacle
from byline.core.errors import UsageError, did_you_mean
from byline.interfaces.cli.paths import model_name
from byline.interfaces.cli.terminal.output import say, warn, write, write_json, write_table
from byline.llm.routing import Choice, known_models, resolve
from byline.server.reports.models import ModelListing, model_rows


def models(
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that cannot be used here.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Every model, one JSON object to a line.")
    ] = False,
) -> None:
    """List models: in the catalogue, usable here, and used."""
    from byline.store import Database
    from byline.store.ledger.spending import calls_by_model

    home = Home.locate()
    settings = load_settings(home.config)
    with Database(home.store) as database:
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


def use(model: Annotated[str, typer.Argument(help="LANE/ID, an alias or a GGUF file.")]) -> None:
    """Set the default model."""
    home = Home.locate()
    settings = load_settings(home.config)
    name = usable_name(model, settings)
    choice = resolve(name, settings)
    set_default(home.config, name)
    write(f"The default is now {name}.")
    if problem := obstacle(home, choice.lane_name, choice.lane):
        warn(problem)
    warn_if_unlisted(choice, settings)


def warn_if_unlisted(choice: Choice, settings: Settings) -> None:
    known = [name for name in known_models(settings) if name.startswith(f"{choice.lane_name}/")]
    if choice.route or choice.name in known or catalog.find(choice.id) or choice.model.weights:
        return
    if (advice := did_you_mean(choice.name, known)) or choice.lane.host.prices:
        warn(f"The catalogue lacks it, so it is sent as typed.{advice}")


def usable_name(typed: str, settings: Settings, source: str = "") -> str:
    """`typed`, checked, in a form that means the same from any folder."""
    name = model_name(typed, source)
    try:
        resolve(name, settings)
    except UsageError as error:
        raise UsageError(f"{source}{error}") from None
    return name


def _cells(row: ModelListing) -> tuple[str, ...]:
    aliases = f"Also called {', '.join(row.aliases)}." if row.aliases else ""
    remarks = ("The default." * row.default, aliases, row.note and row.note.partition(" Run `")[0])
    return (
        row.model,
        row.vendor or "-",
        f"{row.context:,}" if row.context else "-",
        row.reasoning or "-",
        f"{row.price.input:g}, {row.price.output:g}" if row.price else "-",
        "yes" if row.in_catalogue else "no",
        "yes" if row.usable else "no",
        f"{row.calls:,} call{'s' * (row.calls > 1)}" if row.used else "no",
        " ".join(filter(None, remarks)),
    )
