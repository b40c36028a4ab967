"""The real daemon, with the `wyoming` library as its client, in Home Assistant's order."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeVoice
from wyoming.wake import Detect

from byline.core.config.settings import WyomingSettings
from byline.interfaces.wyoming import listening
from tests.doubles import Turn, call
from tests.server.voice.microphone import recording, silence
from tests.speech_models import use_steady_voice
from tests.support import PATIENCE, ROOT, eventually

pytestmark = pytest.mark.slow


def configure(byline, more=""):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    byline.configure(f"[wyoming]\nenabled = true\nport = {port}\n{more}")
    return port


def stream(audio, rate=16_000):
    chunks = (AudioChunk(rate, 2, 1, audio[at : at + 2048]) for at in range(0, len(audio), 2048))
    return [AudioStart(rate, 2, 1), *chunks, AudioStop()]


async def exchange(port, *sent):
    """Each request has a connection of its own. It gives the events of the whole answer."""
    async with asyncio.timeout(5 * PATIENCE), AsyncTcpClient("127.0.0.1", port) as client:
        for it in sent:
            await client.write_event(it if isinstance(it, Event) else it.event())
        answer = [await client.read_event()]
        while answer[-1].type in ("audio-start", "audio-chunk"):
            answer.append(await client.read_event())
        return answer


async def ask(port, text, conversation="kitchen"):
    (answer,) = await exchange(port, Transcript(text, {"conversation_id": conversation}, "en"))
    return answer.type, answer.data["text"]


async def test_a_satellite_and_a_wearable(byline, model, daemon, workspace, tmp_path):
    use_steady_voice(byline, tmp_path / "cache")
    byline.configure('[voice]\nwake_phrase = "smart mirror"')
    port = configure(byline, f'workspace = "{workspace}"')
    model.script = [
        Turn("The **window** is open."),
        Turn(calls=[call("schedule", task="Close it", cron="0 9 * * *")]),
        Turn("I may not."),
        Turn("Hello."),
        Turn("Yes?"),
    ]
    daemon.start()
    info = Info.from_event((await exchange(port, Describe()))[0])
    word = info.wake[0].models[0]
    assert word.phrase == "smart mirror" and info.handle[0].models[0].languages == ["en"]

    (woke,) = await exchange(port, Detect([word.name]), *stream(recording("smart mirror", 1)))
    assert (woke.type, woke.data["name"]) == ("detection", word.name)
    request = stream(recording("computer", 1))
    assert (await exchange(port, Detect(), *request))[0].type == "not-detected"
    assert daemon.get("/usage") == []

    (heard,) = await exchange(port, Transcribe(language="en"), *request)
    assert "computer" in heard.data["text"].lower()
    assert await ask(port, heard.data["text"]) == ("handled", "The window is open.")
    voice = SynthesizeVoice(info.tts[0].voices[0].name)
    start, *chunks, stop = await exchange(port, Synthesize("The window is open.", voice))
    assert (start.type, stop.type) == ("audio-start", "audio-stop")
    spoken = stream(b"".join(it.payload for it in chunks), start.data["rate"])
    assert "window is open" in (await exchange(port, Transcribe(), *spoken))[0].data["text"]
    (session,) = [it["id"] for it in daemon.get("/sessions")]
    turn = daemon.get(f"/sessions/{session}/turn")
    assert {it["purpose"] for it in turn["bylines"]} == {"transcription", "main", "synthesis"}
    with daemon.events(session) as events:
        assert next(it for it in events if it["type"] == "message")["origin"] == "voice"

    assert await ask(port, "Close it daily. Yes, I approve.") == ("handled", "I may not.")
    assert daemon.get("/schedules") == []
    assert (await ask(port, "/private What is in my diary?"))[0] == "not-handled"
    assert await ask(port, "Hello", "bedroom") == ("handled", "Hello.")
    assert ["**window**" in json.dumps(it) for it in model.requests] == [False, True, True, False]

    command = [sys.executable, ROOT / "examples/wearable.py", workspace, "--url", daemon.url]
    env = os.environ | {"BYLINE_API_TOKEN": byline.home.api_token.read_text()}
    shown, played = tmp_path / "shown", tmp_path / "played"
    with (
        shown.open("w") as stderr,
        played.open("wb") as stdout,
        subprocess.Popen(command, env=env, stdin=-1, stdout=stdout, stderr=stderr) as wearable,
    ):
        eventually(lambda: "[asleep]" in shown.read_text())
        wearable.stdin.write(recording("smart mirror", 1) + silence(1))
        wearable.stdin.flush()
        eventually(lambda: "[listening]" in shown.read_text())
        wearable.stdin.write(recording("computer", 1) + silence(3))
        wearable.stdin.flush()
        eventually(lambda: "spoken by" in shown.read_text())
    assert wearable.returncode == 0 and "Byline: Yes?" in shown.read_text()
    assert len(played.read_bytes().replace(b"\0", b"")) > 8000  # More than the chime.


async def test_malformed_and_endless_input_is_refused(byline, daemon):
    port = configure(byline)
    daemon.start()

    async def refusal(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(data)
        said = b""
        with suppress(ConnectionResetError):
            while more := await asyncio.wait_for(reader.read(4096), PATIENCE):
                said += more
        writer.close()
        return said.decode()

    for data in (
        b'POST / HTTP/1.1\r\n\r\n{"type": "describe"}\n',
        b"{\xff\n",
        b'{"type": 1}\n',
        b'{"type": "describe", "data_length": 2}\n[]',
        b'{"type": "audio-chunk", "payload_length": 1000000000000}\n',
        b'{"type": "x", "data": {"a": ' + b"[" * 20_000 + b"\n",
    ):
        assert "malformed" in await refusal(data)
    assert "too long" in await refusal(b"{" + b" " * (2**18 + 2))

    minute = AudioChunk(16_000, 2, 1, silence(61))
    for sent, reason in (
        ([Transcribe(), minute, minute], "longer than 120 seconds"),
        ([Detect(), AudioChunk(8000, 2, 1, silence(61))], "faster"),
        ([Transcribe(), AudioChunk(0, 2, 1, b"")], "rate"),
        ([Transcribe(), AudioChunk(16_000, 2, 1, b"odd")], "whole samples"),
        (stream(silence(0.1)), "before the audio"),
        ([Event("synthesize", {"text": None})], "text"),
        ([Synthesize(" ")], "nothing that can be spoken"),
        ([Transcript("Hello")], "wyoming.workspace"),
    ):
        assert reason in (await exchange(port, *sent))[0].data["text"]
    assert Info.from_event((await exchange(port, Event("novel"), Describe()))[0]).handle == []
    assert daemon.get("/usage") == []


def test_it_is_off_and_on_loopback_unless_the_user_says_otherwise(home):
    default = WyomingSettings(port=0)
    assert not default.enabled
    with listening.open_socket(default, home) as listener:
        assert listening.warning(listener, default) is None
    with socket.socket() as unbound:  # Its address is that of every interface.
        assert "no authentication" in listening.warning(unbound, default)


def test_a_port_in_use_is_named(byline):
    port = configure(byline)
    with socket.create_server(("127.0.0.1", port)):
        assert f"cannot listen on 127.0.0.1:{port}" in byline("serve", "--port", 0, status=1).stderr
