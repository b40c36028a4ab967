"""The agent's routes for speech. Each answers with events, one to a line, and then its result."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import msgspec
from aiohttp import web
from msgspec.structs import replace

from byline.core.conversation import Failed
from byline.core.errors import BylineError, UsageError
from byline.core.speech import MAX_SECONDS, RATE, SynthesisCall, TranscriptionCall
from byline.llm.routing.permits import CallOrigin
from byline.proxy.attempt import failure_of
from byline.proxy.services import ProxyServices
from byline.store.sessions.records import parent_and_privacy

if TYPE_CHECKING:
    from byline.proxy.speech_calls import SpeechCalls

T = TypeVar("T")


async def transcribe(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    """The body is the call without its audio, on one line, and then the audio."""
    call, audio = _decoded(await request.content.readline(), TranscriptionCall), bytearray()
    async for chunk in request.content.iter_any():
        audio += chunk
        if len(audio) > MAX_SECONDS * RATE * 2:
            raise web.HTTPBadRequest(text=f"The audio is over {MAX_SECONDS // 3600} hours long.")
    call = replace(call, audio=bytes(audio))
    del audio
    return await _answer(
        services, request, call.session, lambda it: it.transcribe(call), call.is_private
    )


async def synthesize(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    call = _decoded(await request.read(), SynthesisCall)
    return await _answer(services, request, call.session, lambda it: it.synthesize(call))


async def warm(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    """The body is the session's id as a JSON string, which may be empty."""
    session = _decoded(await request.read(), str) or None
    return await _answer(services, request, session, lambda it: it.warm())


def _decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


async def _answer(
    services: ProxyServices,
    request: web.Request,
    session: str | None,
    work: Callable[["SpeechCalls"], Awaitable[object]],
    is_private: bool = False,
) -> web.StreamResponse:
    from byline.proxy.speech_calls import SpeechCalls  # It imports numpy.

    events: asyncio.Queue[object] = asyncio.Queue()

    async def outcome() -> object:
        try:
            parent, private = (
                await services.reading(parent_and_privacy, services.reader, session)
                if session
                else (None, False)
            )
            origin = CallOrigin(session, parent, first_party_only=private or is_private)
            settings = services.policy.current()
            return await work(SpeechCalls(services, settings, origin, events.put_nowait))
        except UsageError as error:
            return Failed(replace(failure_of(error), kind="bad_request"))
        except (BylineError, OSError) as error:
            return Failed(failure_of(error))

    response = web.StreamResponse(headers={"content-type": "application/jsonl"})
    await response.prepare(request)
    task = asyncio.create_task(outcome())
    task.add_done_callback(events.put_nowait)
    try:
        with suppress(ConnectionError):
            while (event := await events.get()) is not task:
                await response.write(msgspec.json.encode(event) + b"\n")
            if result := task.result():
                await response.write(msgspec.json.encode(result) + b"\n")
    finally:
        task.cancel()
    return response
