"""A lane's extra request headers. A value may name a variable, as ${NAME}."""

import re
from collections.abc import Iterator

from byline.core.config.settings import Lane
from byline.core.config.shape import Key, WrongSetting

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_SET_BY_HTTP = ("host", "content-length", "content-type", "transfer-encoding", "connection")
_SECRET_NAME = re.compile(r"auth|key|token|secret|cookie|password|signature")


def checked_headers(key: Key, headers: dict[str, str], key_header: str) -> dict[str, str]:
    """With their names in lower case."""
    done: dict[str, str] = {}
    for written, value in headers.items():
        name, place = written.lower(), (*key, "headers", written)
        if not _NAME.fullmatch(name):
            raise WrongSetting(place[:-1], "has a name with a space, a colon or the like in it.")
        if name in done:
            raise WrongSetting(place, "is there twice. Remove one.")
        if name in _SET_BY_HTTP:
            raise WrongSetting(place, "is set by Byline itself. Remove it.")
        if name == key_header:
            raise WrongSetting(place, f"is where the key goes. Run `byline keys set {key[-1]}`.")
        if not is_header_value(value):
            raise WrongSetting(place, "must be one line of plain ASCII.")
        done[name] = value
    return done


def is_header_value(value: str) -> bool:
    return value.isascii() and value.isprintable()


def is_secret_header(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def header_variables(lane: Lane) -> Iterator[str]:
    for value in lane.headers.values():
        yield from VARIABLE.findall(value)
