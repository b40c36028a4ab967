"""An HTTP client whose every connection is made by a gate."""

import socket
import ssl
from typing import Any

import httpcore2
import httpx2
from anyio.abc import SocketStream
from httpcore2._backends.anyio import AnyIOStream

from byline import __version__
from byline.sandbox.network.gate import Gate


def client_through(gate: Gate, **options: Any) -> httpx2.AsyncClient:
    """Its requests also raise the gate's `Refused` and `Unreachable`, before anything is sent."""
    headers = httpx2.Headers({"User-Agent": f"Byline/{__version__}"})
    headers.update(options.pop("headers", None))
    # The gate goes through the environment's proxy itself.
    return httpx2.AsyncClient(
        transport=_GateTransport(gate), trust_env=False, headers=headers, **options
    )


class _GateTransport(httpx2.AsyncBaseTransport):
    """Proxies seldom open a tunnel to port 80, so they are handed an http:// request whole."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._plain = _Pool(gate, is_plain=True)
        self._secure: _Pool | None = None  # Made at need: loading the certificates is slow.

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if url.scheme != "http":
            self._secure = self._secure or _Pool(self._gate, is_plain=False)
            return await self._secure.handle_async_request(request)
        if proxy := self._gate.plain_proxy(url.raw_host.decode(), url.port or 80):
            login = [tuple(proxy.login.strip().split(b": "))] if proxy.login else []
            request = httpx2.Request(
                request.method,
                url,
                headers=[*request.headers.raw, *((name, value) for name, value in login)],
                stream=request.stream,
                extensions={**request.extensions, "target": b"http://" + url.netloc + url.raw_path},
            )
        return await self._plain.handle_async_request(request)

    async def aclose(self) -> None:
        if self._secure:
            await self._secure.aclose()
        await self._plain.aclose()


class _Pool(httpx2.AsyncHTTPTransport):
    def __init__(self, gate: Gate, is_plain: bool) -> None:
        self._pool = httpcore2.AsyncConnectionPool(
            None if is_plain else ssl.create_default_context(),
            max_connections=100,
            keepalive_expiry=5,
            network_backend=_GateBackend(gate, is_plain),
        )


class _GateBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, gate: Gate, is_plain: bool) -> None:
        self._gate, self._is_plain = gate, is_plain

    async def connect_tcp(
        self, host: str, port: int, *_: Any, **__: Any
    ) -> httpcore2.AsyncNetworkStream:
        connection = await self._gate.connect(host, port, self._is_plain, to_proxy=self._is_plain)
        # Otherwise each body waits some 40 ms for its headers to be acknowledged.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return AnyIOStream(await SocketStream.from_socket(connection))
