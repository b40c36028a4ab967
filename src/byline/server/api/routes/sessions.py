"""Making, listing, setting up and deleting sessions."""

import asyncio
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta

from byline.core.errors import UsageError
from byline.server import environment
from byline.server.api.pages import PageQuery, page
from byline.server.api.request import ApiRequest
from byline.server.api.table import JsonReply, Query, RouteTable
from byline.server.reports.models import model_choices
from byline.server.schemas import (
    NewMode,
    NewModel,
    NewSession,
    NewTitle,
    SearchHit,
    SessionDetail,
    SessionSummary,
)
from byline.server.sessions import deletion
from byline.server.sessions.search import search
from byline.store.sessions import records
from byline.store.sessions.blobs import read_blob

Choosing = TypeVar("Choosing", NewSession, NewModel)

routes = RouteTable()


class SessionsQuery(PageQuery, frozen=True):
    """The query of `GET /sessions`."""

    workspace: Annotated[str, Meta(description="Only the sessions of this folder.")] | None = None


class SearchQuery(Query, frozen=True):
    """The query of `GET /search`."""

    q: Annotated[str, Meta(description="Words, or their starts.")] = ""


@routes.get("/search")
async def search_sessions(request: ApiRequest, query: SearchQuery) -> list[SearchHit]:
    """Search the titles of sessions and what was said in them, the best first."""
    if not query.q.strip():
        raise UsageError("Give the words to find as `q`.")
    return await request.store.read(search, query.q)


@routes.get("/sessions")
async def list_sessions(
    request: ApiRequest, query: SessionsQuery
) -> JsonReply[list[SessionSummary]]:
    """List sessions, the most recently used last."""
    found = await request.store.read(records.list_sessions, query.workspace)
    taken = page(request, query, found, lambda it: (it.updated, it.id))
    summaries = await request.store.reading(request.manager.queries.summaries, taken.body)
    return JsonReply(summaries, headers=taken.headers)


@routes.post("/sessions")
async def create_session(request: ApiRequest, body: NewSession) -> SessionDetail:
    """Make a session."""
    info = await request.manager.create(_with_chooser(request, body))
    return await request.store.reading(request.manager.queries.detail, info)


@routes.get("/sessions/{id}")
async def get_session(request: ApiRequest) -> SessionDetail:
    """Read where a session stands."""
    return await request.store.reading(request.manager.queries.detail, await request.session())


@routes.delete("/sessions/{id}")
async def delete_session(request: ApiRequest) -> None:
    """Delete a session, given its whole id."""
    if (info := await request.session()).id != request.path("id"):
        raise UsageError("To delete a session, give its whole id.")
    await deletion.delete(request.manager, info)


@routes.post("/sessions/{id}/title")
async def rename_session(request: ApiRequest, body: NewTitle) -> None:
    """Rename a session."""
    await request.store.write(records.rename, (await request.session()).id, body.title)


@routes.post("/sessions/{id}/model")
async def set_model(request: ApiRequest, body: NewModel) -> None:
    """Choose the model, from the next call on."""
    await request.manager.choose(await request.session(), _with_chooser(request, body))


@routes.post("/sessions/{id}/mode")
async def set_mode(request: ApiRequest, body: NewMode) -> None:
    """Choose the mode, from the next tool call on."""
    await request.manager.set_mode(await request.session(), body.mode)


@routes.post("/sessions/{id}/compact")
async def compact_session(request: ApiRequest) -> None:
    """Summarise the conversation so far, to make room in the model's context."""
    runner = await request.manager.own_runner(await request.session())
    await runner.compact()


@routes.post("/sessions/{id}/private")
async def make_private(request: ApiRequest) -> None:
    """Make a session private, for good."""
    runner = await request.manager.own_runner(await request.session())
    await runner.go_private()


@routes.delete("/sessions/{id}/processes/{number:[0-9]{1,9}}")
async def stop_process(request: ApiRequest) -> None:
    """Stop a background process."""
    runner = await request.manager.own_runner(await request.session())
    await runner.stop_process(int(request.path("number")))


@routes.get("/sessions/{id}/blobs/{digest}", reply=bytes, media_type="application/octet-stream")
async def get_blob(request: ApiRequest) -> web.Response:
    """Read the bytes of an image, a document or a recording."""
    data = await request.store.read(read_blob, (await request.session()).id, request.path("digest"))
    # Never as a type that a browser would run on this origin.
    return web.Response(body=data, content_type="application/octet-stream")


@routes.get("/environment", internal=True)
async def get_environment(request: ApiRequest) -> object:
    """Digests of the daemon's variables, for a command to compare with its own."""
    services = request.manager.services
    return environment.digests(services.home, services.settings())


@routes.get("/model-choices", internal=True)
async def list_model_choices(request: ApiRequest) -> dict[str, str]:
    """For an editor's menu. It is the server's keys that decide what is usable."""
    services = request.manager.services
    return await asyncio.to_thread(model_choices, services.home, services.settings())


def _with_chooser(request: ApiRequest, body: Choosing) -> Choosing:
    """A receipt says who chose its model, and only Byline's own commands may say that they did."""
    return body if request.for_owner else msgspec.structs.replace(body, by=request.origin)
