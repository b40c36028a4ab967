"""Every model: in the catalogue, usable here, and used."""

from collections.abc import Iterator

from msgspec import Struct

from byline.core import catalog
from byline.core.catalog import Price
from byline.core.config import LOCAL_DEFAULT, Home, Lane, Settings
from byline.core.config.keys import obstacle
from byline.core.config.listings import LaneListing, saved_listing
from byline.core.errors import UsageError
from byline.llm.local.model_cache import file_on_disk
from byline.llm.routing import Choice, known_models, resolve
from byline.llm.routing.speech import is_speech_model


class ModelListing(Struct, kw_only=True):
    """One model in `byline models` and on the page."""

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
    mismatches: int = 0
    default: bool = False
    aliases: tuple[str, ...] = ()
    note: str | None = None


def model_rows(home: Home, settings: Settings, calls: dict[str, int]) -> Iterator[ModelListing]:
    def meaning(name: str) -> Choice | None:
        try:
            return resolve(name, settings)
        except UsageError:  # A lane may be removed after it has been used.
            return None

    default = meaning(settings.default or LOCAL_DEFAULT)
    aliased = {alias: choice for alias in settings.aliases if (choice := meaning(alias))}
    used = [name for name in calls if not is_speech_model(name, settings)]
    choices = {name: meaning(name) for name in [*known_models(settings), *used]}
    choices |= {choice.name: choice for choice in filter(None, [*aliased.values(), default])}
    listings = {name: saved_listing(home, name, lane) for name, lane in settings.all_lanes.items()}
    for name, choice in choices.items():
        row = (
            _describe(_as_listed(choice, listings.get(choice.lane_name)), home)
            if choice
            else ModelListing(model=name, lane=name.partition("/")[0])
        )
        row.calls = calls.get(name, 0)
        row.used = row.calls > 0
        row.default = default is not None and name == default.name
        row.aliases = tuple(alias for alias, meant in aliased.items() if meant.name == name)
        yield row
    yield from _without_a_lane(home, settings, set(choices))


def model_choices(home: Home, settings: Settings) -> dict[str, str]:
    """The routes, aliases and usable models, each with a few words on it."""
    routes = {name: route.description or "A route" for name, route in settings.routes.items()}
    aliases = {alias: f"An alias of {meant}" for alias, meant in settings.aliases.items()}
    usable = {row.model: row.note or "" for row in model_rows(home, settings, {}) if row.usable}
    return routes | aliases | usable


def listed_rows(
    home: Home, settings: Settings, calls: dict[str, int], lane: str, listing: LaneListing
) -> Iterator[ModelListing]:
    """The models that a lane says that it has."""
    for name in sorted(listing.models):
        row = _describe(_as_listed(resolve(f"{lane}/{name}", settings), listing), home)
        row.calls = calls.get(row.model, 0)
        row.used = row.calls > 0
        yield row


def _as_listed(choice: Choice, listing: LaneListing | None) -> Choice:
    listed = listing.models.get(choice.upstream) if listing and choice.is_guessed else None
    return choice.as_listed(listed) if listed else choice


def _without_a_lane(home: Home, settings: Settings, listed: set[str]) -> Iterator[ModelListing]:
    """Catalogue entries for kinds that need an address from the user, such as Azure."""
    covered = {lane.kind for lane in settings.all_lanes.values() if not lane.host.open_ended}
    for kind, model_ids in catalog.suggested().items():
        for model_id in model_ids:
            if kind not in covered and f"{kind}/{model_id}" not in listed:
                row = _describe(
                    resolve(f"{kind}/{model_id}", Settings(lanes={kind: Lane(kind)})), home
                )
                row.usable, row.note = False, f"Needs a lane of kind {kind} that serves it."
                yield row


def _describe(choice: Choice, home: Home) -> ModelListing:
    model = choice.model
    problem = note = obstacle(home, choice.lane_name, choice.lane)
    if (weights := model.weights) and not file_on_disk(home.cache, weights):
        size = f" {weights.download_gb:g} GB" if weights.download_gb else ""
        problem = weights.path and f"There is no file {weights.path}."
        note = problem or f"Downloads{size} on first use."
    if not note and (stand_in := choice.priced_instead()):
        note = f"Priced as {stand_in}."
    if choice.name == LOCAL_DEFAULT:
        note = f"The first to be had of {', '.join(catalog.default_local_ids())}."
    return ModelListing(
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
