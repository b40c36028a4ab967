"""Everyday settings, and the approvals that last."""

import re

from aiohttp import web

from byline.core.config import Settings
from byline.core.config.load import change_settings
from byline.core.errors import NotFound, UsageError
from byline.core.hosts import check_entry
from byline.core.system.timetable import check_zone, local_zone, zone_names
from byline.interfaces.web.forms import changed_fields, dollars, figure
from byline.interfaces.web.model_checks import check_model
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
from byline.interfaces.web.picker import picker_for
from byline.llm.routing.permits import serves_private
from byline.store.access import grants

routes = web.RouteTableDef()

_HERE = "/control/settings"


@routes.get(_HERE)
@reads
def settings_page(request: web.Request) -> web.Response:
    settings = settings_of(request)
    picker = picker_for(request)
    own = [it for group in picker.groups for it in group.names if it in picker.first_party]
    return page(
        request,
        "settings.html",
        fields=_fields(settings),
        zones=zone_names(),
        machine_zone=local_zone(),
        private_models=[*dict.fromkeys(filter(None, [settings.privacy.model, *own]))],
        hosts=settings.network.allow,
        grants=grants.list_grants(database_of(request)),
        saved="saved" in request.query,
    )


def _fields(settings: Settings) -> dict[str, str]:
    return {
        "time_zone": settings.timezone or "",
        "private_model": settings.privacy.model or "",
        "mode": settings.mode,
        "turn_limit": figure(settings.limits.cost),
    }


@routes.post(_HERE)
@writes
def save_settings(request: web.Request) -> web.Response:
    settings = settings_of(request)
    changed = changed_fields(request, _fields(settings))
    changes: dict[tuple[str, ...], object] = {}
    if (zone := changed.get("time_zone")) is not None:
        changes["timezone",] = check_zone(zone) if zone else None
    if (model := changed.get("private_model")) is not None:
        if model:
            check_model(request, model)
        if model and not serves_private(model, settings):
            raise UsageError(f"{model} is a third party's, so it cannot answer in private.")
        changes["privacy", "model"] = model or None
    if "mode" in changed:
        changes["mode",] = changed["mode"] or None
    if "turn_limit" in changed:
        if (limit := dollars(changed["turn_limit"])) == 0:
            raise UsageError("A turn's limit must be more than 0.")
        changes["limits", "cost"] = limit
    change_settings(request.app[MANAGER].services.home.config, changes)
    return go_to(f"{_HERE}?saved")


@routes.post(f"{_HERE}/hosts")
@writes
def change_hosts(request: web.Request) -> web.Response:
    typed, remove = form(request, "host", "remove")
    try:
        added = [check_entry(it) for it in re.findall(r"[^,\s]+", typed)]
    except ValueError as error:
        raise UsageError(f"That cannot be allowed: {error}.") from None
    if not (added or remove):
        raise UsageError("Name a host, such as example.com.")
    hosts = [it for it in settings_of(request).network.allow if it != remove]
    allowed = [*dict.fromkeys([*hosts, *added])] or None
    change_settings(request.app[MANAGER].services.home.config, {("network", "allow"): allowed})
    return go_to(_HERE)


@routes.post(f"{_HERE}/revoke")
@writes
def revoke_approval(request: web.Request) -> web.Response:
    kind, subject, session = form(request, "kind", "subject", "session")
    if not grants.revoke(database_of(request), subject, kind=kind, session=session):
        raise NotFound("That approval has been taken back already.")
    return go_to(_HERE)
