"""The command line's end of the API."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from byline.daemon.events import Event
from byline.errors import BylineError, NotFound, UsageError

T = TypeVar("T")

_ERRORS: dict[int, type[BylineError]] = {400: UsageError, 404: NotFound, 413: UsageError}
_decoder = msgspec.json.Decoder(Event)


class Gone(BylineError):
    def __init__(self) -> None:
        super().__init__(
            "The daemon has stopped. The conversation is saved, and a turn that was under way goes "
            "on when `byline serve` is started again."
        )


class Client:
    def __init__(self, socket: Path) -> None:
        connector = aiohttp.UnixConnector(str(socket), force_close=True)
        self.http = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())

    async def get(self, shape: type[T], *path: str, **query: str) -> T:
        return msgspec.json.decode(await self.request("GET", *path, query=query), type=shape)

    async def post(self, shape: type[T], *path: str, body: object) -> T:
        return msgspec.json.decode(await self.request("POST", *path, body=body), type=shape)

    async def request(
        self, method: str, *path: str, body: object = None, query: dict[str, str] | None = None
    ) -> bytes:
        data = None if body is None else msgspec.json.encode(body)
        with _explained():
            async with self.http.request(method, _url(path), data=data, params=query) as response:
                await _check(response)
                return await response.read()

    @asynccontextmanager
    async def events(
        self, session: str, after: int, attend: bool
    ) -> AsyncIterator[AsyncIterator[Event]]:
        query = {"after": str(after), "attend": str(attend).lower()}
        with _explained():
            async with self.http.get(
                _url(("sessions", session, "events")), params=query
            ) as response:
                await _check(response)
                yield _read_events(response)


async def _read_events(response: aiohttp.ClientResponse) -> AsyncIterator[Event]:
    unfinished = b""
    async for chunk in response.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data: "):
                yield _decoder.decode(line[6:])
    raise Gone


def _url(path: tuple[str, ...]) -> str:
    return "/".join(["http://byline/api", *(quote(part, "", errors="replace") for part in path)])


async def _check(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        is_ours = response.content_type == "application/json"
        said = (await response.json())["error"] if is_ours else "Byline met a fault of its own."
        raise _ERRORS.get(response.status, BylineError)(said)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientError:
        raise Gone from None
