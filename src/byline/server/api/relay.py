"""Passing outside clients' calls to the proxy, which stays a process of its own with the keys."""

from collections.abc import Mapping
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from byline.core.config.remote import Remote
from byline.proxy.launch import OwnProxy

_FOR_ONE_HOP = ("connection", "keep-alive", "transfer-encoding", "expect")


def is_the_proxys(path: str) -> bool:
    return path.startswith("/v1/") or path in ("/healthz", "/metrics")


class ProxyRelay:
    """Serves the proxy's routes on the daemon's port."""

    def __init__(self, proxy: OwnProxy, address: Path | Remote) -> None:
        self._proxy = proxy
        connector: aiohttp.BaseConnector
        if isinstance(address, Remote):
            self._url, connector = address.url, aiohttp.TCPConnector(limit=0)
            # The browser's cookie must not leave this machine, and another has a name of its own.
            self._own = {"cookie", "host"}
        else:
            self._url, connector = "http://proxy", aiohttp.UnixConnector(str(address), limit=0)
            self._own = set()
        self.http = aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("user-agent", "accept", "accept-encoding", "content-type"),
        )

    async def handle(self, request: web.Request) -> web.StreamResponse:
        await self._proxy.address("clients")
        response = None
        try:
            async with self.http.request(
                request.method,
                URL(f"{self._url}{request.rel_url}", encoded=True),
                headers=[it for it in _onward(request.headers) if it[0].lower() not in self._own],
                data=request.content if request.body_exists else None,
                allow_redirects=False,
            ) as reply:
                response = web.StreamResponse(status=reply.status, headers=_onward(reply.headers))
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    await response.write(chunk)
        except (aiohttp.ClientError, ConnectionError):
            if response is None:
                error = {"type": "api_error", "message": "The proxy stopped. Try again."}
                return web.json_response({"type": "error", "error": error}, status=503)
            if request.transport:
                request.transport.abort()  # A cut reply must not pass for a whole one.
        return response


def _onward(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _FOR_ONE_HOP]
