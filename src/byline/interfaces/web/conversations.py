"""Starting, reading and searching conversations."""

from collections.abc import Callable

from aiohttp import web

from byline.agent.entries import Entry, ToolFinished
from byline.agent.session import load_entries
from byline.core.conversation import Image
from byline.core.errors import NotFound
from byline.interfaces.web import thread
from byline.interfaces.web.live import Draft, surroundings
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    session_of,
    settings_of,
    short,
    whole_number,
    writes,
)
from byline.interfaces.web.picker import picker_for
from byline.interfaces.web.reading import SessionReader
from byline.interfaces.web.served import served_here
from byline.interfaces.web.voice import appearance_of
from byline.interfaces.web.workspaces import FIRST_WORKSPACE
from byline.server.sessions.search import search as find_said
from byline.store.sessions.blobs import read_blob
from byline.store.sessions.records import recent_sessions, rename

routes = web.RouteTableDef()

_TO_A_PAGE = 60
_MOST_LISTED = 200
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@routes.get("/")
@reads
def new(request: web.Request) -> web.Response:
    settings, recent = settings_of(request), recent_sessions(database_of(request), 50)
    if not settings.default and not recent:
        return go_to("/welcome")
    folders = dict.fromkeys([*(short(info.workspace) for info in recent), FIRST_WORKSPACE])
    stored = name if (name := request.query.get("stored")) in settings.all_lanes else None
    return page(
        request, "new.html", workspaces=[*folders], stored=stored, **_choices(request, None)
    )


@routes.get("/c/{id}")
@reads
def conversation(request: web.Request) -> web.Response:
    reader = SessionReader(request.app[MANAGER], session_of(request))
    entries, info = reader.entries, reader.info
    end = min(whole_number(request, "before") or len(entries), len(entries))
    if (wanted := whole_number(request, "at")) is not None:
        end = thread.reach_on(entries, wanted, _TO_A_PAGE // 2)
    start, state = thread.reach_back(entries, end, _TO_A_PAGE), reader.state()
    return page(
        request,
        "conversation.html",
        info=info,
        state=state,
        items=reader.html(start, end).values(),
        around=surroundings(reader, Draft(info.id), state, []),
        suspected=[it for it in served_here(request, info.id) if it.warns],
        earlier=start,
        later=end if end < len(entries) else None,
        voice=settings_of(request).voice,
        appearance=appearance_of(settings_of(request).voice),
        unsettled=max(start, thread.unsettled(entries)),
        **_choices(request, state.model),
    )


@routes.post("/c/{id}/title")
@writes
def retitle(request: web.Request) -> web.Response:
    session = session_of(request).id
    rename(database_of(request), session, *form(request, "title"))
    return go_to(f"/c/{session}")


@routes.get("/c/{id}/picture/{position:[0-9]{1,9}}/{part:[0-9]{1,4}}")
@reads
def picture(request: web.Request) -> web.Response:
    """One that the user attached, or that a tool returned."""
    part = int(request.match_info["part"])
    return _image(request, lambda entry: thread.pictures(entry).get(part))


@routes.get("/c/{id}/frame/{position:[0-9]{1,9}}")
@reads
def frame(request: web.Request) -> web.Response:
    """One of a filmstrip."""
    return _image(request, lambda entry: entry.frame if isinstance(entry, ToolFinished) else None)


def _image(request: web.Request, image_in: Callable[[Entry], Image | None]) -> web.Response:
    position = int(request.match_info["position"])
    database, session = database_of(request), session_of(request).id
    for found in map(image_in, load_entries(database, session, position, position + 1)):
        if found and found.blob and found.media_type in _PICTURES:
            data = read_blob(database, session, found.blob)
            return web.Response(body=data, content_type=found.media_type)
    raise NotFound("There is no such picture.")


@routes.get("/search")
@reads
def search(request: web.Request) -> web.Response:
    manager, query = request.app[MANAGER], request.query.get("q", "").strip()[:500]
    if not query:
        everything = manager.queries.summaries(recent_sessions(database_of(request), _MOST_LISTED))
        return page(request, "search.html", query="", hits=[], sessions=everything)
    hits = find_said(database_of(request), query)
    return page(request, "search.html", query=query, hits=hits, sessions=[])


def _choices(request: web.Request, chosen: str | None) -> dict[str, object]:
    return {"picker": picker_for(request, chosen), "default_mode": settings_of(request).mode}
