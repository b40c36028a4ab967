"""Where calls go: lanes and their kill switches, the catalogue, and routes."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from byline.core.config import Lane
from byline.core.config.keys import key_source, obstacle, store_key, takes_a_key
from byline.core.config.load import change_settings, set_default
from byline.core.errors import UsageError
from byline.evals.live.offer import live_command
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    link,
    page,
    reads,
    settings_of,
    writes,
)
from byline.llm.routing import resolve
from byline.llm.routing.names import member
from byline.llm.routing.routes import Cooldown, in_words
from byline.llm.routing.switches import DISABLE, covering, disabled_by, target_for
from byline.server import switches
from byline.server.reports.models import model_rows
from byline.store.ledger import browsing, lanes
from byline.store.ledger.spending import calls_by_model

routes = web.RouteTableDef()

_RECENT_CALLS = 500


class Health(NamedTuple):
    """How a lane stands: its key, its switch and its recent calls."""

    name: str
    lane: Lane
    key: str | None  # Where it is, and never what.
    obstacle: str | None
    off_by: str | None  # The switch.
    cooling: Cooldown | None
    calls: int
    failures: int


@routes.get("/control")
@reads
def lanes_page(request: web.Request) -> web.Response:
    manager = request.app[MANAGER]
    home, settings = manager.services.home, settings_of(request)
    database = database_of(request)
    off, cooling = database.query(lanes.switches), database.query(lanes.cooling)
    fixed = disabled_by(os.environ.get(DISABLE, ""), settings)
    yesterday = browsing.Selection((datetime.now(UTC) - timedelta(1)).isoformat())
    calls = browsing.latest(database, yesterday, None, _RECENT_CALLS)

    def health(name: str, lane: Lane) -> Health:
        targets = (f"lane:{name}", name, f"vendor:{lane.host.vendor}", lane.host.vendor)
        ended = [it.status for it in calls if it.lane == name and it.status in ("ok", "error")]
        source = key_source(home, name, lane)
        return Health(
            name,
            lane,
            "a stored file" if isinstance(source, Path) else source,
            obstacle(home, name, lane),
            next((it for it in targets if it in off or it in fixed), None),
            next((it for at, it in cooling.items() if at.partition("/")[0] == name), None),
            len(ended),
            ended.count("error"),
        )

    every = [health(*it) for it in settings.all_lanes.items()]
    shown = [it for it in every if not it.obstacle or it.name in settings.lanes]
    keyed = [name for name, lane in settings.all_lanes.items() if takes_a_key(lane)]
    check = offered_check(request)
    return page(request, "lanes.html", lanes=shown, keyed=keyed, off=off, fixed=fixed, check=check)


@routes.post("/control/switch")
@writes
def switch(request: web.Request) -> web.Response:
    action, target, reason = form(request, "action", "target", "reason")
    if action not in ("kill", "revive"):
        raise UsageError("The action is kill or revive.")
    find_target = partial(target_for, settings=settings_of(request))
    if action == "kill":
        switches.kill(database_of(request), find_target(target), reason)
    else:
        switches.revive(database_of(request), target, reason, find_target)
    return go_to("/control")


@routes.post("/control/key")
@writes
def set_key(request: web.Request) -> web.Response:
    name, key = form(request, "lane", "key")
    keep_key(request, name, key)
    return go_to(link("/control", stored=name))


def offered_check(request: web.Request) -> str | None:
    """The command that tries the lane whose key has just been stored, if one has."""
    name, settings = request.query.get("stored"), settings_of(request)
    return live_command(name, settings) if name and name in settings.all_lanes else None


def keep_key(request: web.Request, name: str, key: str) -> None:
    services = request.app[MANAGER].services
    if not (lane := settings_of(request).all_lanes.get(name)) or not takes_a_key(lane):
        raise UsageError("No lane of that name takes a key.")
    store_key(services.home, name, key.strip())


@routes.get("/control/models")
@reads
def models_page(request: web.Request) -> web.Response:
    manager = request.app[MANAGER]
    facts = manager.services.home, settings_of(request), calls_by_model(database_of(request))
    rows = list(model_rows(*facts))
    return page(
        request, "models.html", rows=rows, route_is_default=facts[1].default in facts[1].routes
    )


@routes.post("/control/default")
@writes
def choose_default(request: web.Request) -> web.Response:
    services, (model,) = request.app[MANAGER].services, form(request, "model")
    is_route = resolve(model, settings_of(request)).route
    set_default(services.home.config, model)
    return go_to("/control/routes" if is_route else "/control/models")


@routes.get("/control/routes")
@reads
def routes_page(request: web.Request) -> web.Response:
    services = request.app[MANAGER].services
    settings = settings_of(request)
    off = {*database_of(request).query(lanes.switches)}
    off.update(disabled_by(os.environ.get(DISABLE, ""), settings))

    def trouble(route: str, model: str) -> str | None:
        try:
            choice = member(model, route, settings)
        except UsageError as error:
            return str(error)
        if off & covering(choice):
            return "Switched off"
        return obstacle(services.home, choice.lane_name, choice.lane) and "No key"

    return page(request, "routes.html", settings=settings, trouble=trouble, in_words=in_words)


@routes.post("/control/routes")
@writes
def save_route(request: web.Request) -> web.Response:
    name, models, description, action = form(request, "name", "models", "description", "action")
    services, key = request.app[MANAGER].services, ("routes", name := name.strip().lower())
    if action == "remove":
        if name in (settings_of(request).default, settings_of(request).privacy.model):
            raise UsageError(f"{name} is a default. Choose another first.")
        change_settings(services.home.config, {key: None})
    elif action == "add" and name in settings_of(request).routes:
        raise UsageError(f"There is a route {name} already. Edit it, or choose another name.")
    else:
        listed = [line.strip() for line in models.splitlines() if line.strip()]
        changes = {(*key, "models"): listed, (*key, "description"): description.strip() or None}
        change_settings(services.home.config, changes, lambda new: resolve(name, new))
    return go_to("/control/routes")
