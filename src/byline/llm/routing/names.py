"""From a name that the user typed to one model on one lane."""

import re
from collections.abc import Callable, Hashable
from pathlib import PurePath
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from byline.core import catalog
from byline.core.catalog import CatalogEntry, Model, Price, Weights
from byline.core.config import LOCAL_DEFAULT, Lane, ModelSettings, Settings
from byline.core.conversation import ChosenBy
from byline.core.errors import UsageError, did_you_mean
from byline.llm.routing.facts import FREE, gather, set_fields, vendor_price

T = TypeVar("T")

_REASONS: dict[ChosenBy | None, str] = {
    "flag": "you named it with --model",
    "chat": "you picked it with /model",
    "page": "you picked it on the web page",
    "api": "you named it through the API",
    "editor": "you picked it in your editor",
    "channel": "its channel names it",
    "schedule": "its schedule names it",
    "model": "{} picked it for this subagent",
    "parent": "a subagent keeps its parent's model unless it is given another",
    None: "the caller named it",
}
_MOST_REMEMBERED = 1000
_OLLAMAS_CLOUD = re.compile(r":(.*-)?cloud$", re.IGNORECASE)  # Your server passes these on.


class Trial(Struct, frozen=True):
    """A conversation's place in an experiment."""

    experiment: str
    arm: str
    conversation: str


class Choice(Struct, frozen=True):
    """One model on one lane, and why it was chosen."""

    lane_name: str
    lane: Lane
    id: str
    upstream: str  # The host's name for the model.
    model: Model
    priced_as: str
    requested: str = ""
    reason: str = ""
    route: str | None = None  # Set if the name was a route's. This is then its first model.
    rule: int | None = None  # The number of the route's rule that listed it.
    also: tuple[str, ...] = ()  # The ids and likes of the user's entries for the same deployment.
    chooser: str | None = None  # The model that picked it for a subagent.
    trial: Trial | None = None
    # As in `Facts`:
    stated: frozenset[str] = frozenset()
    is_guessed: bool = False
    priced_like: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.lane_name}/{self.id}"

    def as_listed(self, listed: Model) -> "Choice":
        """With what its lane says of it, except where the user has said otherwise."""
        facts = {k: v for k, v in set_fields(listed, Model).items() if k not in self.stated}
        return replace(self, model=replace(self.model, **facts))

    def price(self) -> Price | None:
        """Its own, or failing that its stand-in's, so that limits on money still apply."""
        return self.own_price() or (vendor_price(it) if (it := self.priced_instead()) else None)

    def own_price(self) -> Price | None:
        provider = self.lane.host.prices
        return self.model.price or (
            catalog.list_price(provider, self.priced_as) if provider else None
        )

    def priced_instead(self) -> str | None:
        """The model whose price is used, if this one's is not known."""
        if not self.lane.host.prices or self.own_price():
            return None
        return next(filter(vendor_price, self.priced_like), None)


def choose(
    name: str | None,
    chosen_by: ChosenBy | None,
    settings: Settings,
    chooser: str | None = None,
    private: bool = False,
) -> Choice:
    """The model for a call, and why."""
    if name:
        requested, reason = name, _REASONS[chosen_by].format(chooser)
    elif private and settings.privacy.model:
        requested, reason = settings.privacy.model, "it is your default for private sessions"
    elif settings.default:
        requested, reason = settings.default, "it is your default"
    else:
        requested, reason = LOCAL_DEFAULT, "you have set no default"
    choice = resolve(requested, settings)
    if requested.lower() in settings.aliases:
        reason += f", by the alias {requested}"
    elif not choice.route and choice.model.weights and choice.model.weights.path:
        requested = choice.name  # A receipt's hash covers this, so it must hold no path.
    return replace(choice, requested=requested, reason=reason, chooser=chooser)


def resolve(name: str, settings: Settings) -> Choice:
    return remembered(
        settings, name, lambda: _resolve(follow_aliases(name.strip(), settings), settings)
    )


def remembered(settings: Settings, key: Hashable, work_out: Callable[[], T]) -> T:
    """For what depends only on the settings and on `key`."""
    found: T | None = settings.memo.get(key)
    if found is None:
        if len(settings.memo) > _MOST_REMEMBERED:
            settings.memo.clear()
        found = settings.memo[key] = work_out()
    return found


def member(name: str, table: str, settings: Settings) -> Choice:
    """`table` is the one in config.toml that lists it."""
    try:
        if follow_aliases(name, settings).lower() in settings.routes:
            raise UsageError("A route cannot hold another route.")
        return resolve(name, settings)
    except UsageError as error:
        raise UsageError(f"{table} in config.toml: {error}") from None


def members(name: str, settings: Settings) -> list[Choice]:
    """Every model that a route could use, its experiment's among them."""
    route = settings.routes[name]
    listed = [(m, f"routes.{name}") for it in (route, *route.rules) for m in it.models]
    if found := settings.experiment_on(name):
        listed += [(m, f"experiments.{found[0]}") for m in (*found[1].arms, *found[1].shadows)]
    return [member(*it, settings) for it in listed]


def models_of(choice: Choice, settings: Settings) -> list[Choice]:
    return members(choice.route, settings) if choice.route else [choice]


