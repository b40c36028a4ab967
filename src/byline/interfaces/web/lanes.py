"""The list of lanes, and the kill switches."""

import os
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from byline.core.config import DISABLE, Lane, Settings
from byline.core.config.keys import key_source, obstacle
from byline.core.errors import UsageError
from byline.interfaces.web.forms import confirm
from byline.interfaces.web.lane_settings import key_places, lane_form
from byline.interfaces.web.model_checks import heard_of
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    settings_of,
    writes,
)
from byline.interfaces.web.probes import probe_rows
from byline.interfaces.web.served import served_models
from byline.llm.routing.doubts import doubt_of_target, stopped_by
from byline.llm.routing.routes import Cooldown
from byline.llm.routing.switches import disabled_by, scope_in_words, target_for
from byline.server import switches
from byline.store.ledger import browsing, lanes
from byline.store.ledger.mismatches import mismatches_by_lane

routes = web.RouteTableDef()

_RECENT_CALLS = 500
_MOST_NAMED = 2


class Health(NamedTuple):
    """How a lane stands: its key, its switches and its recent calls."""

    name: str
    lane: Lane
    key: str | None  # Where it is, and never what.
    obstacle: str | None
    own_switch: str | None  # One that covers this lane and no more.
    wider_switches: list[str]
    cooling: Cooldown | None
    calls: int
    failures: int


class Switch(NamedTuple):
    """A switch that is in force."""

    target: str
    reason: str
    covers: str
    doubt: str | None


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
        targets = (f"lane:{name}", name, f"vendor:{lane.host.vendor}", lane.host.vendor or "")
        in_force = [it for it in dict.fromkeys(targets) if it in off or it in fixed]
        alone = scope_in_words(f"lane:{name}", settings)
        own = [it for it in in_force if scope_in_words(it, settings) == alone and it not in fixed]
        ended = [it.status for it in calls if it.lane == name and it.status in ("ok", "error")]
        source = key_source(home, name, lane)
        return Health(
            name,
            lane,
            "a stored file" if isinstance(source, Path) else source,
            obstacle(home, name, lane),
            next(iter(own), None),
            [it for it in in_force if it not in own],
            next((it for at, it in cooling.items() if at.partition("/")[0] == name), None),
            len(ended),
            ended.count("error"),
        )

    every, known = [health(*it) for it in settings.all_lanes.items()], heard_of(request)
    return page(
        request,
        "lanes.html",
        lanes=[it for it in every if not it.obstacle or it.name in settings.lanes],
        switches=[
            Switch(it, why, _coverage(it, settings, known), doubt_of_target(it, settings, known))
            for it, why in (off | fixed).items()
        ],
        fixed=fixed,
        mismatches=database.query(mismatches_by_lane),
        served=served_models(request),
        targets=[*settings.all_lanes, *known],
        places=key_places(request),
        new_lane=lane_form(request, None),
        probe_rows=probe_rows(request),
        query=request.query,
    )


def _coverage(target: str, settings: Settings, known: list[str]) -> str:
    stopped = stopped_by(target, settings, known)
    more = f", and {len(stopped) - _MOST_NAMED} more" if len(stopped) > _MOST_NAMED else ""
    examples = f" That includes {', '.join(stopped[:_MOST_NAMED])}{more}." if stopped else ""
    return f"It covers {scope_in_words(target, settings)}.{examples}"


@routes.post("/control/switch")
@writes
def switch(request: web.Request) -> web.Response:
    action, target, reason = form(request, "action", "target", "reason")
    if action not in ("kill", "revive"):
        raise UsageError("The action is kill or revive.")
    find_target = partial(target_for, settings=settings_of(request))
    if action == "kill":
        target = find_target(target)
        if doubt := doubt_of_target(target, settings_of(request), heard_of(request)):
            confirm(request, "This may stop nothing", doubt, "Switch it off anyway")
        switches.kill(database_of(request), target, reason)
    else:
        switches.revive(database_of(request), target, reason, find_target)
    return go_to("/control")
