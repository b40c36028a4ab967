"""What "localhost" means to a tool that runs outside the sandbox."""

import socket
from contextlib import suppress

from yarl import URL

from byline.agent.runtime import SessionRuntime
from byline.core import hosts
from byline.sandbox.network import NetworkAttempt, Refused
from byline.sandbox.network.gate import NOTHING_LISTENS


async def connect_to_localhost(runtime: SessionRuntime, url: URL) -> socket.socket:
    """The sandbox's. The host's is reached only at an address that the user has listed."""
    host, port = hosts.canonical(url.raw_host or ""), url.port or 0
    if runtime.network:
        with suppress(OSError):
            return await runtime.network.connect(port)
    allowed = () if runtime.private else runtime.settings.network.allow
    if hosts.may_reach(allowed, host, port, _address_of(host)):
        return await runtime.gate.connect(host, port, url.scheme == "http")
    runtime.log(NetworkAttempt(host, port, None, False, NOTHING_LISTENS))
    raise Refused(
        f"Nothing listens on port {port} of the sandbox's localhost. Begin your server with "
        "`start`. For one on the user's machine, they can list "
        f'"{hosts.join(host, port)}" under [network] allow in config.toml.'
    )


def _address_of(local_host: str) -> str:
    return local_host if hosts.is_address(local_host) else "127.0.0.1"
