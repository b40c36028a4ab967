"""`byline models` and `byline use`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec import Struct

from byline import catalog
from byline.catalog import Price
from byline.cli.output import say, warn, write, write_json, write_table
from byline.cli.places import model_name
from byline.config import LOCAL_DEFAULT, Home, Lane, Settings, load_settings, set_default
from byline.config.keys import obstacle
from byline.errors import UsageError, did_you_mean
from byline.local.shelf import file_on_disk
from byline.routing import Choice, known_models, resolve


class Row(Struct, kw_only=True):
    model: str
    lane: str
    vendor: str | None = None
    context: int | None = None
    max_output: int | None = None
    reasoning: str | None = None
    price: Price | None = None
    in_catalogue: bool = False
    usable: bool = False
    used: bool = False
    calls: int = 0
    default: bool = False
    aliases: tuple[str, ...] = ()
    note: str | None = None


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
    from byline.store.spending import calls_by_model

    home = Home.locate()
    settings = load_settings(home.config)
    with Database(home.database) as database:
        rows = list(_rows(home, settings, calls_by_model(database)))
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


def _rows(home: Home, settings: Settings, calls: dict[str, int]) -> Iterator[Row]:
    def meaning(name: str) -> Choice | None:
        try:
            return resolve(name, settings)
        except UsageError:  # A lane may be removed after it has been used.
            return None

    default = meaning(settings.default or LOCAL_DEFAULT)
    aliased = {alias: choice for alias in settings.aliases if (choice := meaning(alias))}
    choices = {name: meaning(name) for name in [*known_models(settings), *calls]}
    choices |= {choice.name: choice for choice in filter(None, [*aliased.values(), default])}
    for name, choice in choices.items():
        row = _describe(choice, home) if choice else Row(model=name, lane=name.partition("/")[0])
        row.calls = calls.get(name, 0)
        row.used = row.calls > 0
        row.default = default is not None and name == default.name
        row.aliases = tuple(alias for alias, meant in aliased.items() if meant.name == name)
        yield row
    yield from _without_a_lane(home, settings, set(choices))


def _without_a_lane(home: Home, settings: Settings, listed: set[str]) -> Iterator[Row]:
    """Catalogue entries for kinds that need an address from the user, such as Azure."""
    covered = {lane.kind for lane in settings.all_lanes.values() if not lane.host.open_ended}
    for model_id, entry in catalog.entries().items():
        for kind in entry.kinds:
            if kind not in covered and f"{kind}/{model_id}" not in listed:
                row = _describe(
                    resolve(f"{kind}/{model_id}", Settings(lanes={kind: Lane(kind)})), home
                )
                row.usable, row.note = False, f"Needs a lane of kind {kind} that serves it."
                yield row


def _describe(choice: Choice, home: Home) -> Row:
    model = choice.model
    problem = note = obstacle(home, choice.lane_name, choice.lane)
    if (weights := model.weights) and not file_on_disk(home.cache, weights):
        size = f" {weights.download_gb:g} GB" if weights.download_gb else ""
        problem = weights.path and f"There is no file {weights.path}."
        note = problem or f"Downloads{size} on first use."
    if choice.name == LOCAL_DEFAULT:
        note = f"The first to be had of {', '.join(catalog.default_local_ids())}."
    return Row(
        model=choice.name,
        lane=choice.lane_name,
        vendor=model.vendor,
        context=model.context,
        max_output=model.max_output,
        reasoning=model.reasoning,
        price=choice.price(),
        in_catalogue=choice.name == LOCAL_DEFAULT or catalog.find(choice.id) is not None,
        usable=not problem,
        note=note,
    )


def _cells(row: Row) -> tuple[str, ...]:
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
