"""The HTTP call to a provider."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time

import aiohttp
from aiohttp.http import HttpProcessingError
from msgspec.structs import replace
from yarl import URL

from byline.core.config.settings import Timeouts
from byline.core.conversation import Delta, ModelError, Reply
from byline.llm.providers import CODECS, decode_error
from byline.llm.providers.errors import seconds
from byline.llm.providers.wire import loads
from byline.proxy.cancellation import CancelScope
from byline.proxy.endpoint import Endpoint
from byline.proxy.http import web_proxy
from byline.proxy.http_post import Response, WrongWebProxy, post
from byline.proxy.outbound import Outbound

_LARGEST_ERROR = 2**20
_LARGEST_ANSWER = 16 * 2**20
_LARGEST_AUDIO = 64 * 2**20
_BETAS = "anthropic-beta"
# llama.cpp hangs up after a stream without saying so, under a call that follows at once. So a
# self-hosted lane's connections are used again only once it has shown itself to be something else.
_stay_open: set[str] = set()

Deliver = Callable[[list[Delta]], Awaitable[None]]
_AnyResponse = Response | aiohttp.ClientResponse


async def exchange(
    http: aiohttp.ClientSession,
    endpoint: Endpoint,
    outbound: Outbound,
    deliver: Deliver,
    scope: CancelScope,
    timeouts: Timeouts,
) -> Reply:
    """Nothing more is read until `deliver` returns, so a slow client slows the provider."""
    reader = outbound.reader
    reader.hide(endpoint.key)
    scope.limit_total(timeouts.total)
    scope.set_deadline("no reply began", timeouts.first_byte)
    url, headers = endpoint.url + outbound.path, _headers(endpoint, outbound)
    with await _send(http, url, headers, outbound.body, timeouts.connect) as response:
        outbound.body = b""  # A long stream need not hold on to its request.
        outbound.reply_headers = response.headers
        if "llama.cpp" not in response.headers.get("server", ""):
            _stay_open.add(endpoint.url)
        if not 200 <= response.status < 300:
            raise await _error(response)
        is_json = _is_json(response)
        while True:
            chunk = await _read(response)
            is_last = not chunk or (is_json and response.content.at_eof())
            scope.clear_deadline()  # The client's slowness is not the provider's silence.
            deltas: list[Delta] = []
            try:
                deltas.extend(reader.feed(chunk, is_last))
                if is_last:
                    owed, reply = reader.finish()
                    break
            except ModelError:
                if deltas:  # What came before the error is still the client's.
                    await deliver(deltas)
                raise
            await deliver(deltas)
            scope.set_deadline("nothing came", timeouts.silence)
    await deliver(deltas + owed)
    return reply


async def ask(
    http: aiohttp.ClientSession, endpoint: Endpoint, url: str, seconds: float, body: object = None
) -> object:
    """The JSON at one of a lane's addresses that is not a model call. A body makes it a POST."""
    address = URL(url)
    headers = {**CODECS[endpoint.target.kind.dialect].headers, **endpoint.headers}
    try:
        async with http.request(
            "GET" if body is None else "POST",
            address,
            json=body,
            headers=headers,
            allow_redirects=False,
            proxy=web_proxy(address),
            timeout=aiohttp.ClientTimeout(total=seconds),
        ) as response:
            if not 200 <= response.status < 300:
                raise await _error(response)
            return loads(await _read_at_most(response, _LARGEST_ANSWER))
    except TimeoutError:
        raise ModelError("timeout", f"no answer from {address.origin()} in {seconds:g} s") from None
    except aiohttp.ClientError:  # Its own text may quote a web proxy's password.
        raise ModelError("unreachable", f"cannot reach {address.origin()}") from None


async def post_whole(
    http: aiohttp.ClientSession,
    endpoint: Endpoint,
    path: str,
    content_type: str,
    body: bytes,
    connect: float,
) -> bytes:
    """A call whose reply is of use only once it is whole."""
    headers = {"content-type": content_type, **endpoint.headers}
    with await _send(http, endpoint.url + path, headers, body, connect) as response:
        if not 200 <= response.status < 300:
            raise await _error(response)
        reply = bytearray()
        try:
            async for chunk in response.content.iter_any():
                reply += chunk
                if len(reply) > _LARGEST_AUDIO:
                    raise ModelError("malformed", f"the reply is over {_LARGEST_AUDIO >> 20} MB")
        except aiohttp.ClientError:
            raise ModelError("cut", "the reply was cut off before its end") from None
        return bytes(reply)


