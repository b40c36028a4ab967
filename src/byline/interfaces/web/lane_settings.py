"""Adding, changing and removing a lane, and its key."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from aiohttp import web

from byline.core import catalog
from byline.core.config import Lane, Settings
from byline.core.config.keys import (
    check_key,
    key_source,
    key_variable,
    remove_key,
    store_key,
    stored_keys,
    takes_a_key,
)
from byline.core.config.load import change_settings
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.core.hosts import is_address
from byline.interfaces.web.forms import changed_fields, confirm
from byline.interfaces.web.model_checks import confirm_removal
from byline.interfaces.web.pages import MANAGER, form, go_to, link, settings_of, short, writes

routes = web.RouteTableDef()

_DIALECTS = {
    "chat": "OpenAI-compatible (most are)",
    "responses": "OpenAI's Responses API",
    "messages": "Anthropic-compatible",
}
_ADDRESS_RULE = "Write the base URL as in https://api.example.com/v1, with no password or ?query."


class KeyPlace(NamedTuple):
    """Where a lane's key is kept and sent."""

    host: str
    file: str
    is_stored: bool
    variable: str | None  # Set if the key comes from there.


def key_places(request: web.Request) -> dict[str, KeyPlace]:
    home, places = request.app[MANAGER].services.home, {}
    for name, lane in settings_of(request).all_lanes.items():
        if takes_a_key(lane):
            source, file = key_source(home, name, lane), home.keys / name
            variable = source if isinstance(source, str) else None
            places[name] = KeyPlace(_origin(lane.url), short(str(file)), source == file, variable)
    return places


def lane_form(request: web.Request, lane: Lane | None) -> dict[str, Any]:
    """For the macro `lane_fields`."""
    others = [name for name in catalog.kinds() if takes_a_key(Lane(name))]
    return {
        "fields": _fields(lane),
        "kinds": _DIALECTS | {it: it for it in others if it not in _DIALECTS},
        "folder": short(str(request.app[MANAGER].services.home.keys)),
    }


def lane_named(request: web.Request, name: str) -> Lane:
    lanes = settings_of(request).all_lanes
    if name not in lanes:
        raise NotFound(f"There is no lane {name!r}.{did_you_mean(name, lanes)}")
    return lanes[name]


def _fields(lane: Lane | None) -> dict[str, str]:
    if lane is None:
        return {"base_url": "", "kind": "chat", "first_party": ""}
    first_party = "on" if lane.first_party else ""
    return {"base_url": lane.base_url or lane.url, "kind": lane.kind, "first_party": first_party}


@routes.post("/control/lanes")
@writes
def add_lane(request: web.Request) -> web.Response:
    name, url, kind, own = map(str.strip, form(request, "name", "base_url", "kind", "first_party"))
    taken = {*settings_of(request).all_lanes, *stored_keys(request.app[MANAGER].services.home)}
    name = name.lower() or _name_for(_origin(url), taken | set(catalog.kinds()))
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise UsageError("A lane's name is up to 64 letters, digits, - and _.")
    if name in settings_of(request).all_lanes:
        raise UsageError(f"There is a lane {name} already. Choose another name.")
    return _save(request, name, None, {"kind": kind or "chat", "base_url": url, "first_party": own})


@routes.post("/control/lanes/{name}")
@writes
def change_lane(request: web.Request) -> web.Response:
    lane = lane_named(request, name := request.match_info["name"])
    return _save(request, name, lane, changed_fields(request, _fields(lane)))


