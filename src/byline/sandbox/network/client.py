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


class _GateTransport(httpx2.AsyncHTTPTransport):
    def __init__(self, gate: Gate) -> None:
        self._pool = httpcore2.AsyncConnectionPool(
            ssl.create_default_context(), keepalive_expiry=5, network_backend=_GateBackend(gate)
        )


class _GateBackend(httpcore2.AsyncNetworkBackend):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate

    async def connect_tcp(
        self, host: str, port: int, *_: Any, **__: Any
    ) -> httpcore2.AsyncNetworkStream:
        connection = await self._gate.connect(host, port)
        # Otherwise each body waits some 40 ms for its headers to be acknowledged.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return AnyIOStream(await SocketStream.from_socket(connection))
