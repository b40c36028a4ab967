"""Which values in a connector's settings are secret, and how to remove them from its output."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from byline.core.scrubbing import scrub_json

_TELLING_NAME = re.compile(
    r"(key|token|secret|pass|auth(?!or\b|or_)|credential|cookie)(?!.*(dir|file|path|mode|type)$)",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"true|false|none|null", re.IGNORECASE)
# Scrubbing these would mangle results: short values, words, paths and bare addresses.
_PLAIN = re.compile(
    r".{0,7}|[a-z]{1,12}([_,/][a-z]{1,12})*|(~|\.\.?)?/[\w .:@/-]*"
    r"|\w+://[\w.:\[\]-]+(/[\w.-]{0,12})*"
)


def suggests_secret(name: str) -> bool:
    return bool(_TELLING_NAME.search(name))


def secrets_in(name: str, value: str) -> Iterator[str]:
    """The value of a variable or header, unless it is plainly no secret, and its secret parts."""
    value = value.strip()
    if suggests_secret(name):
        if len(value) >= 4 and not _SWITCH.fullmatch(value):
            yield value
    elif not _PLAIN.fullmatch(value):
        yield value
    yield from secrets_within(value)


def secrets_within(text: str) -> Iterator[str]:
    """Tokens after a scheme such as Bearer, and the passwords and query values of URLs."""
    yield from re.findall(r"(?i)\b(?:bearer|basic|token) +(\S{4,})$", text)
    for user, password in re.findall(r"://([^\s/:]*):([^\s/]+)@", text):
        yield from (form for form in (password, unquote(password)) if len(form) >= 4)
        yield b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode()
    for name, value in re.findall(r"[?&]([^\s=&]+)=([^\s&#]+)", text):
        yield from secrets_in(name, value)
        yield from secrets_in(name, unquote(value))


class SecretScrubber:
    """Replaces known secrets, in plain, URL and JSON spellings, with "[secret]"."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._pattern = re.compile("(?!)")
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """None is ever forgotten, so a token that has been replaced is still removed."""
        if not (new := set(secrets) - self._secrets):
            return
        self._secrets |= new
        forms = {
            form
            for secret in self._secrets
            for form in (
                secret,
                quote(secret, safe="", errors="replace"),
                json.dumps(secret)[1:-1],
                json.dumps(secret, ensure_ascii=False)[1:-1],
            )
        }
        longest_first = sorted(forms, key=len, reverse=True)  # One secret may begin another.
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def text(self, text: str) -> str:
        return self._pattern.sub("[secret]", text)

    def json(self, value: Any) -> Any:
        return scrub_json(value, self.text)
