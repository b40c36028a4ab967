"""One bounded HTTP exchange, which knows whether its request left."""

import asyncio
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

import httpx2
import msgspec

from byline.agent.accounts.link import Link
from byline.agent.shopping.ucp.errors import NotSent, ReplyLost
from byline.agent.shopping.ucp.fields import Json
from byline.core import hosts
from byline.core.errors import BylineError
from byline.core.text import duration
from byline.sandbox.network.client import client_through

MOST_MEGABYTES = 8
_MOST_BYTES = MOST_MEGABYTES * 2**20
_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx2.Headers
    body: bytes


class _TooLarge(Exception):
    pass


def parse_address(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address.strip())
        hosts.canonical(url.raw_host.decode())
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not 0 < _port(url) < 2**16:
        raise NotSent(f"{address.rpartition('@')[2][:100]!r} is not a web address.")
    if url.userinfo:
        raise NotSent(
            f"The address of {url.host} holds a user name or password, which it must not."
        )
    return url


def origin(url: httpx2.URL) -> str:
    """In ASCII, so that one name cannot pass for another."""
    return f"{url.scheme}://{url.netloc.decode()}"


def check_secure(url: httpx2.URL, written: httpx2.URL) -> None:
    """Plain HTTP is only for a server on the user's own network that they wrote down."""
    if url.scheme != "https" and not (origin(url) == origin(written) and _is_private(url.host)):
        raise NotSent(f"{origin(url)} does not use HTTPS, so Byline sends it nothing.")


def client_for(link: Link, written: httpx2.URL) -> httpx2.AsyncClient:
    gate = link.gate([(hosts.canonical(written.raw_host.decode()), _port(written))])
    headers = {"Accept": "application/json", "Accept-Encoding": "identity"}
    return client_through(gate, timeout=None, headers=headers)


async def exchange(
    http: httpx2.AsyncClient,
    request: httpx2.Request,
    timeout: float,
    is_enough: Callable[[httpx2.Headers, bytes], bool] | None = None,
) -> Reply:
    """Follows no redirect and repeats nothing. `is_enough` sees each chunk, and may end it."""
    has_left, who = False, origin(request.url)

    async def trace(event: str, _: Any) -> None:
        nonlocal has_left
        has_left = has_left or event.endswith("send_request_headers.started")

    request.extensions["trace"] = trace
    try:
        async with asyncio.timeout(timeout):
            response = await http.send(request, stream=True)
            try:
                body = await _read(response, is_enough)
            finally:
                await response.aclose()
        return Reply(response.status_code, response.headers, body)
    except BylineError as error:  # The gate's.
        raise NotSent(str(error)) from None
    except TimeoutError:
        problem = f"{who} did not answer within {duration(timeout)}."
    except _TooLarge:
        problem = f"The reply of {who} is larger than {MOST_MEGABYTES} MB."
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, zlib.error) as error:
        # Once the request has left, the error's text may quote what the store sent back.
        problem = f"The connection to {who} " + ("broke." if has_left else f"failed: {error}")
    raise (ReplyLost if has_left else NotSent)(problem)


def json_object(body: bytes | str) -> Json:
    """Empty for anything else, such as a page of HTML."""
    if isinstance(body, bytes):
        body = body.decode("utf-8-sig", "replace")
    try:
        found = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


async def _read(
    response: httpx2.Response, is_enough: Callable[[httpx2.Headers, bytes], bool] | None
) -> bytes:
    # Some hosts compress unasked, and the library would expand that without bound.
    is_packed = re.fullmatch(r"(?i)gzip|deflate", response.headers.get("content-encoding", ""))
    unpacker, body = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray()
    async for raw in response.aiter_raw():
        chunk = unpacker.decompress(raw, _MOST_BYTES + 1) if is_packed else raw
        body += chunk
        if max(len(body), response.num_bytes_downloaded) > _MOST_BYTES:
            raise _TooLarge
        if is_enough and is_enough(response.headers, chunk):
            break
    return bytes(body)


def _port(url: httpx2.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def _is_private(host: str) -> bool:
    if hosts.is_address(host):
        return not ip_address(host).is_global
    return "." not in host or host.endswith(_PRIVATE_ENDINGS)