def _headers(endpoint: Endpoint, outbound: Outbound) -> dict[str, str]:
    headers = {
        "content-type": "application/json",
        **CODECS[endpoint.target.kind.dialect].headers,
        **outbound.headers,
        **endpoint.headers,
    }
    if _BETAS in outbound.headers and _BETAS in endpoint.lane_headers:  # A list, so both apply.
        headers[_BETAS] += f",{outbound.headers[_BETAS]}"
    if endpoint.embedded or (endpoint.target.kind.open_ended and endpoint.url not in _stay_open):
        headers["connection"] = "close"
    return headers


async def _send(
    http: aiohttp.ClientSession, url: str, headers: dict[str, str], body: bytes, connect: float
) -> Response:
    """It follows no redirect, which would take the key to a host that the user never named."""
    try:
        return await post(http, url, headers, body, connect)
    except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
        raise _not_sent(error, URL(url).origin(), connect) from None
    except ValueError as error:  # Such as a host that was pasted with an invisible character.
        raise ModelError("unreachable", f"the lane's settings cannot be used: {error}") from None


def _not_sent(error: Exception, origin: URL, connect: float) -> ModelError:
    """The whole text of aiohttp's errors can quote a web proxy's password, or a reply's cookies."""
    match error:
        case aiohttp.ClientProxyConnectionError():
            proxy = f"{error.host}:{error.port}"
            problem = f"cannot reach {origin} by the web proxy {proxy}: {_cause(error)}"
        case aiohttp.ClientConnectorError():
            problem = f"cannot reach {origin}: {_cause(error)}"
        case WrongWebProxy():
            problem = (
                f"cannot reach {origin}: the web proxy in the environment is not an address "
                "such as http://host:3128"
            )
        case aiohttp.InvalidUrlClientError():  # The connector's, about a host alone.
            problem = f"cannot reach {origin}: {error.url} {error.description}"
        case TimeoutError():
            problem = f"cannot reach {origin} in {connect:g} s"
        case aiohttp.ClientResponseError() | HttpProcessingError():
            problem = f"no usable HTTP reply from {origin}: {error.message}"
        case aiohttp.ServerDisconnectedError():
            return ModelError("cut", f"{origin} closed the connection")
        case _:
            return ModelError("cut", f"{origin} closed the connection: {error}")
    return ModelError("unreachable", problem)


def _cause(error: aiohttp.ClientConnectorError) -> str:
    # The numbers of the other kinds are those of OpenSSL or of the resolver.
    of_system = type(error) in (aiohttp.ClientConnectorError, aiohttp.ClientProxyConnectionError)
    if of_system and error.errno:
        return os.strerror(error.errno)
    return error.strerror or str(error.os_error)


def _is_json(response: _AnyResponse) -> bool:
    return "json" in response.headers.get("content-type", "").lower()


async def _read(response: _AnyResponse) -> bytes:
    try:
        return await response.content.readany()
    except aiohttp.ClientError:
        if _is_json(response):
            raise ModelError("cut", "the reply was cut off before its end") from None
        return b""  # A stream says for itself whether it is whole.


async def _read_at_most(response: _AnyResponse, size: int) -> bytes:
    body = bytearray()
    with suppress(ModelError):
        while len(body) < size and (chunk := await _read(response)):
            body += chunk
    return bytes(body)


async def _error(response: _AnyResponse) -> ModelError:
    if 300 <= response.status < 400:
        where = response.headers.get("location", "elsewhere")
        message = f"it redirects to {where}, which is not followed. Correct the lane's base_url"
        return ModelError("bad_request", message, response.status)
    error = decode_error(response.status, await _read_at_most(response, _LARGEST_ERROR))
    if (wait := _retry_after(response)) is not None:
        error.failure = replace(error.failure, retry_after=wait)
    return error


def _retry_after(response: _AnyResponse) -> float | None:
    if (milliseconds := seconds(response.headers.get("retry-after-ms", ""))) is not None:
        return milliseconds / 1000
    written = response.headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(written).timestamp() - time(), 0)
    return seconds(written)
