"""Reaching a host for sessions: the daemon if it is running, or else one in this process."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from byline.core.config import DISABLE, Home
from byline.core.config.remote import remote_proxy
from byline.core.errors import UsageError
from byline.core.system.imports import import_aiohttp, starting_up
from byline.interfaces.cli.terminal.output import warn
from byline.proxy.launch import OwnProxy
from byline.server import environment
from byline.server.api.client import ApiClient

NO_DAEMON = "That needs the daemon. Start it with `byline serve`."


@dataclass(frozen=True)
class ServerLink:
    """The API, and whether it is the daemon's or this command's own."""

    client: ApiClient
    is_daemon: bool


def daemon_is_running(home: Home) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(home.daemon_socket())) == 0


@asynccontextmanager
async def connect_to_server(
    home: Home,
    *,
    calls_models: bool = False,
    use_daemon: bool = True,
    needs_daemon: bool = False,
    whole_api: bool = False,
) -> AsyncIterator[ServerLink]:
    """Without `whole_api`, a server in this process has only the routes of sessions and turns."""
    async with AsyncExitStack() as stack:
        if use_daemon and daemon_is_running(home):
            client = ApiClient(home.daemon_socket())
            if not calls_models or await _suits(client, needs_daemon):
                yield ServerLink(client, is_daemon=True)
                return
        elif needs_daemon:
            raise UsageError(NO_DAEMON)

        proxy = await stack.enter_async_context(OwnProxy(home))
        if calls_models:
            await proxy.address()  # It starts up while the rest is imported.
        with starting_up():
            import_aiohttp(for_https=bool(remote_proxy()))  # Tools go through the gate instead.
            from byline.server.api.routes import SUBJECTS
            from byline.server.daemon import hosting

        subjects = SUBJECTS if whole_api else ("sessions", "turns")
        path = home.sockets() / f"{secrets.token_hex(6)}.sock"
        await stack.enter_async_context(hosting(home, proxy, path, subjects))
        yield ServerLink(ApiClient(path), is_daemon=False)


async def _suits(client: ApiClient, is_needed: bool) -> bool:
    lacking = environment.lacking(await client.get(dict[str, str | None], "environment"))
    if DISABLE in lacking:  # A warning would come too late to keep a lane off.
        problem = f"The daemon does not have your {DISABLE}"
        if is_needed:
            raise UsageError(f"{problem}. Restart it with that, or use `byline kill`.")
        warn(f"{problem}, so this runs without it.")
        return False
    if lacking:
        warn(
            f"The daemon runs this, and it lacks your {', '.join(lacking)}. Restart `byline serve` "
            "from this shell, or pass --no-daemon."
        )
    return True
