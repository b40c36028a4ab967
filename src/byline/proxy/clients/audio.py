"""`/v1/audio/transcriptions` and `/v1/audio/speech`, in OpenAI's dialect."""

import asyncio
from collections.abc import Awaitable, Mapping
from typing import Literal, TypeVar
from urllib.parse import quote

import msgspec
from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError
from msgspec import Struct

from byline.core.config.voice import AUTO
from byline.core.conversation import Failed, ModelError, Receipt
from byline.core.errors import UsageError
from byline.core.speech import RATE, SynthesisCall, TranscriptionCall
from byline.llm.compat import CLIENT_DIALECTS
from byline.llm.routing.permits import CallOrigin
from byline.llm.speech import transcripts
from byline.llm.speech.audio_files import BadAudio, decode, encode
from byline.llm.speech.hosted import SPEECH_RATE
from byline.llm.speech.samples import resample
from byline.proxy.clients.admission import authenticate, check_size, origin_of, read_body
from byline.proxy.clients.response import ClientResponse
from byline.proxy.services import ProxyServices
from byline.proxy.speech_calls import SpeechCalls

T = TypeVar("T")

_MOST_FIELDS = 50
_PASSED_ON = ("prompt", "temperature")
_CONTENT_TYPES = {"mp3": "audio/mpeg", "opus": "audio/ogg"}


class _SpeechRequest(Struct):
    input: str
    model: str | None = None
    voice: str | None = None
    speed: float | None = None
    instructions: str | None = None
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = "mp3"
    stream_format: Literal["audio"] = "audio"


async def transcriptions(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    origin = origin_of(request.headers, await authenticate(request.headers, services.reading))
    form = await _read_form(request)
    if (file := form.pop("file", None)) is None:
        raise ModelError("bad_request", "file: is required")
    fields = {name: value.decode(errors="replace") for name, value in form.items()}
    wanted = fields.pop("response_format", "json")
    if wanted not in transcripts.FORMATS:
        formats = ", ".join(transcripts.FORMATS)
        raise ModelError("bad_request", f"response_format: must be one of {formats}")
    model, language = fields.pop("model", None), fields.pop("language", "") or AUTO
    streams = fields.pop("stream", "").lower() == "true"
    options = {name: fields.pop(name) for name in _PASSED_ON if name in fields}
    if wanted in transcripts.TIMED_FORMATS:
        options["response_format"] = "verbose_json"
    try:
        audio = await asyncio.to_thread(decode, file, "The file")
    except BadAudio as error:
        raise ModelError("bad_request", str(error)) from None

    calls = _calls(services, origin, options, fields)
    heard = await _checked(calls.transcribe(TranscriptionCall(audio, None, model, language)))
    if isinstance(heard, Failed):
        return _error(request, heard)
    if streams:
        content_type, body = "text/event-stream", transcripts.render_stream(heard)
    else:
        content_type, body = transcripts.render(heard, len(audio) / 2 / RATE, wanted)
    headers = _headers(heard.receipt)
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=headers)


async def speech(services: ProxyServices, request: web.Request) -> web.StreamResponse:
    origin = origin_of(request.headers, await authenticate(request.headers, services.reading))
    try:
        fields = msgspec.json.decode(await read_body(request), type=dict[str, object])
        asked = msgspec.convert({k: v for k, v in fields.items() if v is not None}, _SpeechRequest)
    except (ValueError, RecursionError) as error:
        raise ModelError("bad_request", f"The body is not a request for speech: {error}") from None
    unknown = {name: it for name, it in fields.items() if name not in asked.__struct_fields__}
    options = {"instructions": asked.instructions} if asked.instructions else {}

    call = SynthesisCall(asked.input, None, asked.model, asked.voice, asked.speed)
    spoken = await _checked(_calls(services, origin, options, unknown).synthesize(call))
    if isinstance(spoken, Failed):
        return _error(request, spoken)
    if (form := asked.response_format) == "pcm":  # It has no header, so its rate is fixed.
        body = await asyncio.to_thread(resample, spoken.audio, spoken.rate, SPEECH_RATE)
    else:
        body = await asyncio.to_thread(encode, spoken.audio, spoken.rate, form)
    content_type = _CONTENT_TYPES.get(form, f"audio/{form}")
    return web.Response(body=body, content_type=content_type, headers=_headers(spoken.receipt))


def _calls(
    services: ProxyServices,
    origin: CallOrigin,
    options: Mapping[str, str],
    unknown: Mapping[str, object],
) -> SpeechCalls:
    changes = tuple(f"dropped the field {name[:60]!a}" for name in list(unknown)[:_MOST_FIELDS])
    settings = services.policy.current()
    return SpeechCalls(services, settings, origin, lambda _: None, options, changes)


async def _checked(call: Awaitable[T]) -> T:
    try:
        return await call
    except UsageError as error:
        raise ModelError("bad_request", str(error)) from None


async def _read_form(request: web.Request) -> dict[str, bytes]:
    """In memory, since aiohttp's own reader would put the audio in a file."""
    if request.content_type != "multipart/form-data":
        raise ModelError("bad_request", "content-type: must be multipart/form-data")
    check_size(request.content_length or 0)
    form: dict[str, bytes] = {}
    size = parts = 0
    try:
        async for part in await request.multipart():
            if not isinstance(part, BodyPartReader) or (parts := parts + 1) > _MOST_FIELDS:
                raise ValueError("it has too many parts")
            value = bytearray()
            while not part.at_eof():
                value += await part.read_chunk(2**16)
                check_size(size + len(value))
            form[part.name or ""], size = bytes(value), size + len(value)
    # aiohttp meets a form that was cut off with any of these.
    except (ValueError, AssertionError, RuntimeError, HttpProcessingError) as error:
        raise ModelError("bad_request", f"The form is malformed: {str(error)[:100]}") from None
    return form


def _headers(receipt: Receipt | None) -> dict[str, str]:
    return (
        {"x-byline-receipt": receipt.id, "x-byline-model": quote(receipt.model, safe="/:@+")}
        if receipt
        else {}
    )


def _error(request: web.Request, failed: Failed) -> web.Response:
    response = ClientResponse(request)
    response.headers |= _headers(failed.receipt)
    return response.error(CLIENT_DIALECTS["chat"], failed.failure)