def _save(
    request: web.Request, name: str, old: Lane | None, fields: dict[str, str]
) -> web.Response:
    home = request.app[MANAGER].services.home
    key, welcome = map(str.strip, form(request, "key", "welcome"))
    if key:
        check_key(key)
    if "base_url" in fields:
        _origin(fields["base_url"])
    changes: dict[tuple[str, ...], object] = {("lanes", name, k): v for k, v in fields.items()}
    if "first_party" in fields:
        changes["lanes", name, "first_party"] = bool(fields["first_party"]) or None

    def check(settings: Settings) -> None:
        lane = settings.all_lanes[name]
        host = _origin(lane.url)
        has_moved = old is None or _origin(old.url) != host
        if lane.first_party and (has_moved or (old and not old.first_party)):
            detail = f"Private conversations and files will be sent to {host}."
            confirm(request, "Do you run this server yourself?", detail, "Yes, it is mine")
        if has_moved and not key and (source := key_source(home, name, lane)):
            detail = (
                f"The key in {short(str(source))} was not given for {host}, and would be sent "
                "there from now on. To avoid that, cancel and enter the new host's key."
            )
            confirm(request, "Send the old key to a new host?", detail, "Send it there")
        if has_moved and (secret := lane.headers or lane.login):
            what = (
                f"The headers {', '.join(lane.headers)}" if secret is lane.headers else "Its login"
            )
            confirm(request, "Send these too?", f"{what} would go to {host}.", "Send them there")
        if has_moved and key:  # First, so that no call can take the old key to the new host.
            remove_key(home, name)

    change_settings(home.config, changes, check)
    if key:
        store_key(home, name, key)
    return go_to(link(f"/control/lanes/{name}", ask=1, saved=1, welcome=welcome))


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise UsageError(_ADDRESS_RULE) from None
    if not is_sound or re.search(r"[\s?#]", url) or "@" in parts.netloc:
        raise UsageError(_ADDRESS_RULE)
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _name_for(origin: str, taken: set[str]) -> str:
    """api.example.com gives "example"."""
    host = urlsplit(origin).hostname or ""
    label = "" if is_address(host) else host.split(".")[-2:][0]
    name = stem = re.sub(r"[^a-z0-9]+", "-", label).strip("-")[:50] or "server"
    number = 1
    while name in taken:
        name = f"{stem}-{(number := number + 1)}"
    return name


@routes.post("/control/lanes/{name}/remove")
@writes
def remove_lane(request: web.Request) -> web.Response:
    home, settings = request.app[MANAGER].services.home, settings_of(request)
    if (name := request.match_info["name"]) not in settings.lanes:
        raise NotFound(f"You have added no lane {name!r}.")

    def is_on_it(model: str | None) -> bool:
        return (model or "").lower().startswith(f"{name}/")

    effect = "Its stored key and its models' prices go too. Receipts stay."
    confirm_removal(request, f"Remove the lane {name}?", effect, is_on_it)
    defaults = {("default",): settings.default, ("privacy", "model"): settings.privacy.model}
    going = [key for key, model in defaults.items() if is_on_it(model)]
    going += [("lanes", name), *(("models", it) for it in settings.models if is_on_it(it))]
    # A ready-made lane of the same name would take the key to another host.
    change_settings(home.config, dict.fromkeys(going), lambda _: remove_key(home, name))
    return go_to("/control")


@routes.post("/control/key")
@writes
def set_key(request: web.Request) -> web.Response:
    name, key, action = form(request, "lane", "key", "action")
    home = request.app[MANAGER].services.home
    was_stored = name in stored_keys(home)
    if action != "remove":
        keep_key(request, name, key)
        return go_to(link("/control", stored=name, replaced=was_stored))
    if not was_stored:
        raise NotFound(f"No key is stored for {name!r}.")
    effect = "It is deleted from this machine, and stays valid at its provider."
    lane = settings_of(request).all_lanes.get(name)
    if lane and os.environ.get(variable := key_variable(name, lane) or ""):
        effect += f" The key in {variable} will be sent to {_origin(lane.url)} instead."
    confirm_removal(
        request, f"Remove the key for {name}?", effect, lambda it: it.startswith(f"{name}/")
    )
    remove_key(home, name)
    return go_to(link("/control", removed=name))


def keep_key(request: web.Request, name: str, key: str) -> None:
    places = key_places(request)
    if name not in places:
        raise UsageError(f"No lane of that name takes a key.{did_you_mean(name, places)}")
    store_key(request.app[MANAGER].services.home, name, key.strip())
