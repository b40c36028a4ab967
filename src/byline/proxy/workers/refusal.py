"""Answering 503 from the supervisor, while no worker can start."""

import asyncio
import socket

from aiohttp import web

from byline.core.conversation import Failure
from byline.core.system.listening import listen
from byline.proxy.clients.response import ClientResponse

_NO_WORKER = Failure("unavailable", "No worker of this proxy can start. Its log says why.", 503)


class Refusal:
    """Takes the connections that would otherwise wait in the port's queue."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._runner: web.AppRunner | None = None
        self._changing = asyncio.Lock()

    async def begin(self) -> None:
        async with self._changing:
            if self._runner is None:
                app = web.Application()
                app.router.add_route("*", "/{path:.*}", _refuse)
                self._runner = await listen(app, self._listener.dup())

    async def end(self) -> None:
        async with self._changing:
            runner, self._runner = self._runner, None
            if runner:
                await runner.cleanup()


async def _refuse(request: web.Request) -> web.Response:
    response = ClientResponse(request).refuse(_NO_WORKER)
    response.force_close()  # So that the next request can reach a worker.
    return response
