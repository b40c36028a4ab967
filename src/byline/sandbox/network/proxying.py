"""The gate as an HTTP proxy, which is how commands use it."""

import asyncio
import re
from dataclasses import dataclass
from functools import partial

from byline.core import hosts
from byline.sandbox.network.gate import Gate, Refused, Unreachable
from byline.sandbox.network.relay import Stream, opened, splice

_HEAD_SECONDS = 30
_TUNNEL = re.compile(r"CONNECT ([!-~]+) HTTP/1\.[01]")
_PLAIN = re.compile(r"([A-Z-]+) (?i:http)://(?:[^\s/?#]*@)?([^\s/?#@]+)(\S*) (HTTP/1\.[01])")
_FOR_THIS_HOP = ("connection", "keep-alive", "upgrade", "host")


@dataclass(frozen=True)
class _Request:
    host: str
    port: int
    head: bytes | None  # What the server is sent first. None for a tunnel.


async def serve(gate: Gate, client: Stream) -> None:
    """A connection leads to one server, so whatever follows its first request reaches no other."""
    try:
        request = _parse(await asyncio.wait_for(_read_head(client), _HEAD_SECONDS))
    except ValueError as error:
        return _decline(client, 400, f"Byline's gate cannot use this request: {error}.")
    try:
        connection = await gate.connect(request.host, request.port)
    except (Refused, Unreachable) as error:
        return _decline(client, 403 if isinstance(error, Refused) else 502, str(error))
    async with opened(connection) as server:
        if request.head is None:
            client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return await splice(client, server)
        server.writer.write(request.head)
        return await splice(client, server, partial(_pass_reply_head, server, client))


def _parse(lines: list[str]) -> _Request:
    if tunnel := _TUNNEL.fullmatch(lines[0]):
        host, port = hosts.split(tunnel[1])
        return _Request(host, port or 443, None)
    if not (plain := _PLAIN.fullmatch(lines[0])):
        raise ValueError("it takes CONNECT, or a request for a whole http:// address")
    method, authority, path, version = plain.groups()
    host, port = hosts.split(authority)
    # The server is told the host that was checked, whatever the client's own header said.
    start = f"{method} /{path.removeprefix('/')} {version}\r\nHost: {authority}"
    return _Request(host, port or 80, _closing(start, lines[1:]))


async def _pass_reply_head(server: Stream, client: Stream) -> None:
    """Tells the client not to use the connection again, even if the server would let it."""
    try:
        start, *headers = await _read_head(server)
        while re.match(r"\S+ 1\d\d", start):  # Such as "100 Continue".
            client.writer.write(_head(start, *headers))
            await client.writer.drain()
            start, *headers = await _read_head(server)
    except (ValueError, EOFError):
        _decline(client, 502, "The server's reply was not HTTP.")
        raise EOFError from None
    client.writer.write(_closing(start, headers))


async def _read_head(stream: Stream) -> list[str]:
    lines: list[str] = []
    size = 0
    while line := (await stream.reader.readline()).decode("latin-1"):
        if (size := size + len(line)) > 2**16:
            raise ValueError("its head is over 64 KB")
        if not (line := line.rstrip("\r\n")) and lines:
            return lines
        lines.append(line)
    raise EOFError


def _closing(start: str, headers: list[str]) -> bytes:
    names = (line.partition(":")[0].strip().lower() for line in headers)
    kept = (
        line
        for name, line in zip(names, headers, strict=True)
        if name not in _FOR_THIS_HOP and not name.startswith("proxy-")
    )
    return _head(start, *kept, "Connection: close")


def _head(*lines: str) -> bytes:
    return "\r\n".join((*lines, "", "")).encode("latin-1")


def _decline(client: Stream, status: int, text: str) -> None:
    # The status line has the text too, since clients drop the body of an answer to CONNECT.
    text = text.encode("ascii", "backslashreplace").decode()[:1000]
    headers = ["Content-Type: text/plain", f"Content-Length: {len(text) + 1}"]
    if not client.writer.is_closing():
        client.writer.write(_closing(f"HTTP/1.1 {status} {text}", headers) + f"{text}\n".encode())
