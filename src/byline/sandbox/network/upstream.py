"""The proxy that the host's own environment names, through which the gate must go in a company."""

import asyncio
import base64
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from byline.core import hosts
from byline.sandbox.network.relay import IDLE_SECONDS, Stream, opened, served

_ANSWER_SECONDS = 30
_MOST_HEAD_BYTES = 2**16
_FORWARDED_REQUEST = re.compile(rb"(GET|HEAD) (/\S*) HTTP/1\.[01]")
_NOT_FORWARDED = (b"content-length", b"transfer-encoding", b"connection", b"max-forwards")


class ProxyFailed(OSError):
    """The upstream proxy cannot be used. The text never holds its credentials."""


class TunnelRefused(ProxyFailed):
    """It would not open a tunnel, as many will not to any port but 443."""


@dataclass(frozen=True)
class UpstreamProxy:
    """An HTTP proxy, and the header that signs in to it."""

    host: str
    port: int
    login: bytes = field(repr=False)

    async def tunnel(self, connection: socket.socket, host: str, port: int) -> None:
        """Makes a connection to the proxy lead to `host`."""
        target, loop = hosts.join(host, port).encode(), asyncio.get_running_loop()
        request = b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (target, target, self.login)
        head = b""
        async with asyncio.timeout(_ANSWER_SECONDS):
            await loop.sock_sendall(connection, request)
            # Byte by byte, since what follows the head is the server's.
            while not head.endswith((b"\r\n\r\n", b"\n\n")):
                if len(head) > _MOST_HEAD_BYTES or not (
                    byte := await loop.sock_recv(connection, 1)
                ):
                    raise TunnelRefused("The upstream proxy gave no answer")
                head += byte
        if (status := _status_of(head)) == 407:
            raise ProxyFailed(
                "The upstream proxy wants a user name and password, or refused those in "
                "https_proxy or http_proxy"
            )
        if not 200 <= status < 300:
            raise TunnelRefused(f"The upstream proxy answered with status {status}")

    def forwarding(self, connection: socket.socket, host: str, port: int) -> socket.socket:
        """A socket that acts as `host` for one plain GET or HEAD, which the proxy then makes."""

        async def forward(client: Stream) -> None:
            async with opened(connection) as proxy:
                with suppress(asyncio.LimitOverrunError, ProxyFailed):
                    await self._forward(client, proxy, hosts.join(host, port).encode())

        return served(forward)

    async def _forward(self, client: Stream, proxy: Stream, target: bytes) -> None:
        # Nothing after the head is passed on: the proxy could take it for a request to any host.
        start, *headers = (await client.reader.readuntil(b"\r\n\r\n")).splitlines()
        if not (request := _FORWARDED_REQUEST.fullmatch(start)):
            return _fail(client, 502, "The upstream proxy allows only GET and HEAD over http://.")
        kept = [it for it in headers if it and it.split(b":")[0].lower() not in _NOT_FORWARDED]
        url = b"http://%b%b" % (target.removesuffix(b":80"), request[2])
        lines = [b"%b %b HTTP/1.1" % (request[1], url), *kept, b"Connection: close"]
        proxy.writer.write(b"\r\n".join([*lines, self.login]) + b"\r\n")
        async with asyncio.timeout(_ANSWER_SECONDS):
            data = await proxy.reader.readuntil(b"\r\n\r\n")
        if (status := _status_of(data)) >= 400 and self.login:
            # A proxy's error page may quote the request, with its credentials.
            return _fail(client, status, f"Status {status}, by way of the upstream proxy.")
        while data:
            client.writer.write(data)
            await client.writer.drain()
            data = await asyncio.wait_for(proxy.reader.read(2**16), IDLE_SECONDS)
        return None


def proxy_for(
    host: str, port: int, is_plain: bool, environ: Mapping[str, str]
) -> UpstreamProxy | None:
    """None if a canonical `host` is reached directly. `is_plain` is for an http:// address."""

    def setting(name: str) -> str:
        return (environ.get(name) or environ.get(name.upper()) or "").strip()

    address = setting("http_proxy" if is_plain else "https_proxy") or setting("all_proxy")
    if not address or hosts.bypasses_proxy(host, port, setting("no_proxy")):
        return None
    with suppress(ValueError):
        url = urlsplit(address if "://" in address else f"http://{address}")
        if url.scheme == "http" and url.hostname:
            pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
            login = b"Proxy-Authorization: Basic %b\r\n" % base64.b64encode(pair.encode())
            return UpstreamProxy(url.hostname, url.port or 80, login if url.username else b"")
    raise ProxyFailed("The upstream proxy's address must be of the form http://HOST:PORT")


def _status_of(head: bytes) -> int:
    if not (found := re.match(rb"HTTP/1\.[01] (\d{3})", head)):
        raise ProxyFailed("The upstream proxy's answer was not HTTP")
    return int(found[1])


def _fail(client: Stream, status: int, text: str) -> None:
    head = f"HTTP/1.1 {status} {text}\r\nContent-Length: {len(text)}\r\nConnection: close"
    client.writer.write(f"{head}\r\n\r\n{text}".encode())
