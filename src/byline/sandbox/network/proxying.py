"""The gate as an HTTP proxy, which is how commands use it."""

import asyncio
import re
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from byline.core import hosts
from byline.sandbox.network.gate import Gate, Refused, Unreachable
from byline.sandbox.network.relay import Stream, opened, splice

if TYPE_CHECKING:
    import h11

_HEAD_SECONDS = 30
_MOST_HEAD_BYTES = 2**16
_ABSOLUTE_URL = re.compile(r"(?i)http://(?:[^/?#]*@)?([^/?#@]+)(.*)")
_HOP_HEADERS = ("connection", "keep-alive", "upgrade", "host")


class _Request(Struct, frozen=True):
    host: str
    port: int
    head: bytes | None  # What the server is sent first. None for a tunnel.


async def serve(gate: Gate, client: Stream) -> None:
    """A connection leads to one server, so whatever follows its first request reaches no other."""
    try:
        request = _parse(await asyncio.wait_for(_read_head(client), _HEAD_SECONDS))
    except ValueError as error:
        return _send_error(client, 400, f"Byline's gate cannot use this request: {error}.")
    try:
        connection = await gate.connect(request.host, request.port, request.head is not None)
    except (Refused, Unreachable) as error:
        return _send_error(client, 403 if isinstance(error, Refused) else 502, str(error))
    async with opened(connection) as server:
        if request.head is None:
            client.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            return await splice(client, server)
        server.writer.write(request.head)
        return await splice(client, server, partial(_pass_reply_head, server, client))


def _parse(lines: list[str]) -> _Request:
    request = _parse_http(lines)
    method, target = request.method.decode(), request.target.decode()
    version = request.http_version.decode()
    if version not in ("1.0", "1.1") or not re.fullmatch("[A-Z-]+", method):
        raise ValueError("it takes HTTP/1.0 or HTTP/1.1, with a method in capitals")
    if method == "CONNECT":
        host, port = hosts.split(target)
        return _Request(host, port or 443, None)
    if not (url := _ABSOLUTE_URL.fullmatch(target)):
        raise ValueError("it takes CONNECT, or a request for a whole http:// address")
    authority, path = url.groups()
    host, port = hosts.split(authority)
    # The server is told the host that was checked, whatever the client's own header said.
    start = f"{method} /{path.removeprefix('/')} HTTP/{version}\r\nHost: {authority}"
    headers = [b": ".join(pair).decode("latin-1") for pair in request.headers.raw_items()]
    return _Request(host, port or 80, _closing_head(start, headers))


def _parse_http(lines: list[str]) -> "h11.Request":
    import h11

    # h11 rejects two things that clients do: sending raw UTF-8 in a URL, and leaving out Host.
    start, *headers = lines
    start = re.sub("[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", start)
    if not any(line.lower().startswith("host:") for line in headers):
        headers.append("Host: unused")
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(_head(start, *headers))
    try:
        request = parser.next_event()
    except h11.RemoteProtocolError as error:
        raise ValueError(str(error)) from None
    assert isinstance(request, h11.Request)
    return request


async def _pass_reply_head(server: Stream, client: Stream) -> None:
    """Tells the client not to use the connection again, even if the server would let it."""
    try:
        start, *headers = await _read_head(server)
        while re.match(r"\S+ 1\d\d", start):  # Such as "100 Continue".
            client.writer.write(_head(start, *headers))
            await client.writer.drain()
            start, *headers = await _read_head(server)
    except (ValueError, EOFError):
        _send_error(client, 502, "The server's reply was not HTTP.")
        raise EOFError from None
    client.writer.write(_closing_head(start, headers))


async def _read_head(stream: Stream) -> list[str]:
    lines: list[str] = []
    size = 0
    while line := (await stream.reader.readline()).decode("latin-1"):
        if (size := size + len(line)) > _MOST_HEAD_BYTES:
            raise ValueError("its head is over 64 KB")
        if not (line := line.rstrip("\r\n")) and lines:
            return lines
        lines.append(line)
    raise EOFError


def _closing_head(start: str, headers: list[str]) -> bytes:
    kept = []
    for line in headers:
        name = line.partition(":")[0].strip().lower()
        if name not in _HOP_HEADERS and not name.startswith("proxy-"):
            kept.append(line)
    return _head(start, *kept, "Connection: close")


def _head(*lines: str) -> bytes:
    return "\r\n".join((*lines, "", "")).encode("latin-1")


def _send_error(client: Stream, status: int, text: str) -> None:
    # The status line has the text too, since clients drop the body of an answer to CONNECT.
    text = text.encode("ascii", "backslashreplace").decode()[:1000]
    headers = ["Content-Type: text/plain", f"Content-Length: {len(text) + 1}"]
    if not client.writer.is_closing():
        client.writer.write(
            _closing_head(f"HTTP/1.1 {status} {text}", headers) + f"{text}\n".encode()
        )
