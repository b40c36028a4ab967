"""What the agent keeps between conversations: schedules and memory."""

import hashlib

from aiohttp import web

from byline.agent import schedules
from byline.agent.context.memory import Memory
from byline.core.errors import Conflict
from byline.core.system.files import expand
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
from byline.store.sessions import schedules as stored
from byline.store.sessions.records import recent_sessions

routes = web.RouteTableDef()


@routes.get("/control/schedules")
@reads
def schedules_page(request: web.Request) -> web.Response:
    database = database_of(request)
    folders = dict.fromkeys(info.workspace for info in recent_sessions(database, 50))
    found = stored.list_schedules(database)
    return page(request, "schedules.html", schedules=found, workspaces=[*folders])


@routes.post("/control/schedules")
@writes
def change_schedule(request: web.Request) -> web.Response:
    manager = request.app[MANAGER]
    fields = form(request, "remove", "task", "workspace", "when", "zone", "model", "private")
    remove, task, folder, when, zone, model, private = map(str.strip, fields)
    if remove:
        stored.remove_schedule(database_of(request), remove)
    else:
        workspace, settings = str(manager.workspace(str(expand(folder)))), settings_of(request)
        cron, at = (when, None) if len(when.split()) >= 5 or when[:1] == "@" else (None, when)
        zone = settings.timezone or zone
        wanted = schedules.ScheduleRequest(
            task, workspace, cron, at, zone, model or None, bool(private)
        )
        stored.add_schedule(database_of(request), schedules.make(wanted, settings))
    return go_to("/control/schedules")


@routes.get("/control/memory")
@reads
def memory_page(request: web.Request) -> web.Response:
    folder = request.app[MANAGER].services.home.memory
    files = Memory(folder, private=True).files()
    return page(
        request,
        "memory.html",
        files=files,
        folder=folder,
        version=_version,
        saved="saved" in request.query,
    )


@routes.post("/control/memory")
@writes
def save_memory(request: web.Request) -> web.Response:
    name, text, version = form(request, "name", "text", "version")

    def edited(old: str) -> str:
        if _version(old) != version:
            raise Conflict(
                f"{name} has changed meanwhile. Copy your text, and load the page again."
            )
        return text.replace("\r\n", "\r\n" if "\r\n" in old else "\n")

    Memory(request.app[MANAGER].services.home.memory, private=True).edit(name, edited)
    return go_to("/control/memory?saved")


def _version(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
