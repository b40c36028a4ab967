"""Reading and writing ordinary audio files. The functions block.

FFmpeg does the work, in a process of its own (`transcoder`): its build may hold code under the GPL,
and a damaged file can then neither hang nor crash the process that has the keys.
"""

import io
import os
import re
import subprocess
import sys
import wave
from pathlib import PurePath
from typing import BinaryIO

from byline.core.errors import BylineError
from byline.core.speech import MAX_SECONDS, RATE
from byline.core.system import extras
from byline.llm.speech.samples import to_wav

_SUFFIXES = {
    *(".wav", ".mp3", ".m4a", ".aac", ".ogg", ".oga", ".opus", ".webm", ".weba", ".flac"),
    *(".aif", ".aiff", ".amr", ".caf", ".mka", ".mpga", ".wma"),
}
_SIGNATURE = re.compile(
    rb"(RIFF|RF64)....WAVE|ID3[\x02-\x04]\0|OggS\0|fLaC[\0\x80]|....ftypM4[AB] |FORM....AIF[FC]"
    rb"|#!AMR(-WB)?\n|caff\0",
    re.DOTALL,
)
# How other files of sound may begin, but not only they: MP4, Matroska, ASF, and bare MPEG frames.
_AMBIGUOUS = re.compile(
    rb"....(ftyp|moov|mdat|wide|free)|\x1aE\xdf\xa3|0&\xb2u|\0{0,4096}\xff[\xe0-\xff]|riff|\.snd",
    re.DOTALL,
)
_UNRECOGNISED_BYTES = 64 * 2**20  # A smaller file is left to the decoder to judge.
_LARGEST_FILE = 2**31


class BadAudio(BylineError):
    """A file is not audio, is damaged, or is too long."""


def is_audio(name: str, data: bytes) -> bool:
    """By its first bytes or, for the formats that those do not settle, by its name."""
    return bool(_SIGNATURE.match(data)) or PurePath(name).suffix.lower() in _SUFFIXES


def read_whole(file: BinaryIO, name: str) -> bytes:
    """A file's or a pipe's bytes. One that goes on and on is refused."""
    data = file.read(_UNRECOGNISED_BYTES + 1)
    if len(data) <= _UNRECOGNISED_BYTES:
        return data
    if not _SIGNATURE.match(data) and not _AMBIGUOUS.match(data):
        raise BadAudio(f"{name} is not an audio file.")
    if len(rest := file.read(_LARGEST_FILE - len(data) + 1)) + len(data) > _LARGEST_FILE:
        raise BadAudio(f"{name} is over the limit of {_LARGEST_FILE >> 30} GB.")
    return data + rest


def decode(
    data: bytes, name: str = "The audio", max_seconds: float = MAX_SECONDS, rate: int = RATE
) -> bytes:
    """A file's sound as mono 16-bit samples. `name` is only for the message of a `BadAudio`."""
    if not data:
        raise BadAudio(f"{name} is empty.")
    limit = int(max_seconds * rate) * 2
    audio, own_rate = plain_wav(data) or (b"", None)
    if own_rate != rate:
        audio = _transcode(data, name, 30 + max_seconds / 20, "decode", rate, limit)
    if len(audio) > limit:
        raise BadAudio(f"{name} is longer than the limit of {max_seconds / 60:g} minutes.")
    return audio


def needs_decoder(data: bytes) -> bool:
    """Whether `decode` needs the `voice` extra for this file."""
    return bool(data) and (plain_wav(data) or (b"", None))[1] != RATE


def encode(audio: bytes, rate: int, form: str) -> bytes:
    """Mono 16-bit samples as a file. `form` is wav, mp3, opus, aac, m4a or flac."""
    if form == "wav":
        return to_wav(audio, rate)
    return _transcode(audio, "The speech", 120, "encode", rate, form)


def plain_wav(data: bytes) -> tuple[bytes, int] | None:
    """The samples and rate of a mono 16-bit WAV file, which needs no decoder."""
    try:
        with wave.open(io.BytesIO(data)) as file:
            if (file.getnchannels(), file.getsampwidth()) != (1, 2):
                return None
            audio, rate = file.readframes(len(data)), file.getframerate()
    except (wave.Error, EOFError, RuntimeError):
        return None
    # A streamed file may give its length as 0.
    return (audio[: len(audio) // 2 * 2], rate) if audio and 4000 <= rate <= 192_000 else None


def _transcode(data: bytes, name: str, seconds: float, *arguments: object) -> bytes:
    extras.require("voice")
    kept = ("PYTHONPATH", "LD_LIBRARY_PATH", "HOME")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "byline.llm.speech.transcoder", *map(str, arguments)],
            input=data,
            env={key: os.environ[key] for key in kept if key in os.environ},
            cwd="/",
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise BadAudio(f"{name} took too long to convert.") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadAudio(f"{name} cannot be read as audio: {reason or 'the decoder stopped'}.")
    return done.stdout
