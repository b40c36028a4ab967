"""Finding `database` in config.toml, even while the rest of the file is broken."""

import re
import tomllib
from pathlib import Path

from byline.core.errors import UsageError
from byline.core.system.files import decode_text

_LINE = re.compile(r"^\s*[\"']?database[\"']?\s*=(.*)$", re.IGNORECASE | re.MULTILINE)
WRONG = 'must be an address such as "postgresql://byline@db.example.org/byline".'


def is_server(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://"))


def server_in(config: Path) -> str | None:
    """A slip must never lead to a new and empty store, in which nothing is switched off."""
    try:
        found = _LINE.search(decode_text(config.read_bytes(), "replace"))
    except FileNotFoundError:
        return None
    if found is None:
        return None
    try:
        url = tomllib.loads(f"url = {found[1].strip()}")["url"]
    except tomllib.TOMLDecodeError:
        url = None
    if not (isinstance(url, str) and is_server(url.strip())):
        raise UsageError(f"{config}: database {WRONG}")
    return url.strip()
