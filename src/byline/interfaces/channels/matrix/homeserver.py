"""Requests to a homeserver. nio's own client is not used, since it cannot go through a gate."""

import json
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec
from msgspec import Struct

from byline.agent.accounts.link import Link
from byline.core.errors import BylineError
from byline.core.text import visible
from byline.interfaces.channels.adapter import ChannelError, Rejected
from byline.sandbox.network.client import client_through

T = TypeVar("T")
Json = dict[str, Any]

_TIMEOUT_SECONDS = 60
_MAX_REPLY_BYTES = 32 * 2**20


class _Error(Struct):
    errcode: str = ""
    error: str = ""
    retry_after_ms: float | None = None
    session: str | None = None


class HomeserverError(ChannelError):
    """The homeserver answered, with an error."""

    def __init__(self, status: int, body: bytes, retry_after: str = "") -> None:
        try:
            said = msgspec.json.decode(body, type=_Error)
        except (msgspec.DecodeError, UnicodeDecodeError):
            said = _Error(error="That is not a Matrix error. Check the homeserver's address.")
        asked = said.retry_after_ms and said.retry_after_ms / 1000
        super().__init__(
            f"The homeserver answered {status}. {visible(said.error[:200])}".strip(),
            float(retry_after) if retry_after.isdecimal() else asked,
        )
        self.status, self.code, self.auth_session = status, said.errcode, said.session

    @property
    def is_permanent(self) -> bool:
        """Whether the same request would always fail."""
        return self.status in (400, 403, 404, 410, 413)


def endpoint(*parts: str, version: str = "v3") -> str:
    return f"/_matrix/client/{version}/" + "/".join(quote(part, safe="") for part in parts)


class Homeserver:
    """Raises `ChannelError` alone."""

    def __init__(self, url: str, link: Link) -> None:
        self.token = ""
        self._url = httpx2.URL(url)
        port = self._url.port or (443 if self._url.scheme == "https" else 80)
        self._http = client_through(link.gate([(self._url.host, port)]), base_url=url)

    async def get(self, path: str, kind: type[T], wait: float = 0, **query: str | int) -> T:
        return _decode(await self._request("GET", path, wait=wait, params=query), kind)

    async def post(self, path: str, body: Json, kind: type[T]) -> T:
        return _decode(await self._request("POST", path, json=body), kind)

    async def put(self, path: str, body: Json, kind: type[T]) -> T:
        return _decode(await self._request("PUT", path, json=body), kind)

    async def upload(self, data: bytes, kind: type[T]) -> T:
        return _decode(await self._request("POST", "/_matrix/media/v3/upload", content=data), kind)

    async def download(self, server: str, media: str, limit: int) -> bytes:
        path = endpoint("media", "download", server, media, version="v1")
        # A redirect to another host goes through the gate, and without the token.
        return await self._request("GET", path, limit=limit, follow_redirects=True)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _request(
        self, method: str, path: str, wait: float = 0, limit: int | None = None, **options: Any
    ) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if "content" in options:
            headers["Content-Type"] = "application/octet-stream"
        try:
            async with self._http.stream(
                method, path, headers=headers, timeout=wait + _TIMEOUT_SECONDS, **options
            ) as reply:
                body = await _read(reply, limit if reply.is_success else None)
        except ChannelError:
            raise
        except BylineError as error:
            raise ChannelError(str(error)) from None
        except (httpx2.HTTPError, OSError) as error:
            # Only these are sure not to quote a header.
            is_safe = isinstance(error, httpx2.ConnectError | OSError)
            reason = (is_safe and str(error)) or type(error).__name__
            raise ChannelError(f"{self._url.host} could not be reached: {reason}") from None
        if not reply.is_success:
            raise HomeserverError(reply.status_code, body, reply.headers.get("retry-after", ""))
        return body


async def _read(reply: httpx2.Response, file_limit: int | None) -> bytes:
    body = bytearray()
    async for chunk in reply.aiter_bytes():
        body += chunk
        if file_limit is not None and len(body) > file_limit:
            raise Rejected(f"The file has more than {file_limit:,} bytes.")
        if file_limit is None and len(body) > _MAX_REPLY_BYTES:
            raise ChannelError("The homeserver's answer is too large.")
    return bytes(body)


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        # msgspec's parser refuses a lone surrogate, which any stranger could send to the bot.
        return msgspec.convert(json.loads(body), kind)
    except (ValueError, msgspec.ValidationError, RecursionError):
        raise ChannelError("The answer is not a Matrix homeserver's. Check its address.") from None
