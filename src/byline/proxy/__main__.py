"""The proxy's process. Its arguments are listening sockets, as `agent=FD` and `clients=FD`.

With `workers=N` it is a supervisor, which gives each worker `supervisor=PATH` and `metrics=FD`.
"""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import uvloop

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.core.system import memory
from byline.core.system.children import when_orphaned
from byline.core.system.imports import import_aiohttp, starting_up
from byline.proxy.logs import LibraryLogs, report

if TYPE_CHECKING:
    from byline.proxy.server import Server
    from byline.proxy.workers.supervisor import Supervisor


async def serve(listeners: dict[str, socket.socket], workers: int, supervisor: str | None) -> None:
    """Alone, a first signal lets calls end, and a second cuts them. A parent's end cuts them."""
    clients, agent = listeners.get("clients"), listeners.get("agent")
    loop, stop, cut = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def on_signal() -> None:
        # A service manager signals a worker, and so does its supervisor. That is one request.
        if agent or (stop.is_set() and not supervisor):
            cut.set()
        stop.set()

    def on_orphaned() -> None:
        cut.set()
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, on_signal)
    if agent or supervisor:
        when_orphaned(lambda: loop.is_closed() or loop.call_soon_threadsafe(on_orphaned))
    with starting_up():
        import_aiohttp(for_https=True)
        running = _running(listeners, workers, supervisor)
    async with running as server:
        gc.freeze()  # What start-up made is there for good, and need not be searched again.
        if clients and not (agent or supervisor):
            settings = server.policy.current()
            url = "http://{}:{}".format(*clients.getsockname())
            report("listening", url=url, policy=settings.version, capture=settings.proxy.capture)
        await stop.wait()
        if not cut.is_set():
            ways = [asyncio.create_task(server.drain()), asyncio.create_task(cut.wait())]
            await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            for way in ways:
                way.cancel()


def _running(
    listeners: dict[str, socket.socket], workers: int, supervisor: str | None
) -> AbstractAsyncContextManager["Server | Supervisor"]:
    if workers > 1:
        from byline.proxy.workers.supervisor import supervising

        return supervising(Home.locate(), listeners["clients"], workers)
    from byline.proxy.server import serving
    from byline.proxy.workers.link import SupervisorLink

    link = SupervisorLink(Path(supervisor), listeners["metrics"]) if supervisor else None
    return serving(Home.locate(), listeners.get("clients"), listeners.get("agent"), link)


def main() -> None:
    memory.use_one_heap()
    gc.set_threshold(20_000)  # Start-up makes many objects and little garbage.
    logging.basicConfig(handlers=[LibraryLogs()], format="%(message)s")
    with suppress(ValueError, OSError):  # Each stream takes two descriptors.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    given = dict(argument.split("=", 1) for argument in sys.argv[1:])
    workers, supervisor = int(given.pop("workers", 1)), given.pop("supervisor", None)
    listeners = {role: socket.socket(fileno=int(number)) for role, number in given.items()}
    for listener in listeners.values():
        listener.set_inheritable(False)
    paths = [Path(it.getsockname()) for it in listeners.values() if it.family == socket.AF_UNIX]
    try:
        uvloop.run(serve(listeners, workers, supervisor))
    except BylineError as error:
        if not supervisor:
            raise
        report("worker_not_started", problem=str(error))  # Its log is the supervisor's.
        sys.exit(1)
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
        gc.freeze()


if __name__ == "__main__":
    main()
