"""Starting, reading and searching conversations."""

import asyncio
from base64 import b64decode
from pathlib import Path

from aiohttp import web

from byline.agent import recall
from byline.agent.context import ranking
from byline.agent.entries import UserMessage, decode
from byline.core.config import LOCAL_DEFAULT, Settings
from byline.core.config.keys import obstacle
from byline.core.conversation import Image
from byline.core.errors import NotFound
from byline.core.system.files import expand
from byline.interfaces.web import thread
from byline.interfaces.web.live import Draft, surroundings
from byline.interfaces.web.pages import HOST, form, go_to, page, session_of, short, whole_number
from byline.interfaces.web.reading import Reader
from byline.llm.routing import known_models
from byline.server.sessions.manager import SessionManager
from byline.store.ledger.spending import calls_by_model
from byline.store.sessions.records import find_session, recent_sessions
from byline.store.sessions.transcripts import read_transcript

routes = web.RouteTableDef()

_TO_A_PAGE = 60
_MOST_FOUND = 30
_MOST_LISTED = 200
_FIRST_WORKSPACE = "~/Byline"
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@routes.get("/")
async def new(request: web.Request) -> web.Response:
    manager = request.app[HOST]
    settings, recent = manager.services.settings(), recent_sessions(manager.database, 50)
    if not settings.default and not recent:
        return go_to("/welcome")
    folders = dict.fromkeys([*(short(info.workspace) for info in recent), _FIRST_WORKSPACE])
    return page(request, "new.html", workspaces=[*folders], **_choices(manager, settings, None))


@routes.post("/workspace")
async def workspace(request: web.Request) -> web.Response:
    """The absolute path of a folder as it was typed. Only the one that is offered is made."""
    (typed,) = await form(request, "workspace")
    if (folder := expand(typed.strip())) == expand(_FIRST_WORKSPACE):
        folder.mkdir(exist_ok=True)
    return web.json_response(str(request.app[HOST].workspace(str(folder))))


@routes.get("/c/{id}")
async def conversation(request: web.Request) -> web.Response:
    manager = request.app[HOST]
    reader = Reader(manager, session_of(request))
    entries, info = reader.entries, reader.info
    end = min(whole_number(request, "before") or len(entries), len(entries))
    if (wanted := whole_number(request, "at")) is not None:
        end = thread.reach_on(entries, wanted, _TO_A_PAGE // 2)
    start, standing = thread.reach_back(entries, end, _TO_A_PAGE), reader.standing()
    return page(
        request,
        "conversation.html",
        info=info,
        standing=standing,
        items=reader.html(start, end).values(),
        around=surroundings(reader, Draft(info.id), None),
        earlier=start,
        later=end if end < len(entries) else None,
        unsettled=max(start, thread.unsettled(entries)),
        **_choices(manager, manager.services.settings(), standing.model),
    )


@routes.get("/c/{id}/picture/{position:[0-9]{1,9}}/{part:[0-9]{1,4}}")
async def picture(request: web.Request) -> web.Response:
    """One that the user attached."""
    position, part = int(request.match_info["position"]), int(request.match_info["part"])
    rows = read_transcript(request.app[HOST].database, session_of(request).id, position)
    entry = decode(rows[0].entry) if rows else None
    for found in entry.message.parts[part : part + 1] if isinstance(entry, UserMessage) else ():
        if isinstance(found, Image) and found.media_type in _PICTURES:
            return web.Response(body=b64decode(found.data), content_type=found.media_type)
    raise NotFound("There is no such picture.")


@routes.get("/search")
async def search(request: web.Request) -> web.Response:
    manager, query = request.app[HOST], request.query.get("q", "").strip()[:500]
    if not query:
        everything = map(manager.summary, recent_sessions(manager.database, _MOST_LISTED))
        return page(request, "search.html", query="", hits=[], sessions=[*everything])
    said = recall.said(query, manager.database, private=True, asker=None)
    best = await asyncio.to_thread(ranking.best, query, said, _MOST_FOUND)
    hits = [(find_session(manager.database, it.session), it, text) for it, text in best]
    return page(request, "search.html", query=query, hits=hits, sessions=[])


def _choices(manager: SessionManager, settings: Settings, chosen: str | None) -> dict[str, object]:
    """For the model picker: the routes, and each usable lane's models."""
    groups = {"Routes": [*settings.routes], "Aliases": [*settings.aliases]}
    # The catalogue cannot know what a server of the user's own has.
    named = [settings.default, settings.privacy.model, *calls_by_model(manager.database)]
    named += [model for route in settings.routes.values() for model in route.models]
    models = dict.fromkeys([*known_models(settings), *filter(None, named)])
    for name, lane in settings.all_lanes.items():
        if not obstacle(manager.services.home, name, lane):
            label = f"{name} (first-party)" if lane.first_party else name
            groups[label] = [it for it in models if it.startswith(f"{name}/")]
    if chosen and not any(chosen in names for names in groups.values()):
        groups = {"Chosen": [chosen]} | groups
    default = settings.default or LOCAL_DEFAULT
    return {
        "groups": {label: names for label, names in groups.items() if names},
        "third_parties": [
            name for name, lane in settings.all_lanes.items() if not lane.first_party
        ],
        "chosen": chosen,
        "default": Path(default).name if default.startswith("/") else default,
        "private_default": settings.privacy.model or default,
    }
