"""One GET through the gate, with its redirects."""

import asyncio
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from msgspec import Struct
from yarl import URL

from byline import __version__
from byline.core import hosts
from byline.core.errors import BylineError
from byline.sandbox.network.gate import Gate

LARGEST = 20 * 2**20
SECONDS = 60
_MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_LONGEST_HEADER, _MOST_HEADERS = 2**17, 1000  # A security policy alone can pass aiohttp's 8 KB.

Localhost = Callable[[URL], Awaitable[socket.socket]]  # Connects to an address of the sandbox.


class Download(Struct, frozen=True):
    """The final response to a GET."""

    url: str  # Where the redirects ended, less any password.
    status: int
    media_type: str
    charset: str | None
    data: bytes  # Empty unless the status is a success.


async def get(
    address: str, gate: Gate, accept: str, localhost: Localhost | None = None
) -> Download:
    deadline = gate.clock() + SECONDS
    url = web_address(address.strip())
    for _ in range(_MOST_REDIRECTS + 1):
        host = url.raw_host or ""
        if localhost and is_local(url):
            connection = await localhost(url)
        else:
            localhost = None  # Another site cannot redirect into the sandbox.
            connection = await gate.connect(host, url.port or 0, url.scheme == "http")
        try:
            async with asyncio.timeout(deadline - gate.clock()):
                result = await _request(url, connection, accept)
        except TimeoutError:
            raise BylineError(f"{host} took more than {SECONDS} s to answer.") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise BylineError(f"{host} could not be read: {_why(error)}.") from None
        finally:
            connection.close()
        if isinstance(result, Download):
            return result
        url = web_address(result, url)
    raise BylineError(f"The page redirects more than {_MOST_REDIRECTS} times.")


def is_local(url: URL) -> bool:
    """Whether, to a command, it would mean the sandbox itself."""
    try:
        host = hosts.canonical(url.raw_host or "")
    except ValueError:
        return False
    return hosts.is_loopback(host) or host in ("0.0.0.0", "::") or host.endswith(".localhost")


def web_address(text: str, base: URL | None = None) -> URL:
    try:
        url = (base or URL()).join(URL(text))
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url
    except ValueError:
        pass
    raise BylineError(f"{text[:200]!r} is not an http:// or https:// address.")


async def _request(url: URL, connection: socket.socket, accept: str) -> Download | str:
    """The page, or where it redirects to. A session for each request keeps no cookie."""
    headers = {"User-Agent": f"Byline/{__version__}", "Accept": accept}
    async with (
        aiohttp.ClientSession(
            connector=_Connected(connection),
            headers=headers,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
            max_headers=_MOST_HEADERS,
        ) as session,
        session.get(url, allow_redirects=False) as reply,
    ):
        if reply.status in _REDIRECTS and "Location" in reply.headers:
            return reply.headers["Location"]
        data = bytearray()
        is_wanted = reply.status < 300 or is_local(url)
        while is_wanted and (chunk := await reply.content.read(2**16)):
            data += chunk
            if len(data) > LARGEST:
                raise BylineError(f"The page is over {LARGEST >> 20} MB.")
        shown = str(url.with_user(None))
        return Download(shown, reply.status, reply.content_type, reply.charset, bytes(data))


class _Connected(aiohttp.BaseConnector):
    """Gives aiohttp the gate's connection, so that it resolves nothing by itself."""

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(force_close=True)
        self._connection = connection

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: Any
    ) -> ResponseHandler:
        if self._connection.fileno() < 0:  # aiohttp tries again when a server hangs up.
            raise aiohttp.ServerDisconnectedError
        tls = await asyncio.to_thread(ssl.create_default_context) if req.is_ssl() else None
        _, handler = await self._loop.create_connection(
            self._factory,
            sock=socket.socket(fileno=self._connection.detach()),
            ssl=tls,
            server_hostname=(req.url.raw_host or "").rstrip(".") if tls else None,
        )
        return handler


def _why(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message})"
    if isinstance(cause, ssl.SSLError):
        return "no secure connection could be made"
    return "its reply was cut short or malformed"
