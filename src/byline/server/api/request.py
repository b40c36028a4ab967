"""A request, as a route is given it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec
from aiohttp import web

from byline.core.conversation.approval import Origin
from byline.server.api import idempotency
from byline.server.sessions.manager import SessionManager
from byline.store.db.async_store import AsyncStore
from byline.store.sessions.records import SessionInfo

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass
class ApiRequest:
    """The HTTP request, and the session service that it is for."""

    http: web.Request
    manager: SessionManager
    for_owner: bool  # It came by the socket that only this user's own commands can reach.
    is_replayed: bool = False  # Its Idempotency-Key had been used, so it changed nothing.

    @property
    def store(self) -> AsyncStore:
        return self.manager.store

    @property
    def origin(self) -> Origin:
        if self.for_owner:
            return "editor" if self.http.headers.get("byline-origin") == "editor" else "terminal"
        return "api" if "authorization" in self.http.headers else "page"

    def path(self, name: str) -> str:
        return self.http.match_info[name]

    async def session(self) -> SessionInfo:
        return await self.manager.find(self.path("id"))

    async def once(self, change: Callable[[], Awaitable[object]]) -> bytes:
        """Makes a change whole, even if the client hangs up, and gives its result as JSON.

        If the request repeats one with the same Idempotency-Key, it gives that one's result.
        """
        return await asyncio.shield(self._change(change))

    async def _change(self, change: Callable[[], Awaitable[object]]) -> bytes:
        if (key := self.http.headers.get(idempotency.HEADER)) is None:
            return msgspec.json.encode(await change())
        body = await self.http.read()
        fingerprint = idempotency.fingerprint(self.http.method, self.http.rel_url, body)
        is_of_session = self.http.path.startswith("/api/sessions/")
        result, self.is_replayed = await idempotency.run_once(
            self.manager.services,
            key,
            fingerprint,
            self.path("id") if is_of_session else None,
            change,
        )
        return result
