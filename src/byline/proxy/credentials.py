"""With `login`, the only code that reads a key."""

import os
from pathlib import Path

from msgspec.structs import replace

from byline.core.config import Home, Lane
from byline.core.config.keys import check_private, key_source
from byline.core.conversation import Failure
from byline.core.errors import BylineError
from byline.core.scrubbing import scrub_json
from byline.core.system.files import decode_text
from byline.core.text import is_header_safe

_SHORTEST_IN_ERRORS = 8
_SHORTEST_IN_REPLIES = 16


def read_key(home: Home, name: str, lane: Lane) -> str | None:
    source = key_source(home, name, lane)
    if source is None:
        return None
    key = (_from_file(source) if isinstance(source, Path) else os.environ[source]).strip()
    if not is_header_safe(key):
        raise BylineError(f"{source} does not hold a key: one word of plain ASCII, with no spaces.")
    return key


def _from_file(path: Path) -> str:
    check_private(path)
    return decode_text(path.read_bytes(), errors="replace")


def scrub(text: str, key: str | None) -> str:
    return text.replace(key, "[key]") if key and len(key) >= _SHORTEST_IN_ERRORS else text


def scrub_failure(failure: Failure, key: str | None) -> Failure:
    detail = scrub_json(failure.detail, lambda text: scrub(text, key))
    return replace(failure, message=scrub(failure.message, key), detail=detail)


class KeyScrubber:
    """Takes a key out of the bytes of a reply, wherever the chunks happen to part it."""

    def __init__(self, key: str | None) -> None:
        self.found = False
        # A stand-in such as "placeholder" is also a word, which a model may well mean to write.
        is_secret = key and len(key) >= _SHORTEST_IN_REPLIES and any(map(str.isdigit, key))
        self._key = key.encode() if key and is_secret else b""
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        if not self._key:
            return chunk
        data = self._held + chunk
        if self._key in data:
            self.found, data = True, data.replace(self._key, b"[key]")
        # Most chunks end with a line, which no part of a key can.
        longest = min(len(self._key) - 1, len(data)) if data[-1:] in self._key else 0
        begun = next((n for n in range(longest, 0, -1) if data.endswith(self._key[:n])), 0)
        data, self._held = data[: len(data) - begun], data[len(data) - begun :]
        return data

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return held
