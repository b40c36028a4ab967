"""The real server in the test's own process, with a real proxy and sandbox."""

import secrets
from contextlib import asynccontextmanager

from byline.proxy.launch import OwnProxy
from byline.server.daemon import hosting


@asynccontextmanager
async def hosted(byline, monkeypatch):
    """Gives its socket and its session service. The proxy starts at the first model call."""
    for name, value in byline.env.items():
        if name.endswith("_SECRET"):
            monkeypatch.setenv(name, value)
    path = byline.home.sockets() / f"{secrets.token_hex(6)}.sock"
    async with OwnProxy(byline.home) as proxy, hosting(byline.home, proxy, path) as manager:
        yield path, manager
