"""The routes of the API. See docs/api.md."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from aiohttp import web

from byline.agent import schedules
from byline.agent.exposure.seen import who_saw
from byline.agent.exposure.seen_by import shown_to
from byline.core.conversation.approval import Origin
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.server import environment, schemas
from byline.server.api.streams import stream
from byline.server.sessions import deletion, diff, undo
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions import schedules as stored
from byline.store.sessions.blobs import read_blob
from byline.store.sessions.records import SessionInfo, list_sessions
from byline.store.training.feedback import FeedbackRequest, give

T = TypeVar("T")
Choosing = TypeVar("Choosing", schemas.NewSession, schemas.NewModel)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

LARGEST_BODY = 64 * 2**20
_STATUSES = ((NotFound, 404), (UsageError, 400), (Conflict, 409))
_QUERIES = {
    "sessions": {"workspace"},
    "events": {"after", "attend"},
    "seen": {"path", "by"},
    "diff": {"turn"},
}


def routes(manager: SessionManager, for_owner: bool) -> list[web.RouteDef]:
    """`for_owner` is for the socket that only this user's own commands can reach."""
    api = _Api(manager, for_owner)
    table: list[tuple[str, str, Callable[[web.Request], Awaitable[object]]]] = [
        ("GET", "/sessions", api.sessions),
        ("POST", "/sessions", api.create),
        ("GET", "/sessions/{id}", api.session),
        ("DELETE", "/sessions/{id}", api.delete),
        ("POST", "/sessions/{id}/messages", api.send),
        ("POST", "/sessions/{id}/cancel", api.cancel),
        ("POST", "/sessions/{id}/compact", api.compact),
        ("POST", "/sessions/{id}/model", api.choose),
        ("POST", "/sessions/{id}/mode", api.set_mode),
        ("GET", "/sessions/{id}/diff", api.diff),
        ("POST", "/sessions/{id}/private", api.go_private),
        ("DELETE", "/sessions/{id}/processes/{number:[0-9]{1,9}}", api.stop_process),
        ("GET", "/sessions/{id}/events", api.events),
        ("GET", "/sessions/{id}/turn", api.turn),
        ("GET", "/sessions/{id}/receipts", api.receipts),
        ("GET", "/sessions/{id}/blobs/{digest}", api.blob),
        ("GET", "/seen", api.seen),
        ("GET", "/approvals", api.approvals),
        ("POST", "/approvals/{id}", api.decide),
        ("POST", "/feedback", api.feedback),
        ("POST", "/undo", api.undo),
        ("GET", "/schedules", api.schedules),
        ("POST", "/schedules", api.schedule),
        ("DELETE", "/schedules/{id}", api.unschedule),
    ]
    if for_owner:
        table.append(("GET", "/environment", api.environment))
    table.append(("*", "/{path:.*}", _nothing_here))
    return [web.route(method, f"/api{path}", _served(act)) for method, path, act in table]


