"""With `login`, the only code that reads a key."""

import os
from pathlib import Path

from msgspec.structs import replace

from byline.core.config import Home, Lane
from byline.core.config.keys import check_private, key_source
from byline.core.conversation import Failure
from byline.core.errors import BylineError
from byline.core.scrubbing import KEY_MARK, replace_cut_key, scrub_json
from byline.core.system.files import decode_text
from byline.core.text import is_header_safe

_SHORTEST_IN_ERRORS = 8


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
    if not key or len(key) < _SHORTEST_IN_ERRORS:
        return text
    return replace_cut_key(text.replace(key, KEY_MARK), key)


def scrub_failure(failure: Failure, key: str | None) -> Failure:
    detail = scrub_json(failure.detail, lambda text: scrub(text, key))
    return replace(failure, message=scrub(failure.message, key), detail=detail)
