"""The routes of the API. See docs/api.md."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
from aiohttp import web

from byline.agent import schedules
from byline.core.errors import BylineError, Conflict, NotFound, UsageError, describe
from byline.server import environment, schemas
from byline.server.api.streams import stream
from byline.server.sessions import deletion, undo
from byline.server.sessions.manager import SessionManager
from byline.store.db.driver import Driver
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions import schedules as stored
from byline.store.sessions.records import SessionInfo, find_session, list_sessions
from byline.store.training.feedback import Given, give

T = TypeVar("T")
Choosing = TypeVar("Choosing", schemas.NewSession, schemas.NewModel)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

LARGEST_BODY = 64 * 2**20
_STATUSES = ((NotFound, 404), (UsageError, 400), (Conflict, 409))
_ON_ANOTHER_PAGE_SECONDS = 300
_QUERIES = {"sessions": {"workspace"}, "events": {"after", "attend"}}


def routes(manager: SessionManager, for_owner: bool) -> list[web.RouteDef]:
    """`for_owner` is for the socket that only this user's own commands can reach."""
    api = _Api(manager, for_owner)
    table = [
        ("GET", "/sessions", api.sessions),
        ("POST", "/sessions", api.create),
        ("GET", "/sessions/{id}", api.session),
        ("DELETE", "/sessions/{id}", api.delete),
        ("POST", "/sessions/{id}/messages", api.send),
        ("POST", "/sessions/{id}/cancel", api.cancel),
        ("POST", "/sessions/{id}/model", api.choose),
        ("POST", "/sessions/{id}/private", api.go_private),
        ("DELETE", "/sessions/{id}/processes/{number:[0-9]{1,9}}", api.stop_process),
        ("GET", "/sessions/{id}/events", api.events),
        ("GET", "/sessions/{id}/turn", api.turn),
        ("GET", "/sessions/{id}/receipts", api.receipts),
        ("POST", "/approvals/{id}", api.decide),
        ("POST", "/feedback", api.feedback),
        ("POST", "/undo", api.undo),
        ("GET", "/schedules", api.schedules),
        ("POST", "/schedules", api.schedule),
        ("DELETE", "/schedules/{id}", api.unschedule),
        *([("GET", "/environment", api.environment)] if for_owner else []),
        ("*", "/{path:.*}", _nothing_here),
    ]
    return [web.route(method, f"/api{path}", _served(act)) for method, path, act in table]


def failure(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def status_of(error: BylineError | OSError) -> int:
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)


class _Api:
    def __init__(self, manager: SessionManager, for_owner: bool) -> None:
        self._manager, self._database, self._for_owner = manager, manager.database, for_owner

    async def sessions(self, request: web.Request) -> object:
        found = list_sessions(self._database, request.query.get("workspace"))
        return [self._manager.summary(info) for info in found]

    async def create(self, request: web.Request) -> object:
        new = self._vouched(request, await _body(request, schemas.NewSession))
        return self._manager.detail(await self._manager.create(new))

    async def session(self, request: web.Request) -> object:
        return self._manager.detail(self._info(request))

    async def delete(self, request: web.Request) -> None:
        if (info := self._info(request)).id != request.match_info["id"]:
            raise UsageError("To delete a session, give its whole id.")
        await deletion.delete(self._manager, info)

    async def send(self, request: web.Request) -> object:
        message = await _body(request, schemas.NewMessage)
        runner = self._manager.own_runner(self._info(request))
        sent = await runner.send(message)
        if self._is_the_page(request) and runner.is_running:
            runner.bus.expect_company(_ON_ANOTHER_PAGE_SECONDS)
        return sent

    async def cancel(self, request: web.Request) -> None:
        await self._manager.cancel(self._info(request))

    async def stop_process(self, request: web.Request) -> None:
        runner = self._manager.own_runner(self._info(request))
        await runner.stop_process(int(request.match_info["number"]))

    async def choose(self, request: web.Request) -> None:
        self._manager.choose(
            self._info(request), self._vouched(request, await _body(request, schemas.NewModel))
        )

    async def go_private(self, request: web.Request) -> None:
        await self._manager.own_runner(self._info(request)).go_private()

    async def events(self, request: web.Request) -> object:
        return await stream(request, self._manager, self._info(request))

    async def turn(self, request: web.Request) -> object:
        return await self._manager.turn(self._info(request))

    async def receipts(self, request: web.Request) -> object:
        return agents_receipts(self._database, self._info(request).id)

    async def decide(self, request: web.Request) -> None:
        approval, decision = request.match_info["id"], await _body(request, schemas.Decision)
        for runner in self._manager.runners.values():
            if approval in runner.bus.questions:
                return runner.bus.decide(approval, decision.answer)
        raise NotFound("No such approval is waiting. It may have been answered or withdrawn.")

    async def feedback(self, request: web.Request) -> None:
        given = await _body(request, Given)
        with Driver(self._database) as driver, driver.transaction():
            give(driver, given)

    async def undo(self, request: web.Request) -> object:
        return await undo.undo(self._manager, await _body(request, schemas.UndoRequest))

    async def schedules(self, _: web.Request) -> object:
        return stored.list_schedules(self._database)

    async def schedule(self, request: web.Request) -> object:
        wanted = await _body(request, schedules.ScheduleRequest)
        wanted = msgspec.structs.replace(
            wanted, workspace=str(self._manager.workspace(wanted.workspace))
        )
        made = schedules.make(wanted, self._manager.services.settings())
        stored.add_schedule(self._database, made)
        return made

    async def unschedule(self, request: web.Request) -> None:
        stored.remove_schedule(self._database, request.match_info["id"])

    async def environment(self, _: web.Request) -> object:
        return environment.digests(self._manager.services.home, self._manager.services.settings())

    def _vouched(self, request: web.Request, body: Choosing) -> Choosing:
        """A receipt says who chose its model, and only the command line may say that it did."""
        by = "page" if self._is_the_page(request) else "api"
        return body if self._for_owner else msgspec.structs.replace(body, by=by)

    def _is_the_page(self, request: web.Request) -> bool:
        return not self._for_owner and "authorization" not in request.headers

    def _info(self, request: web.Request) -> SessionInfo:
        return find_session(self._database, request.match_info["id"])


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
