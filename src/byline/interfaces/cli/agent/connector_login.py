"""Signing in to a connector from the terminal: by a loopback callback, or by a pasted address."""

import asyncio
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.terminal.output import say, warn, write

FIXED_REDIRECT = "http://127.0.0.1:8719/callback"  # What a pre-registered client is given.

_ANY_REDIRECT = "http://127.0.0.1:0/{issuer_hash}/callback"
_MINUTES = 30


async def sign_in(access: Access, name: str, scopes: Sequence[str], opens_browser: bool) -> None:
    options = manage.entry_named(access, name).oauth
    wanted = options.redirect_uri or (
        FIXED_REDIRECT if options.has_fixed_redirect else _ANY_REDIRECT
    )
    callbacks = asyncio.Queue[str]()
    async with _listening(wanted, callbacks.put_nowait) as redirect_uri:
        address = await manage.begin_sign_in(access, name, redirect_uri, scopes)
        say(f"Sign in to {name} at:")
        write(address)
        say(
            "If the browser is on another machine, it ends at a page that does not load. "
            "Paste that page's address here."
        )
        if opens_browser and _has_browser():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        _read_lines(callbacks.put_nowait)
        try:
            async with asyncio.timeout(_MINUTES * 60):
                await _finish(access, callbacks)
        except TimeoutError:
            raise BylineError(f"Nobody signed in within {_MINUTES} minutes.") from None


async def _finish(access: Access, callbacks: asyncio.Queue[str]) -> None:
    while True:
        try:
            await manage.finish_sign_in(access, await callbacks.get())
            return
        except UsageError as error:  # A stray address does not end the wait.
            warn(str(error))


@asynccontextmanager
async def _listening(redirect_uri: str, take: Callable[[str], None]) -> AsyncIterator[str]:
    """Yields the URI with its real port."""

    async def receive(request: web.BaseRequest) -> web.Response:
        if "state" not in parse_qs(request.query_string):
            return web.Response(status=404)
        take(f"http://{parts.netloc}{request.raw_path}")
        return web.Response(text="You can close this tab, and go back to Byline.")

    parts, listener = urlsplit(redirect_uri), None
    if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost"):
        with suppress(OSError):
            listener = socket.create_server(("127.0.0.1", 80 if parts.port is None else parts.port))
    if not listener:
        warn(f"Byline cannot listen at {parts.netloc}, so you will have to paste the address.")
        yield redirect_uri
        return
    if parts.port == 0:
        parts = parts._replace(netloc=f"{parts.hostname}:{listener.getsockname()[1]}")
    runner = web.ServerRunner(web.Server(receive, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield parts.geturl()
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
