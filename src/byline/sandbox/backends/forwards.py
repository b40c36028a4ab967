"""Ports of a sandbox's localhost that the user can open."""

import socket
from collections.abc import Awaitable, Callable
from functools import partial

from byline.core.errors import BylineError
from byline.sandbox.network.relay import Listener, Stream

# Cookies ignore ports, so a page at 127.0.0.1 would be sent Byline's own.
_ADDRESS = "127.0.0.2"


class Forwards:
    """Listeners on the host, each of which relays to a port in the sandbox."""

    def __init__(self, relay: Callable[[int, Stream], Awaitable[None]]) -> None:
        self._relay = relay
        self._listeners: dict[int, Listener] = {}

    def open(self, port: int, gate_port: int | None) -> str:
        if not 0 < port < 2**16 or port == gate_port:
            raise BylineError(f"Port {port} cannot be forwarded.")
        if port not in self._listeners:
            try:
                bound = socket.create_server((_ADDRESS, port))
            except OSError:
                bound = socket.create_server((_ADDRESS, 0))
            self._listeners[port] = Listener(bound, partial(self._relay, port))
        return f"http://{_ADDRESS}:{self._listeners[port].port}/"

    async def close(self) -> None:
        while self._listeners:
            await self._listeners.popitem()[1].close()
