"""The real speech models, loaded once in each test process. Pass the `cache` fixture."""

import functools
import json
import os

from byline.core.errors import BylineError
from byline.core.speech import RATE
from byline.llm.speech.fetch import fetch_voice, fetch_whisper
from byline.llm.speech.piper import Piper
from byline.llm.speech.samples import resample
from byline.llm.speech.whisper import Whisper
from byline.sandbox.espeak import find_espeak
from tests.support import unavailable

VOICE = "en_US-ljspeech-medium"
_NO_VARIATION = {"noise_scale": 0, "noise_w": 0}


@functools.cache
def whisper(cache, model="whisper-tiny") -> Whisper:
    try:
        return Whisper(fetch_whisper(model, cache, print))
    except BylineError as error:
        unavailable(str(error))


class SteadyPiper(Piper):
    """Without its random variation, which now and then makes a word that Whisper mishears."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._config["inference"] |= _NO_VARIATION


@functools.cache
def piper(cache, voice=VOICE) -> Piper:
    kind = SteadyPiper if "PYTEST_CURRENT_TEST" in os.environ else Piper  # Benchmarks want variety.
    try:
        return kind(fetch_voice(voice, cache, print), find_espeak(cache, print))
    except BylineError as error:
        unavailable(str(error))


def use_steady_voice(byline, folder):
    """As `SteadyPiper`, for Byline's own processes: their cache differs in the voice's settings."""
    cache = byline.home.cache
    try:
        voice = fetch_voice(VOICE, cache, print)
        find_espeak(cache, print)
        for model in ("whisper-tiny", "whisper-base"):
            fetch_whisper(model, cache, print)
    except BylineError as error:
        unavailable(str(error))
    settings = voice / "voice.json"
    for parent in (cache, voice.parent, voice):
        (folder / parent.relative_to(cache)).mkdir()
        for path in set(parent.iterdir()) - {voice.parent, voice, settings}:
            (folder / path.relative_to(cache)).symlink_to(path)
    config = json.loads(settings.read_bytes())
    config["inference"] |= _NO_VARIATION
    (folder / settings.relative_to(cache)).write_text(json.dumps(config))
    byline.env["BYLINE_CACHE"] = str(folder)


@functools.cache
def spoken(cache, text, voice=VOICE) -> bytes:
    """`text` as 16-bit samples at 16 kHz."""
    utterance = piper(cache, voice).speak(text)
    return resample(utterance.audio, utterance.rate, RATE)
