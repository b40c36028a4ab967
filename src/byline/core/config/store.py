"""Finding `database` in config.toml, even while the rest of the file is broken."""

import re
from pathlib import Path

from byline.core.config.shape import WrongSetting
from byline.core.config.toml import parse_toml
from byline.core.errors import UsageError
from byline.core.system.files import decode_text

_LINE = re.compile(r"^\s*[\"']?database[\"']?\s*=(.*)$", re.IGNORECASE | re.MULTILINE)


def is_server(url: str) -> bool:
    return url.startswith(("postgresql://", "postgres://"))


def checked_server(value: object) -> str:
    """The address that the `database` setting holds. Raises if it holds anything else."""
    if isinstance(value, str) and is_server(url := value.strip()):
        return url
    example = "postgresql://byline@db.example.org/byline"
    raise WrongSetting(("database",), f'must be an address such as "{example}".')


def server_in(config: Path) -> str | None:
    """The URL, if set. A typo raises, since a new and empty store would have no kill switches."""
    try:
        found = _LINE.search(decode_text(config.read_bytes(), "replace"))
    except FileNotFoundError:
        return None
    if found is None:
        return None
    try:
        url = parse_toml(f"url = {found[1].strip()}")["url"]
    except ValueError:
        url = None
    try:
        return checked_server(url)
    except WrongSetting as error:
        raise UsageError(f"{config}: {error}") from None
