"""With `login`, the only code that reads a key."""

import os
from pathlib import Path

from msgspec.structs import replace

from byline.core.config import Home, Lane
from byline.core.config.headers import VARIABLE, is_header_value, is_secret_header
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


def read_headers(name: str, lane: Lane) -> tuple[dict[str, str], tuple[str, ...]]:
    """A lane's extra headers with their variables filled in, and the secrets among them."""
    headers = {}
    secrets: list[str] = []
    for header, written in lane.headers.items():
        values = {it: os.environ.get(it, "").strip() for it in VARIABLE.findall(written)}
        for variable, value in values.items():
            if not value or not is_header_value(value):
                raise BylineError(
                    f"Lane {name} needs the variable {variable} for its header {header}. "
                    "Set it to one line of plain ASCII."
                )
            written = written.replace(f"${{{variable}}}", value)
        headers[header] = written
        secrets += values.values()
        if is_secret_header(header):
            secrets.append(written.split()[-1])  # Without a scheme such as Bearer.
    return headers, tuple(secrets)


def _from_file(path: Path) -> str:
    check_private(path)
    return decode_text(path.read_bytes(), errors="replace")


def scrub(text: str, *secrets: str | None) -> str:
    for secret in secrets:
        if secret and len(secret) >= _SHORTEST_IN_ERRORS:
            text = replace_cut_key(text.replace(secret, KEY_MARK), secret)
    return text


def scrub_failure(failure: Failure, *secrets: str | None) -> Failure:
    detail = scrub_json(failure.detail, lambda text: scrub(text, *secrets))
    return replace(failure, message=scrub(failure.message, *secrets), detail=detail)
