"""Bylines, `seen` and exports for speech, with a real proxy and a hosted speech lane."""

import asyncio
import os
import secrets

import numpy as np
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from byline.agent.camera import Frame
from byline.agent.entries import Spoken
from byline.core.conversation import Notice
from byline.core.errors import BylineError
from byline.core.speech import RATE, SynthesisCall, TranscriptionCall
from byline.core.system import extras
from byline.interfaces.web.reading import SessionReader
from byline.llm.speech.samples import to_audio, to_wav
from byline.server import events
from byline.server.api.client import ApiClient
from byline.server.schemas import Attachment
from byline.server.sessions.spoken import SpokenMessage
from tests.agent.conftest import Harness
from tests.commands import command
from tests.doubles import Turn, call
from tests.doubles.provider import images_in
from tests.screens import picture
from tests.server.hosted import hosted

pytestmark = pytest.mark.slow

HEARD = "Water the ferns."
_TIME = np.arange(2 * RATE) / RATE
SOUND = to_audio(0.3 * np.sin(_TIME * 2000) * (_TIME % 1 < 0.5))  # It rises and falls, like speech.


@pytest.fixture
async def uploads(byline):
    """What the lane `ears` has been sent to transcribe."""
    received = []

    async def transcribe(request):
        received.append((await request.post())["file"].file.read())
        return web.json_response({"text": HEARD})

    async def speak(request):
        return web.Response(body=to_wav(SOUND, RATE), content_type="audio/wav")

    app = web.Application()
    app.add_routes(
        [web.post("/v1/audio/transcriptions", transcribe), web.post("/v1/audio/speech", speak)]
    )
    async with TestServer(app) as server:
        byline.env["EARS_SECRET"] = secrets.token_hex(16)
        byline.configure(
            'default = "cloud/claude-opus-4-8"\n'
            f'[lanes.ears]\nkind = "openai"\nbase_url = "{server.make_url("/v1")}"\n'
            'key_env = "EARS_SECRET"\n'
            '[voice]\ntranscription = "ears/whisper-1"\nsynthesis = "ears/tts-1"'
        )
        yield received


@pytest.fixture
async def rig(byline, uploads, lane, workspace, monkeypatch):
    cloud, own = lane("anthropic", "cloud"), lane("ollama", "own", "first_party = true")
    byline.configure(f'[privacy]\nmodel = "{own.name}"\npaths = ["**/diary.wav"]')
    async with hosted(byline, monkeypatch) as (path, manager):
        harness = Harness(ApiClient(path), workspace, cloud, own)
        harness.manager = manager
        yield harness


async def speak(rig, session, **more):
    """A turn as a call makes it. Gives the warnings that came."""
    manager, proxy = rig.manager, rig.manager.services.proxy
    heard = await proxy.transcribe(TranscriptionCall(SOUND, session), print)
    message = SpokenMessage(heard.text, heard_by=(heard.receipt.id,), **more)
    warnings = []
    async with rig.client.events(session, (await rig.detail(session)).length, False) as stream:
        await anext(stream)
        await manager.send(await manager.find(session), message, "voice")
        async for event in stream:
            if isinstance(event, events.NoticeEvent):
                warnings.append(event.text)
            elif isinstance(event, events.StatusEvent) and not event.running:
                break
    said = await proxy.synthesize(SynthesisCall("Done. All of it.", session), print)
    await manager.runner(session).add(Spoken((said.receipt.id,), "Done."))
    return warnings


