"""The one WebSocket that all of a browser's tabs share. static/stream.js is its other end.

It carries the sidebar's state for every tab, and a conversation's updates for each tab that shows
one. The browser answers each beat, so a frozen tab is not taken for someone who is looking.
"""

import asyncio
from contextlib import aclosing, suppress
from typing import Annotated

import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from byline.core.errors import BylineError, NotFound, UsageError, describe
from byline.interfaces.web import live
from byline.interfaces.web.pages import MANAGER, render, sidebar, whole_number
from byline.server.sessions.manager import SessionManager
from byline.store import StoreError
from byline.store.sessions import inbox

routes = web.RouteTableDef()

_BEAT_SECONDS = 1
_SILENCE_SECONDS = 10
_MOST_FOLLOWED = 100  # Only a tab that is on a screen follows its conversation.


class _Wish(Struct, frozen=True):
    """What a tab shows. Without a tab, it is the answer to a beat."""

    tab: str | None = None
    session: str | None = None  # None once it is hidden or closed.
    start: Annotated[int, Meta(ge=0)] = msgspec.field(default=0, name="from")


class _Status(Struct, frozen=True):
    """What every page shows of the rest."""

    unread: int
    latest: int  # With `questions` and `unread`, it tells the Inbox page when to load again.
    questions: list[str]
    asking: list[str]  # The sessions of those.
    recent: str  # The sidebar's list, as HTML.


class _Browser:
    def __init__(self, manager: SessionManager, socket: web.WebSocketResponse) -> None:
        self._manager, self._socket = manager, socket
        self._following: dict[str, tuple[str, asyncio.Task[None]]] = {}  # By tab.

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            beating = tasks.create_task(self._beat())
            with suppress(TimeoutError, msgspec.DecodeError):
                async for message in self._socket:
                    if message.type is web.WSMsgType.TEXT:
                        self._take(msgspec.json.decode(message.data, type=_Wish), tasks)
            for task in (beating, *(task for _, task in self._following.values())):
                task.cancel()

    def _take(self, wish: _Wish, tasks: asyncio.TaskGroup) -> None:
        if wish.tab in self._following:
            self._following.pop(wish.tab)[1].cancel()
        if wish.tab and wish.session and len(self._following) < _MOST_FOLLOWED:
            task = tasks.create_task(self._follow(wish.tab, wish.session, wish.start))
            self._following[wish.tab] = wish.session, task

    async def _follow(self, tab: str, session: str, start: int) -> None:
        while True:  # One that fell behind begins again.
            try:
                async with aclosing(live.updates(self._manager, session, start)) as updates:
                    async for start, pieces in updates:
                        if pieces:
                            await self._send({"tab": tab, "from": start, "pieces": pieces})
            except NotFound:
                return await self._send({"tab": tab, "problem": live.DELETED})
            except BylineError as error:
                await self._send({"tab": tab, "problem": describe(error)})
                await asyncio.sleep(5 * _BEAT_SECONDS)

    async def _beat(self) -> None:
        store, sent = self._manager.store, None
        while True:
            status = sent
            with suppress(StoreError):  # It is tried again at the next beat.
                shown = {session for session, _ in self._following.values()}
                if seen := shown & (await store.read(inbox.unread_by_session)).keys():
                    await store.write(inbox.mark_sessions_read, seen)
                status = await store.reading(self._status)
            await self._send({"beat": True} | ({"status": status} if status != sent else {}))
            sent = status
            await asyncio.sleep(_BEAT_SECONDS)

    def _status(self) -> _Status:
        facts, waiting = sidebar(self._manager), self._manager.queries.approvals()
        return _Status(
            sum(facts["unread"].values()),
            inbox.latest_item(self._manager.store.database),
            [it.id for it in waiting],
            [it.session for it in waiting],
            render("recent.html", here="", **facts),
        )

    async def _send(self, message: dict[str, object]) -> None:
        with suppress(ConnectionError):  # `serve` sees that it has closed.
            await self._socket.send_str(msgspec.json.encode(message).decode())


@routes.get("/stream")
async def stream(request: web.Request) -> web.StreamResponse:
    socket = web.WebSocketResponse(
        receive_timeout=_SILENCE_SECONDS, timeout=1, max_msg_size=1000, compress=False
    )
    if not socket.can_prepare(request):
        raise UsageError("That address is a WebSocket, which Byline's pages open themselves.")
    await socket.prepare(request)
    await _Browser(request.app[MANAGER], socket).serve()
    return socket


@routes.get("/c/{id}/live")
async def conversation_events(request: web.Request) -> web.StreamResponse:
    """One conversation's updates as server-sent events, for a tab that an older version served."""
    manager, start = request.app[MANAGER], whole_number(request, "from") or 0
    info = await manager.find(request.match_info["id"])
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    with suppress(ConnectionError, NotFound):
        await response.prepare(request)
        async with aclosing(live.updates(manager, info.id, start)) as updates:
            async for resume, pieces in updates:
                update = msgspec.json.encode({"from": resume, "pieces": pieces})
                await response.write(b"data: %b\n\n" % update if pieces else b":\n\n")
    return response
