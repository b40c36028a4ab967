"""Calling a model, which the agent can do only by asking the proxy."""

import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Protocol, TypeVar

import aiohttp
import msgspec
from msgspec.structs import replace

from byline.core.config.listings import LaneListing
from byline.core.config.remote import Remote
from byline.core.conversation import Call, Event, Failed, Failure, Finished
from byline.core.conversation.continuation import KEPT_HEADER, Kept, LastRequests, shortened
from byline.core.errors import BylineError, UsageError
from byline.core.speech import Observer, Speech, SynthesisCall, Transcript, TranscriptionCall

T = TypeVar("T")

_decoder = msgspec.json.Decoder(Event | Transcript | Speech)


class ModelClient(Protocol):
    """What the agent needs of a model."""

    async def call(self, call: Call, observe: Callable[[Event], None]) -> Finished | Failed: ...


class ProxyClient:
    """Calls models through the proxy, on its socket or at its address."""

    def __init__(self, address: Callable[[], Awaitable[Path | Remote]], log: Path) -> None:
        self._address = address
        self._stopped = f"The proxy stopped before it had answered. Its log is {log}."
        self._last_requests = LastRequests()

    async def call(self, call: Call, observe: Callable[[Event], None]) -> Finished | Failed:
        """Shows each event to `observe` but the last, which is returned."""
        earlier = self._last_requests.take(call.session) if call.session else None
        sent = shortened(call, earlier) if earlier else call
        body = msgspec.json.encode(sent)
        size = len(body) + (earlier.size if earlier and sent.base else 0)
        try:
            async with self._request("call", body) as response:
                if call.session and (name := response.headers.get(KEPT_HEADER)):
                    self._last_requests.keep(call.session, Kept(name, call.request, size))
                if not (sent.base and response.status == HTTPStatus.CONFLICT):
                    return await _ending(response, Finished, observe) or _failed(self._stopped)
        except aiohttp.ClientError:
            return _failed(self._stopped)
        return await self.call(call, observe)  # Whole, now that `earlier` has been taken.

    async def warm(self, observe: Callable[[Event], None]) -> None:
        """Has the default local model fetched and loaded."""
        if isinstance(ending := await self._post("warm", b"", Finished, observe), Failed):
            raise BylineError(ending.failure.message)

    async def transcribe(self, call: TranscriptionCall, observe: Observer) -> Transcript:
        body = msgspec.json.encode(replace(call, audio=b"")) + b"\n" + call.audio
        return self._result(await self._post("transcribe", body, Transcript, observe))

    async def synthesize(self, call: SynthesisCall, observe: Observer) -> Speech:
        body = msgspec.json.encode(call)
        return self._result(await self._post("synthesize", body, Speech, observe))

    async def warm_speech(self, session: str | None, observe: Observer) -> None:
        body = msgspec.json.encode(session or "")
        if ending := await self._post("warm-speech", body, Finished, observe):
            self._result(ending)

    def _result(self, ending: T | Failed | None) -> T:
        if ending is None:
            raise BylineError(self._stopped)
        if isinstance(ending, Failed):
            failure = ending.failure
            is_misuse = failure.kind == "bad_request" and not ending.receipt
            raise (UsageError if is_misuse else BylineError)(failure.message)
        return ending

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
        self, route: str, body: bytes, result: type[T], observe: Callable[[Event], None]
    ) -> T | Failed | None:
        try:
            async with self._request(route, body) as response:
                return await _ending(response, result, observe)
        except aiohttp.ClientError:
            return _failed(self._stopped)

    @asynccontextmanager
    async def _request(self, route: str, body: bytes) -> AsyncIterator[aiohttp.ClientResponse]:
        connector, headers = None, {}
        data = io.BytesIO(body) if len(body) > 2**20 else body  # aiohttp sends a file in pieces.
        if isinstance(address := await self._address(), Remote):
            url = f"{address.url}/v1/agent/{route}"
            headers["authorization"] = f"Bearer {address.token}"
            self._stopped = f"The proxy at {address.url} cannot be reached, or it stopped."
        else:
            url, connector = f"http://proxy/{route}", aiohttp.UnixConnector(str(address))
        try:
            async with (
                aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as http,
                http.post(url, data=data, headers=headers, allow_redirects=False) as response,
            ):
                yield response
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", "it is invalid").rstrip(".")
            self._stopped = (
                f"The certificate of the proxy at {error.host} was refused: {why}. "
                "SSL_CERT_FILE can name the authority that signed it."
            )
            raise


async def _ending(
    response: aiohttp.ClientResponse, result: type[T], observe: Callable[[Event], None]
) -> T | Failed | None:
    if response.status != 200:
        return _failed(f"The proxy refused the call: {(await response.text())[:500]}")
    unfinished = bytearray()
    async for chunk in response.content.iter_any():
        unfinished += chunk
        if b"\n" not in chunk:  # A line of speech can be many megabytes long.
            continue
        *lines, unfinished = unfinished.split(b"\n")
        for event in map(_decoder.decode, lines):
            if isinstance(event, (result, Failed)):
                return event
            observe(event)
    return None


def _failed(message: str) -> Failed:
    return Failed(Failure("unavailable", message))
