"""From the name that an outside client sends, which often has no lane, to one model on one lane."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from byline.core import catalog
from byline.core.config import Settings
from byline.core.conversation import ModelError
from byline.core.errors import UsageError, did_you_mean
from byline.llm.routing.names import Choice, choose, known_models, known_names

DEFAULT = "default"
_LONGEST = 200

Usable = Callable[[str], bool]  # Whether a lane has a key, and the client's token may use it.


def choose_for_client(name: str, settings: Settings, usable: Usable) -> Choice:
    name = name.strip()
    if not name.isprintable() or len(name) > _LONGEST:
        raise ModelError("bad_request", f"model: must be one line of at most {_LONGEST} characters")
    lane = name.lower().partition("/")[0] if "/" in name else None
    try:
        if name.lower() in settings.aliases or name.lower() in settings.routes:
            return choose(name, None, settings)
        if name.lower() == DEFAULT:
            return replace(choose(None, None, settings), requested=name)
        # A client must not have this machine load any file, or download any repository.
        barred = lane == "local" and name.lower() not in map(str.lower, known_models(settings))
        if lane in settings.all_lanes and not barred:
            return choose(name, None, settings)
        lane = _only_lane(name, settings, usable)
        choice = choose(f"{lane}/{name}", None, settings)
    except UsageError as error:
        raise ModelError("not_found", str(error)) from None
    reason = f"the caller named it, and {lane} is the one usable lane that serves it"
    return replace(choice, requested=name, reason=reason)


def models_for_client(settings: Settings, usable: Usable) -> Iterator[tuple[str, Choice]]:
    for name in known_names(settings):
        with suppress(UsageError):  # An alias may point nowhere.
            if (choice := choose(name, None, settings)).route or usable(choice.lane_name):
                yield name, choice


def _only_lane(name: str, settings: Settings, usable: Usable) -> str:
    serving = _lanes_serving(name, settings)
    lanes = [lane for lane in serving if usable(lane)]
    if len(lanes) == 1:
        return lanes[0]
    if lanes:
        raise ModelError(
            "bad_request",
            f"Several lanes serve {name}: {', '.join(lanes)}. Name one, as in {lanes[0]}/{name}, "
            f'or add "{name}" = "{lanes[0]}/{name}" under [aliases] in config.toml.',
        )
    if serving:
        raise ModelError(
            "not_found",
            f"No usable lane serves {name}. These would, if they had a key and this token might "
            f"use them: {', '.join(serving)}. See `byline keys list`.",
        )
    advice = did_you_mean(name, known_names(settings))
    raise ModelError(
        "not_found",
        f"No lane is known to serve {name!r}.{advice} Name it as LANE/ID, or add an alias for it "
        "in config.toml.",
    )


def _lanes_serving(name: str, settings: Settings) -> list[str]:
    listed = {
        lane
        for lane, _, model in (m.partition("/") for m in known_models(settings))
        if model.lower() == name.lower()
    }
    vendor = None
    if found := catalog.find(name):
        vendor = found[1].vendor
    elif "/" not in name:
        vendor = catalog.family(name).vendor
    return [
        lane_name
        for lane_name, lane in settings.all_lanes.items()
        if lane_name in listed or (vendor and lane.host.vendor == vendor)
    ]
