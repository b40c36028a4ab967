"""The Schedules page."""

from aiohttp import web

from byline.agent import schedules
from byline.core.config.load import change_settings
from byline.core.config.settings import LONGEST_APPROVAL_HOURS
from byline.core.errors import UsageError
from byline.interfaces.web import schedule_form
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    settings_of,
    short,
    writes,
)
from byline.interfaces.web.picker import picker_for
from byline.interfaces.web.workspaces import FIRST_WORKSPACE, typed_folder
from byline.server.schedule_status import schedule_statuses
from byline.store.sessions import schedules as stored
from byline.store.sessions.records import recent_sessions

routes = web.RouteTableDef()

_HERE = "/control/schedules"


@routes.get(_HERE)
@reads
def schedules_page(request: web.Request) -> web.Response:
    database, settings = database_of(request), settings_of(request)
    used = [short(info.workspace) for info in recent_sessions(database, 50)]
    return page(
        request,
        "schedules.html",
        schedules=sorted(schedule_statuses(database), key=lambda it: it.next is None),
        workspaces=[*dict.fromkeys([*used, FIRST_WORKSPACE])],
        picker=picker_for(request),
        choices=schedule_form,
        zone=settings.timezone,
        has_channel=bool(settings.channels),
        approval_hours=settings.limits.approval_hours,
    )


@routes.post(_HERE)
@writes
def change_schedule(request: web.Request) -> web.Response:
    fields = form(request, "remove", "task", "workspace", "zone", "model", "private", "quiet")
    remove, task, folder, zone, model, private, quiet = map(str.strip, fields)
    if remove:
        stored.remove_schedule(database_of(request), remove)
        return go_to(_HERE)
    times = map(str.strip, form(request, *schedule_form.FIELDS))
    cron, at = schedule_form.cron_or_time(dict(zip(schedule_form.FIELDS, times, strict=True)))
    workspace = str(request.app[MANAGER].workspace(str(typed_folder(folder))))
    settings = settings_of(request)
    zone = settings.timezone or zone
    wanted = schedules.ScheduleRequest(
        task, workspace, cron, at, zone, model or None, bool(private), bool(quiet)
    )
    stored.add_schedule(database_of(request), schedules.make(wanted, settings))
    return go_to(_HERE)


@routes.post(f"{_HERE}/wait")
@writes
def set_wait(request: web.Request) -> web.Response:
    try:
        hours = float(form(request, "hours")[0])
    except ValueError:
        hours = 0
    if not 0 < hours <= LONGEST_APPROVAL_HOURS:
        raise UsageError(f"Give a number of hours above 0, and at most {LONGEST_APPROVAL_HOURS}.")
    config = request.app[MANAGER].services.home.config
    change_settings(config, {("limits", "approval_hours"): hours})
    return go_to(_HERE)
