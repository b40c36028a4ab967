"""Names that are well formed, but are probably slips. A host may have a model that is newer."""

from collections.abc import Collection, Iterable

from byline.core import catalog
from byline.core.config import Home, Settings
from byline.core.config.listings import saved_listing
from byline.core.errors import did_you_mean
from byline.llm.routing.names import canonical, known_models, resolve
from byline.llm.routing.switches import covered


def models_heard_of(home: Home, settings: Settings, used: Iterable[str] = ()) -> list[str]:
    """From the catalogue, the user's own entries, past calls and the lanes' lists."""
    names = [*known_models(settings), *used]
    for name, lane in settings.all_lanes.items():
        if listing := saved_listing(home, name, lane):
            names += [f"{name}/{it}" for it in listing.models]
    return list(dict.fromkeys(names))


def doubt_of_model(name: str, settings: Settings, heard_of: Collection[str]) -> str | None:
    """Raises for a name that cannot be a model's."""
    choice = resolve(name, settings)
    if choice.route or choice.name in heard_of or choice.model.weights:
        return None
    if not choice.lane.host.open_ended and catalog.find(choice.id):
        return None
    on_lane = [it for it in heard_of if it.startswith(f"{choice.lane_name}/")]
    if not on_lane and choice.lane.host.open_ended:  # There is nothing to compare it with.
        return None
    # The lane's name, which they all share, would make any two look alike.
    advice = did_you_mean(choice.id, on_lane)
    return f"Byline knows of no model {choice.id} on {choice.lane_name}.{advice}"


def stopped_by(target: str, settings: Settings, heard_of: Iterable[str]) -> list[str]:
    """The models that a switch covers, with those that the settings only name."""
    named = [settings.default, settings.privacy.model, *settings.aliases.values()]
    for route in settings.routes.values():
        named += [model for it in (route, *route.rules) for model in it.models]
    return covered(target, [*heard_of, *(it for it in named if it and "/" in it)], settings)


def doubt_of_target(target: str, settings: Settings, heard_of: Collection[str]) -> str | None:
    """`target` is spelt as `target_for` returns it."""
    if target.removeprefix("lane:") in settings.all_lanes or stopped_by(target, settings, heard_of):
        return None
    lane, _, model_id = target.partition("/")
    if canonical(model_id or lane) in catalog.entries():
        return None
    alike = [it for it in heard_of if not model_id or it.startswith(f"{lane}/")]
    advice = did_you_mean(model_id or lane, alike)
    return f"That covers no model that Byline knows or has called.{advice}"