def _resolve(name: str, settings: Settings) -> Choice:
    if name.lower() in settings.routes:
        # A wrong name anywhere in it is an error now, and not on the day that it is needed.
        return replace(members(name.lower(), settings)[0], route=name.lower())
    if name.startswith("/") and name.lower().endswith(".gguf") and name.isprintable():
        return _local(PurePath(name).name, Weights(path=name))
    lane_name, _, model_id = name.partition("/")
    lane_name = lane_name.lower()
    lane = settings.all_lanes.get(lane_name)
    if lane is None or not model_id or not name.isprintable():
        raise UsageError(_unknown(name, settings))
    for defined, own in settings.models.items():
        if defined.lower() == name.lower():
            return _with_same_deployment(lane_name, lane, defined.partition("/")[2], own, settings)
    if name.lower() == LOCAL_DEFAULT:
        return _local("default", None)
    if "," in model_id:
        raise UsageError(f"{name!r} has a comma. Name one model here, or list several in a route.")
    if lane.kind == "local" and (hub := re.fullmatch(r"([\w.-]+/[\w.-]+)(?:[:/](.+))?", model_id)):
        return _from_hub(model_id, hub[1], hub[2], settings)
    choice = _with_same_deployment(lane_name, lane, model_id, ModelSettings(), settings)
    if lane.kind == "local" and not choice.model.weights:
        raise UsageError(_unknown(name, settings))
    return choice


def known_models(settings: Settings) -> list[str]:
    """The suggested models on every lane that is sure to serve them, and the user's own."""
    listed = [
        f"{name}/{model_id}"
        for name, lane in settings.all_lanes.items()
        if not lane.host.open_ended
        for model_id in catalog.suggested().get(lane.kind, ())
    ]
    return list(dict.fromkeys([LOCAL_DEFAULT, *listed, *settings.models]))


def known_names(settings: Settings) -> list[str]:
    return [*settings.routes, *settings.aliases, *known_models(settings)]


def follow_aliases(name: str, settings: Settings) -> str:
    followed: list[str] = []
    while name.lower() in settings.aliases:
        if name.lower() in followed:
            circle = " -> ".join([*followed, name])
            raise UsageError(f"The aliases in config.toml go round in a circle: {circle}.")
        followed.append(name.lower())
        name = settings.aliases[name.lower()]
    return name


def canonical(model_id: str) -> str:
    """One spelling for an id, its dated snapshots, and a reseller's form with dots."""
    found = catalog.find(model_id) or catalog.find(model_id.replace(".", "-"))
    return found[0] if found else model_id.lower()


def _with_same_deployment(
    lane_name: str, lane: Lane, model_id: str, own: ModelSettings, settings: Settings
) -> Choice:
    """A deployment is the same model, at the same price, under whichever name it is called."""
    deployment, also = canonical(own.upstream or model_id), []
    for name, other in settings.models.items():
        other_lane, _, other_id = name.partition("/")
        if other_lane == lane_name and canonical(other.upstream or other_id) == deployment:
            also += [other_id, other.like or other_id]
            own = replace(
                own,
                like=own.like or other.like,
                vendor=own.vendor or other.vendor,
                price=own.price or other.price,
            )
    return replace(_on_lane(lane_name, lane, model_id, own), also=tuple(also))


def _on_lane(lane_name: str, lane: Lane, model_id: str, own: ModelSettings) -> Choice:
    found = catalog.find(own.like or own.upstream or model_id) or catalog.find(model_id)
    entry_id, entry = found or ("", CatalogEntry())
    upstream = own.upstream or model_id
    if model_id.lower() == entry_id and not own.upstream and not lane.host.open_ended:
        model_id, upstream = entry_id, entry.upstream.get(lane.kind, entry_id)
    if lane.first_party and _OLLAMAS_CLOUD.search(upstream):
        lane = replace(lane, first_party=False)
    priced_as = entry.upstream.get(lane.kind, entry_id) if own.like else upstream
    model, stated, is_guessed, priced_like = gather(lane, upstream, entry_id, own)
    choice = Choice(lane_name, lane, model_id, upstream, model, priced_as)
    return replace(choice, stated=stated, is_guessed=is_guessed, priced_like=priced_like)


def _from_hub(model_id: str, repo: str, file: str | None, settings: Settings) -> Choice:
    for entry_id, entry in catalog.entries().items():
        if not file and entry.weights and (entry.weights.repo or "").lower() == repo.lower():
            return resolve(f"local/{entry_id}", settings)
    return _local(model_id, Weights(repo=repo, file=file))


def _local(model_id: str, weights: Weights | None) -> Choice:
    lane = Settings().all_lanes["local"]
    return Choice("local", lane, model_id, model_id, Model(price=FREE, weights=weights), model_id)


def _unknown(name: str, settings: Settings) -> str:
    lane_name, _, model_id = name.lower().partition("/")
    if model_id and lane_name in catalog.kinds() and lane_name not in settings.all_lanes:
        return f"There is no such lane yet. Add [lanes.{lane_name}] with a base_url to config.toml."
    on_own_lanes = [
        f"{lane}/{model_id}"
        for lane in settings.lanes
        if model_id and did_you_mean(lane_name, [lane])
    ]
    advice = did_you_mean(name, [*on_own_lanes, *known_names(settings)])
    return (
        f"There is no model {name!r}.{advice} Models are named LANE/ID: see `byline models --all`."
    )
