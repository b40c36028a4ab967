"""Calling a model, which the agent can do only by asking the proxy."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Protocol

import aiohttp
import msgspec

from byline.core.config.listings import LaneListing
from byline.core.config.remote import Remote
from byline.core.conversation import Call, Event, Failed, Failure, Finished
from byline.core.errors import BylineError

_decoder = msgspec.json.Decoder(Event)


class ModelClient(Protocol):
    """What the agent needs of a model."""

    async def call(self, call: Call, observe: Callable[[Event], None]) -> Finished | Failed: ...


class ProxyClient:
    """Calls models through the proxy, on its socket or at its address."""

    def __init__(self, address: Callable[[], Awaitable[Path | Remote]], log: Path) -> None:
        self._address = address
        self._stopped = f"The proxy stopped before it had answered. Its log is {log}."

    async def call(self, call: Call, observe: Callable[[Event], None]) -> Finished | Failed:
        """Shows each event to `observe` but the last, which is returned."""
        ending = await self._post("call", msgspec.json.encode(call), observe)
        return ending or _failed(self._stopped)

    async def warm(self, observe: Callable[[Event], None]) -> None:
        """Has the default local model fetched and loaded."""
        if isinstance(ending := await self._post("warm", b"", observe), Failed):
            raise BylineError(ending.failure.message)

    async def models(self, lane: str) -> LaneListing:
        """Has the lane asked for its own list of models."""
        try:
            async with self._request("models", lane.encode()) as response:
                if response.status != 200:
                    raise BylineError(await response.text())
                return msgspec.json.decode(await response.read(), type=LaneListing)
        except aiohttp.ClientError:
            raise BylineError(self._stopped) from None

    async def _post(
        self, route: str, body: bytes, observe: Callable[[Event], None]
    ) -> Finished | Failed | None:
        try:
            async with self._request(route, body) as response:
                if response.status != 200:
                    return _failed(f"The proxy refused the call: {(await response.text())[:500]}")
                unfinished = b""
                async for chunk in response.content.iter_any():
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    for event in map(_decoder.decode, lines):
                        if isinstance(event, Finished | Failed):
                            return event
                        observe(event)
        except aiohttp.ClientError:
            return _failed(self._stopped)
        return None

    @asynccontextmanager
    async def _request(self, route: str, body: bytes) -> AsyncIterator[aiohttp.ClientResponse]:
        connector, headers = None, {}
        if isinstance(address := await self._address(), Remote):
            url = f"{address.url}/v1/agent/{route}"
            headers["authorization"] = f"Bearer {address.token}"
            self._stopped = f"The proxy at {address.url} cannot be reached, or it stopped."
        else:
            url, connector = f"http://proxy/{route}", aiohttp.UnixConnector(str(address))
        async with (
            aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
            http.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            yield response


def _failed(message: str) -> Failed:
    return Failed(Failure("unavailable", message))
