"""Reading a store's JSON: strictly for money and ids, and tolerantly for the rest."""

import re
from typing import Any

Json = dict[str, Any]

_LARGEST_INTEGER = 2**53 - 1
_LONGEST_ID = 2048


class Malformed(ValueError):
    """Its text names the field, and never quotes the reply."""


def part(parent: Json, key: str) -> Json:
    return found if isinstance(found := parent.get(key), dict) else {}


def parts(parent: Json, key: str) -> list[Json]:
    return [it for it in _array(parent, key) if isinstance(it, dict)]


def text(parent: Json, key: str) -> str:
    return found if isinstance(found := parent.get(key), str) else ""


def texts(parent: Json, key: str) -> tuple[str, ...]:
    return tuple(it for it in _array(parent, key) if isinstance(it, str))


def web_address(parent: Json, key: str) -> str:
    found = text(parent, key).strip().replace(" ", "%20")
    return found if found.isprintable() and re.match(r"(?i)https?://[^/]", found) else ""


def identifier(parent: Json, key: str = "id") -> str:
    found = text(parent, key)
    if not 0 < len(found) <= _LONGEST_ID or not found.isprintable():
        raise Malformed(f"`{key}` is missing or is no identifier")
    return found


def integer(parent: Json, key: str) -> int:
    found = parent.get(key)
    if isinstance(found, float) and found.is_integer():
        found = int(found)
    if type(found) is not int or abs(found) > _LARGEST_INTEGER:
        raise Malformed(f"`{key}` is not a whole number")
    return found


def currency(parent: Json) -> str:
    if not re.fullmatch(r"[A-Za-z]{3}", found := text(parent, "currency")):
        raise Malformed("`currency` is not a code of three letters")
    return found.upper()


def required_parts(parent: Json, key: str) -> list[Json]:
    """For lists of which nothing may be passed over, such as a bill."""
    found = parent.get(key)
    if not isinstance(found, list) or not all(isinstance(it, dict) for it in found):
        raise Malformed(f"`{key}` is not a list of objects")
    return found


def _array(parent: Json, key: str) -> list[Any]:
    return found if isinstance(found := parent.get(key), list) else []
