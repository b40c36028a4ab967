"""What the agent knows about models: which are small, and which it may pick for a subagent."""

from contextlib import suppress

from byline.core.config import Settings
from byline.core.errors import UsageError
from byline.llm.routing import choose, known_models, resolve
from byline.llm.routing.names import models_of

_SMALL_CONTEXT = 16_384


def is_small(model: str | None, settings: Settings, private: bool) -> bool:
    try:
        choice = choose(model, None, settings, private=private)
    except UsageError:
        return False  # The call itself will say what is wrong.
    own = settings.models.get(choice.name)
    if own and own.toolset:
        return own.toolset == "small"
    return choice.lane.kind == "local" or 0 < (choice.model.context or 0) <= _SMALL_CONTEXT


def menu(settings: Settings, private: bool) -> list[str]:
    """A line for each route that the user described, and for each lane that they wrote down."""
    described = {name: it.description for name, it in settings.routes.items() if it.description}
    routes = [f"{_priced(name, settings)}: {words}" for name, words in described.items()]
    lanes = [name for name, lane in settings.lanes.items() if lane.first_party or not private]
    known = sorted(known_models(settings), key=lambda name: name not in settings.models)
    on_lanes = {lane: [model for model in known if model.startswith(f"{lane}/")] for lane in lanes}
    priced = {lane: [_priced(it, settings) for it in ours[:4]] for lane, ours in on_lanes.items()}
    return [*routes, *(", ".join(it) or f"{lane}/ID" for lane, it in priced.items())]


def _priced(name: str, settings: Settings) -> str:
    with suppress(UsageError):  # A call to it will say what is wrong.
        if price := resolve(name, settings).price():
            return f"{name} (${price.input:g}/${price.output:g})"
    return name


def unapproved(name: str, parents: str | None, settings: Settings, private: bool) -> list[str]:
    """The lanes that a subagent would need and that the user has not put within its reach."""
    wanted, own = resolve(name, settings), choose(parents, None, settings, private=private)
    if private and not any(it.lane.first_party for it in models_of(wanted, settings)):
        raise UsageError(f"This session is private, and {name} is not a first-party model.")
    if wanted.route and settings.routes[wanted.route].description:
        return []
    within = {*settings.lanes, *settings.models, *(it.name for it in models_of(own, settings))}
    # A local model is weighed by itself, since naming one can start a large download.
    needed = [
        it.name if it.lane.kind == "local" else it.lane_name
        for it in models_of(wanted, settings)
        if within.isdisjoint((it.name, it.lane_name)) and (it.lane.first_party or not private)
    ]
    return list(dict.fromkeys(needed))
