"""Signing in by OAuth from the terminal: by a loopback callback, or by a pasted address."""

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.terminal.output import say, warn, write

_MINUTES = 30


@dataclass(frozen=True)
class BrowserLogin:
    """Where the browser is to be sent back, and the addresses that have come."""

    redirect_uri: str
    callbacks: asyncio.Queue[str]

    async def complete(
        self,
        name: str,
        address: str,
        finish: Callable[[str], Awaitable[object]],
        opens_browser: bool = False,
    ) -> None:
        """`finish` raises `UsageError` for a stray address, which does not end the wait."""
        say(f"Sign in to {name} at:")
        write(address)
        sys.stdout.flush()
        say(
            "If the browser is on another machine, it ends at a page that does not load. "
            "Paste that page's address here."
        )
        if opens_browser and _has_browser():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        _read_lines(self.callbacks.put_nowait)
        try:
            async with asyncio.timeout(_MINUTES * 60):
                while True:
                    try:
                        await finish(await self.callbacks.get())
                        return
                    except UsageError as error:
                        warn(str(error))
        except TimeoutError:
            raise BylineError(f"Nobody signed in within {_MINUTES} minutes.") from None


@asynccontextmanager
async def listening(redirect_uri: str) -> AsyncIterator[BrowserLogin]:
    """Port 0 stands for any that is free."""
    callbacks = asyncio.Queue[str]()

    async def receive(request: web.BaseRequest) -> web.Response:
        if "state" not in parse_qs(request.query_string):
            return web.Response(status=404)
        callbacks.put_nowait(f"http://{parts.netloc}{request.raw_path}")
        return web.Response(text="You can close this tab, and go back to Byline.")

    parts, listener = urlsplit(redirect_uri), None
    if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost"):
        with suppress(OSError):
            listener = socket.create_server(("127.0.0.1", 80 if parts.port is None else parts.port))
    if not listener:
        warn(f"Byline cannot listen at {parts.netloc}, so you will have to paste the address.")
        yield BrowserLogin(redirect_uri, callbacks)
        return
    if parts.port == 0:
        parts = parts._replace(netloc=f"{parts.hostname}:{listener.getsockname()[1]}")
    runner = web.ServerRunner(web.Server(receive, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield BrowserLogin(parts.geturl(), callbacks)
    finally:
        await runner.cleanup()


def _has_browser() -> bool:
    """Without a display, Python would start a text browser over the terminal."""
    return sys.platform == "darwin" or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )


def _read_lines(take: Callable[[str], None]) -> None:
    """In a thread that need not end, since the callback may come first."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Unbuffered, or the thread would hold a lock that Python needs at its exit.
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as lines:
            for line in filter(bytes.strip, lines):
                loop.call_soon_threadsafe(take, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
