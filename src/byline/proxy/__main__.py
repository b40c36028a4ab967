"""The proxy's process. Its arguments are listening sockets, as `agent=FD` and `clients=FD`."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvloop

from byline.core.config import Home
from byline.core.system.children import when_orphaned
from byline.proxy.logs import LibraryLogs, report


async def serve(clients: socket.socket | None, agent: socket.socket | None) -> None:
    """With no agent, a first signal lets calls end, and a second cuts them."""
    from byline.proxy.server import serving  # Once `main` has told the collector to wait.

    loop, signals = asyncio.get_running_loop(), asyncio.Queue[None]()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, signals.put_nowait, None)
    if agent:
        when_orphaned(
            lambda: loop.is_closed() or loop.call_soon_threadsafe(signals.put_nowait, None)
        )
    async with serving(Home.locate(), clients, agent) as server:
        gc.freeze()  # What start-up made is there for good, and need not be searched again.
        if clients and not agent:
            settings = server.services.policy.current()
            url = "http://{}:{}".format(*clients.getsockname())
            report("listening", url=url, policy=settings.version, capture=settings.proxy.capture)
        await signals.get()
        if not agent:
            ways = [asyncio.create_task(server.drain()), asyncio.create_task(signals.get())]
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            for way in ways:
                way.cancel()


def main() -> None:
    gc.set_threshold(20_000)  # Start-up makes many objects and little garbage.
    logging.basicConfig(handlers=[LibraryLogs()], format="%(message)s")
    with suppress(ValueError, OSError):  # Each stream takes two descriptors.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    given = (argument.split("=") for argument in sys.argv[1:])
    listeners = {role: socket.socket(fileno=int(number)) for role, number in given}
    for listener in listeners.values():
        listener.set_inheritable(False)
    paths = [Path(it.getsockname()) for it in listeners.values() if it.family == socket.AF_UNIX]
    try:
        uvloop.run(serve(listeners.get("clients"), listeners.get("agent")))
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
        gc.freeze()


if __name__ == "__main__":
    main()
