"""A POST on one of a session's connections, without the session's own work for each request.

A model call follows no redirect, keeps no cookie and has its body ready, so most of that work is
wasted on it. The connector still does TLS, web proxies and keep-alive, and aiohttp still parses and
decompresses the reply.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Self

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter
from yarl import URL

from byline.proxy.http import HEADERS, web_proxy


class WrongWebProxy(aiohttp.ClientError):
    """The environment's web proxy is not an address."""


class Response:
    """A reply whose body may still be coming. Leaving it gives up its connection."""

    def __init__(
        self, head: RawResponseMessage, content: aiohttp.StreamReader, connection: Connection
    ) -> None:
        self.status, self.headers, self.content = head.code, head.headers, content
        self._connection = connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        protocol = self._connection.protocol
        if protocol is not None and protocol.writing_paused:  # It was answered before its end.
            _abort(self._connection)
        else:
            self._connection.release()  # This closes it too, unless the whole reply has come.


async def post(
    session: aiohttp.ClientSession,
    url: str,
    headers: Mapping[str, str],
    body: bytes,
    connect_seconds: float,
) -> Response:
    """Raises as a session does, but HttpProcessingError for a reply that is not HTTP."""
    assert session.connector
    request, line, timeout = _prepared(url, connect_seconds)
    connection = await session.connector.connect(request, [], timeout)
    try:
        protocol = connection.protocol
        assert protocol is not None
        protocol.set_response_params(read_until_eof=True)
        sent = request.headers.copy()  # Only now has the connector added a web proxy's password.
        sent.update(headers)
        sent["content-length"] = str(len(body))
        writer = StreamWriter(protocol, request.loop)
        await writer.write_headers(line, sent)
        await writer.write(body, drain=False)  # A server may refuse it without reading it all.
        while True:
            head, content = await protocol.read()
            if head.code // 100 != 1 or head.code == 101:  # Others say that a reply will follow.
                return Response(head, content, connection)
    except BaseException:
        _abort(connection)
        raise


def _abort(connection: Connection) -> None:
    """Closing alone would go on sending the request, and hold it for as long as that takes."""
    if connection.protocol is not None:
        connection.protocol.abort()
    connection.close()


@lru_cache(maxsize=256)
def _prepared(
    address: str, connect_seconds: float
) -> tuple[aiohttp.ClientRequest, str, aiohttp.ClientTimeout]:
    """What is the same for every call to an address. It holds no key."""
    url = URL(address)
    via = _web_proxy_for(url)
    # The connector would add the host itself, and so change the key of the request's connections.
    for_proxy = {**HEADERS, "Host": url.host_port_subcomponent or ""}
    request = aiohttp.ClientRequest(
        "POST", url, headers=HEADERS, proxy=via, proxy_headers=for_proxy
    )
    target = request.url if via and not request.is_ssl() else url.raw_path_qs
    timeout = aiohttp.ClientTimeout(connect=connect_seconds, ceil_threshold=connect_seconds + 1)
    return request, f"POST {target} HTTP/1.1", timeout


def _web_proxy_for(url: URL) -> URL | None:
    if not (written := web_proxy(url)):
        return None
    with suppress(ValueError):
        if (proxy := URL(written)).host and proxy.port:
            return proxy
    raise WrongWebProxy  # Without what was written, which may hold a password.
