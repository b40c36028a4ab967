"""Sockets that listen, and the HTTP servers on them."""

import socket
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import web


def unix_listener(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    return socket.create_server(str(path), family=socket.AF_UNIX, backlog=1024)


async def listen(app: "web.Application", listener: socket.socket) -> "web.AppRunner":
    from aiohttp import web

    runner = web.AppRunner(
        app,
        handler_cancellation=True,
        auto_decompress=False,  # Whoever inflates a body must check its size on the way.
        access_log=None,
        shutdown_timeout=1,
    )
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    return runner
