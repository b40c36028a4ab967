"""The voice settings' page, and what a call's page needs of the server."""

import io
import wave

from aiohttp import web

from byline.agent.entries import UserMessage
from byline.agent.session import load_entries
from byline.core.config.load import change_settings
from byline.core.config.settings import VoiceSettings
from byline.core.errors import NotFound, UsageError
from byline.interfaces.web.forms import changed_fields
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    reads,
    session_of,
    settings_of,
    writes,
)
from byline.server.voice.wake import phrase
from byline.store.sessions.blobs import read_blob

routes = web.RouteTableDef()

APPEARANCES = ("amber", "fern", "indigo", "plum")
_DEFAULTS = VoiceSettings()
_TYPED = ("name", "wake_phrase", "language", "voice")
_LONGEST_TYPED = 200
_SILENCE_RATE, _SILENCE_SECONDS = 8000, 10  # A phone offers no buttons for a shorter sound.


def appearance_of(voice: VoiceSettings) -> str:
    chosen = (voice.appearance or "").lower()
    return chosen if chosen in APPEARANCES else APPEARANCES[0]


def _fields(voice: VoiceSettings) -> dict[str, str]:
    chosen = {"appearance": appearance_of(voice), "keep_audio": "on" if voice.keep_audio else ""}
    return chosen | {name: getattr(voice, name) or "" for name in _TYPED}


@routes.get("/control/voice")
@reads
def voice_page(request: web.Request) -> web.Response:
    voice = settings_of(request).voice
    looks = {"appearances": APPEARANCES, "appearance": appearance_of(voice)}
    return page(
        request, "voice.html", voice=voice, fields=_fields(voice), defaults=_DEFAULTS, **looks
    )


@routes.post("/control/voice")
@writes
def save_voice(request: web.Request) -> web.Response:
    """Only what has changed is written. An empty field goes back to its default."""
    appearance, keep_audio, *typed = form(request, "appearance", "keep_audio", *_TYPED)
    if appearance not in APPEARANCES:
        raise UsageError(f"The appearance must be one of {', '.join(APPEARANCES)}.")
    wanted: dict[str, object] = {"appearance": appearance, "keep_audio": bool(keep_audio)}
    for name, text in zip(_TYPED, typed, strict=True):
        if len(text) > _LONGEST_TYPED:
            field = name.replace("_", " ")
            raise UsageError(f"The {field} can have {_LONGEST_TYPED} characters at the most.")
        wanted[name] = " ".join(text.split()) or None
    if wake_phrase := wanted["wake_phrase"]:
        phrase.check(str(wake_phrase))
    changed = changed_fields(request, _fields(settings_of(request).voice))
    changes = {("voice", name): wanted[name] for name in changed}
    change_settings(request.app[MANAGER].services.home.config, changes)
    return go_to("/control/voice")


@routes.get("/c/{id}/recording/{position:[0-9]{1,9}}")
@reads
def recording(request: web.Request) -> web.Response:
    """What the user said, if they keep their audio."""
    position = int(request.match_info["position"])
    database, session = database_of(request), session_of(request).id
    for entry in load_entries(database, session, position, position + 1):
        if isinstance(entry, UserMessage) and entry.recording and entry.recording.blob:
            return _wav(request, read_blob(database, session, entry.recording.blob))
    raise NotFound("There is no such recording.")


@routes.get("/call/silence.wav")
async def silence(request: web.Request) -> web.Response:
    """The page plays it during a call, so that a headset's buttons come to it."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, _SILENCE_RATE, 0, "NONE", ""))
        sound.writeframes(bytes(2 * _SILENCE_RATE * _SILENCE_SECONDS))
    return _wav(request, file.getvalue())


def _wav(request: web.Request, data: bytes) -> web.Response:
    """A browser asks for a range to seek, and Safari plays nothing without one."""
    try:
        start, end, _ = request.http_range.indices(len(data))
    except ValueError:
        start = end = 0
    headers = {"accept-ranges": "bytes"}
    if "range" not in request.headers or start >= end:
        return web.Response(body=data, content_type="audio/wav", headers=headers)
    headers["content-range"] = f"bytes {start}-{end - 1}/{len(data)}"
    return web.Response(status=206, body=data[start:end], content_type="audio/wav", headers=headers)
