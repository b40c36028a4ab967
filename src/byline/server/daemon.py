"""Starting and stopping the server: the daemon, or a command's own for want of one."""

import asyncio
import errno
import fcntl
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from byline.agent.proxy_client import ProxyClient
from byline.core.config import Home, load_settings
from byline.core.config.devices import DeviceSettings
from byline.core.errors import BylineError
from byline.core.system.listening import listen, unix_listener
from byline.proxy.launch import OwnProxy
from byline.server.api.dispatch import LARGEST_BODY, web_routes
from byline.server.api.routes import SUBJECTS
from byline.server.services import open_services
from byline.server.sessions.manager import SessionManager
from byline.server.temporal import require_extra

if TYPE_CHECKING:
    from byline.server.devices.access import DeviceAccess

_ENDINGS = (signal.SIGTERM, signal.SIGINT)


@asynccontextmanager
async def hosting(
    home: Home, proxy: OwnProxy, path: Path, subjects: Iterable[str] = SUBJECTS
) -> AsyncIterator[SessionManager]:
    """On a socket in a folder that only its owner can enter, so with no token."""
    async with AsyncExitStack() as stack:
        services = stack.enter_context(open_services(home, ProxyClient(proxy.address, home.log)))
        manager = SessionManager(services)
        stack.push_async_callback(manager.close)
        app = web.Application(client_max_size=LARGEST_BODY)
        app.add_routes(web_routes(manager, for_owner=True, subjects=subjects))
        stack.push_async_callback((await listen(app, unix_listener(path))).cleanup)
        stack.callback(path.unlink, missing_ok=True)
        yield manager


def may_have_replicas(home: Home) -> bool:
    return isinstance(home.store, str) and load_settings(home.config).temporal is not None


async def serve(
    home: Home,
    listener: socket.socket,
    mount: Callable[[web.Application, SessionManager], None],
    ready: Callable[[str, "DeviceAccess"], None],
    device_options: DeviceSettings | None = None,
) -> None:
    """Until a signal comes. `mount` adds the web page, and `ready` is given its address."""
    from byline.server import indexer, scheduler
    from byline.server.api.auth import AuthMiddleware, mark_remote
    from byline.server.api.relay import ProxyRelay
    from byline.server.devices.access import ACCESS, DeviceAccess

    stop = asyncio.Event()
    for number in _ENDINGS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        is_replica = may_have_replicas(home)
        lock = stack.enter_context((home.root / "daemon.lock").open("a"))
        try:
            fcntl.flock(lock, (fcntl.LOCK_SH if is_replica else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BylineError(f"`byline serve` is already running for {home.root}.") from None
        port = listener.getsockname()[1]
        auth, access = AuthMiddleware(home, port), DeviceAccess(home, port, device_options)
        proxy = await stack.enter_async_context(OwnProxy(home, for_clients=True))
        relay = ProxyRelay(proxy, await proxy.address("clients"))
        await stack.enter_async_context(relay.http)
        usual = home.daemon_socket()
        path = usual.with_stem(f"{usual.stem}-{port}") if is_replica else usual
        manager = await stack.enter_async_context(hosting(home, proxy, path))
        manager.services.is_replica = is_replica
        if temporal := manager.services.settings().temporal:
            require_extra()
            from byline.server.temporal.connection import connect
            from byline.server.temporal.executor import TemporalExecutor

            executor = TemporalExecutor(await connect(temporal), temporal, manager.services)
            manager.services.executor = stack.enter_context(closing(executor))

        if is_replica:
            _link_if_unserved(usual, path)
            stack.callback(asyncio.create_task(_keep_linking(usual, path)).cancel)

        app = web.Application(client_max_size=LARGEST_BODY, middlewares=[auth.guard])
        app.add_routes(web_routes(manager, for_owner=False))
        app[ACCESS] = access
        mount(app, manager)
        for route in ("/v1/{rest:.*}", "/healthz", "/metrics"):
            app.router.add_route("*", route, relay.handle)
        # Ahead of whatever the page has put before the guard.
        app.middlewares.insert(0, mark_remote)
        server = await listen(app, listener)
        stack.push_async_callback(server.cleanup)
        if not is_replica:  # Or the address may still lead to another.
            stack.callback(access.withdraw)
        await access.start(server, manager.services.settings().devices)

        def leave() -> None:
            # At once: a service manager signals the tools and the proxy too, and their deaths
            # must not be recorded as a turn's end.
            for runner in manager.runners.values():
                runner.leave()
            stop.set()

        for number in _ENDINGS:
            asyncio.get_running_loop().add_signal_handler(number, leave)
        ready(auth.url, access)
        duties = scheduler.keep_going(manager), indexer.keep_indexing(manager.services)
        for_devices = access.keep_going(lambda: manager.services.settings().devices)
        work = [asyncio.create_task(it) for it in (stop.wait(), *duties, for_devices)]
        ended, left = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        for task in left:
            task.cancel()
        for task in ended:
            task.result()


async def _keep_linking(usual: Path, own: Path) -> None:
    while True:
        await asyncio.sleep(1)
        _link_if_unserved(usual, own)


def _link_if_unserved(usual: Path, own: Path) -> None:
    """Commands find one of this host's daemons at the usual path."""
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):  # Another was quicker.
        probe.setblocking(False)
        if probe.connect_ex(os.fspath(usual)) in (errno.ENOENT, errno.ECONNREFUSED):
            usual.unlink(missing_ok=True)
            usual.symlink_to(own.name)