async def test_each_turn_names_who_heard_thought_and_spoke(rig, home, workspace):
    (workspace / "ferns.txt").write_text("The ferns stand by the north window.")
    rig.cloud.script = [Turn(calls=[call("read", path="ferns.txt")]), Turn("Done."), Turn("Yes.")]
    session = await rig.new()
    await speak(rig, session)
    await speak(rig, session, frames=(Frame("camera", picture("Fern")),))
    info = await rig.manager.find(session)
    for start, calls in ((1, ["main", "main"]), (None, ["main"])):
        turn = await asyncio.to_thread(rig.manager.queries.turn, info, start)
        assert [it.purpose for it in turn.bylines] == ["transcription", *calls, "synthesis"]

    shown = command(home, "sessions", "show", session).stdout
    bylines = [it.partition(" · ")[0] for it in shown.splitlines() if it.startswith("—")]
    each = ["— heard by ears/whisper-1", "— cloud/claude-opus-4-8", "— spoken by ears/tts-1"]
    assert bylines == each * 2
    assert f"{HEARD} [spoken] [camera]" in shown and 'interrupted after "Done."' in shown
    reader = await asyncio.to_thread(SessionReader, rig.manager, info)
    page = "".join((await asyncio.to_thread(reader.html, 0, info.length)).values())
    assert page.count("Heard by <strong>ears/whisper-1") == page.count("Spoken by") == 2

    def items(target):
        rows = command(home, "seen", "--by", target, "--json").rows[1:]
        return {(os.path.basename(it.get("path") or it["name"]), it["exposure"]) for it in rows}

    assert items("ears/whisper-1") == {("your audio", "shown")}
    assert {("the text of answers", "shown"), ("ferns.txt", "retold")} <= items("ears/tts-1")
    assert items("cloud") == {("ferns.txt", "shown"), ("your camera", "shown")}


async def test_a_blind_model_is_reported_and_frames_are_not_trained_on(rig, home, byline):
    byline.configure(f'[models."{rig.own.name}"]\nimages = false')
    command(home, "consent", "on")
    rig.own.script = [Turn("Watered."), Turn("It is zqy."), Turn("Still zqy.")]
    session = await rig.new(model=rig.own.name)
    assert await speak(rig, session) == []
    (warning,) = await speak(rig, session, frames=(Frame("screen", picture("Mail")),))
    assert warning == f"{rig.own.name} cannot see images, so it was not shown your screen."
    assert await speak(rig, session) == []
    assert not [*images_in(rig.own.requests)]
    assert "cannot see images" in str(rig.own.requests[-1])
    for form in ("sft", "atif"):
        text = command(home, "export", "--format", form).stdout
        assert "Watered." in text and "zqy" not in text and "image/" not in text


async def test_the_user_is_told_when_a_voice_note_has_packages_installed(rig, monkeypatch):
    async def provide(extra, tell):
        tell(Notice(f"Installing {extra}"))

    monkeypatch.setattr(extras, "provide", provide)
    for rate, is_told in ((RATE, False), (RATE // 2, True)):
        rig.cloud.script = [Turn("Done.")]
        note = Attachment(name="note.wav", data=to_wav(SOUND, rate))
        happened = await rig.say(await rig.new(), "Do this", attachments=(note,))
        assert ("Installing voice" in str(happened.events)) == is_told


async def test_a_voice_note_goes_as_text_and_a_private_one_not_at_all(
    rig, home, workspace, uploads
):
    (workspace / "note.wav").write_bytes(to_wav(SOUND, RATE))
    (workspace / "diary.wav").write_bytes(to_wav(SOUND[::-1], RATE))
    (workspace / "list.txt").write_text("Milk")
    note, diary, other = (Attachment(path=it) for it in ("note.wav", "diary.wav", "list.txt"))
    copy = Attachment(name="copy.wav", data=(workspace / "diary.wav").read_bytes())
    session = await rig.new()
    for private in (diary, copy):
        with pytest.raises(BylineError, match="is private"):
            await rig.say(session, "Do this", attachments=(note, private))
    assert uploads == []

    rig.cloud.script = [Turn("Done.")]
    turn = (await rig.say(session, "Do this", attachments=(note, other))).turn
    assert [it.model for it in turn.bylines] == ["ears/whisper-1", "cloud/claude-opus-4-8"]
    assert len(uploads) == 1 and HEARD in str(rig.cloud.requests[-1])
    for name, lanes in (("note.wav", {"ears", "cloud"}), ("list.txt", {"cloud"})):
        rows = command(home, "seen", str(workspace / name), "--json").rows
        assert {it["lane"] for it in rows if it["exposure"] == "shown"} == lanes