def failure(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def status_of(error: BylineError | OSError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)


class _Api:
    def __init__(self, manager: SessionManager, for_owner: bool) -> None:
        self._manager, self._store, self._queries = manager, manager.store, manager.queries
        self._for_owner = for_owner

    async def sessions(self, request: web.Request) -> object:
        found = await self._store.read(list_sessions, request.query.get("workspace"))
        return await self._store.reading(self._queries.summaries, found)

    async def create(self, request: web.Request) -> object:
        new = self._with_chooser(request, await _body(request, schemas.NewSession))
        return await self._store.reading(self._queries.detail, await self._manager.create(new))

    async def session(self, request: web.Request) -> object:
        return await self._store.reading(self._queries.detail, await self._info(request))

    async def delete(self, request: web.Request) -> None:
        if (info := await self._info(request)).id != request.match_info["id"]:
            raise UsageError("To delete a session, give its whole id.")
        await deletion.delete(self._manager, info)

    async def send(self, request: web.Request) -> object:
        message = await _body(request, schemas.NewMessage)
        return await self._manager.send(await self._info(request), message, self._origin(request))

    async def cancel(self, request: web.Request) -> None:
        await self._manager.cancel(await self._info(request))

    async def compact(self, request: web.Request) -> None:
        runner = await self._manager.own_runner(await self._info(request))
        await runner.compact()

    async def stop_process(self, request: web.Request) -> None:
        runner = await self._manager.own_runner(await self._info(request))
        await runner.stop_process(int(request.match_info["number"]))

    async def choose(self, request: web.Request) -> None:
        info, new = await self._info(request), await _body(request, schemas.NewModel)
        await self._manager.choose(info, self._with_chooser(request, new))

    async def set_mode(self, request: web.Request) -> None:
        info, new = await self._info(request), await _body(request, schemas.NewMode)
        await self._manager.set_mode(info, new.mode)

    async def diff(self, request: web.Request) -> object:
        info, turn = await self._info(request), diff.parse_turn(request.query.get("turn"))
        return await self._store.reading(diff.diff_of, self._manager.services, info, turn)

    async def go_private(self, request: web.Request) -> None:
        runner = await self._manager.own_runner(await self._info(request))
        await runner.go_private()

    async def events(self, request: web.Request) -> object:
        return await stream(request, self._manager, await self._info(request))

    async def turn(self, request: web.Request) -> object:
        return await self._store.reading(self._queries.turn, await self._info(request))

    async def receipts(self, request: web.Request) -> object:
        return await self._store.read(agents_receipts, (await self._info(request)).id)

    async def blob(self, request: web.Request) -> object:
        """Never as a type that a browser would run on this origin."""
        info = await self._info(request)
        data = await self._store.read(read_blob, info.id, request.match_info["digest"])
        return web.Response(body=data, content_type="application/octet-stream")

    async def seen(self, request: web.Request) -> object:
        path, by = request.query.get("path"), request.query.get("by")
        if by and not path:
            return await self._store.read(shown_to, by, self._manager.services.settings())
        if by or not path or not os.path.isabs(path) or "\0" in path:
            raise UsageError(
                "Give ?path= with an absolute path, or else ?by= with a lane, a vendor or a model."
            )
        return await self._store.reading(
            who_saw, Path(os.path.realpath(path)), self._store.database
        )

    async def approvals(self, _: web.Request) -> object:
        return await self._store.reading(self._queries.approvals)

    async def decide(self, request: web.Request) -> None:
        answer = (await _body(request, schemas.Decision)).answer
        await self._manager.decide(request.match_info["id"], answer, self._origin(request))

    async def feedback(self, request: web.Request) -> None:
        await self._store.write(Database.change, give, await _body(request, FeedbackRequest))

    async def undo(self, request: web.Request) -> object:
        return await undo.undo(self._manager, await _body(request, schemas.UndoRequest))

    async def schedules(self, _: web.Request) -> object:
        return await self._store.read(stored.list_schedules)

    async def schedule(self, request: web.Request) -> object:
        wanted = await _body(request, schedules.ScheduleRequest)
        workspace = str(self._manager.workspace(wanted.workspace))
        wanted = msgspec.structs.replace(wanted, workspace=workspace)
        made = schedules.make(wanted, self._manager.services.settings())
        await self._store.write(stored.add_schedule, made)
        return made

    async def unschedule(self, request: web.Request) -> None:
        await self._store.write(stored.remove_schedule, request.match_info["id"])

    async def environment(self, _: web.Request) -> object:
        return environment.digests(self._manager.services.home, self._manager.services.settings())

    def _origin(self, request: web.Request) -> Origin:
        if self._for_owner:
            return "terminal"
        return "api" if "authorization" in request.headers else "page"

    def _with_chooser(self, request: web.Request, body: Choosing) -> Choosing:
        """A receipt says who chose its model, and only the command line may say that it did."""
        origin = self._origin(request)
        return body if origin == "terminal" else msgspec.structs.replace(body, by=origin)

    async def _info(self, request: web.Request) -> SessionInfo:
        return await self._manager.find(request.match_info["id"])


async def _nothing_here(request: web.Request) -> None:
    raise NotFound(f"The API has no {request.method} at that path.")


async def _body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read() or b"{}", type=shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The body is wrong: {error}") from None


def _served(act: Callable[[web.Request], Awaitable[object]]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        try:
            if unknown := sorted(request.query.keys() - _QUERIES.get(act.__name__, set())):
                raise UsageError(f"That route takes no ?{unknown[0][:64]}.")
            if request.method == "GET":
                result = await act(request)
            else:  # A change is made whole, even if the client hangs up.
                await request.read()
                result = await asyncio.shield(act(request))
        except web.HTTPRequestEntityTooLarge:
            return failure(413, f"The body is over {LARGEST_BODY >> 20} MB.")
        except (BylineError, OSError) as error:
            return failure(status_of(error), describe(error))
        if isinstance(result, web.StreamResponse):
            return result
        if result is None:
            return web.Response(status=204)
        return web.Response(body=msgspec.json.encode(result), content_type="application/json")

    return handle
