"""Taking secrets out of text and JSON. The caller knows the secrets; nothing here reads one."""

import re
from collections.abc import Callable
from typing import Any

KEY_MARK = "[key]"

_SHORTEST_CUT_KEY = 8
# What all of a vendor's keys begin with, such as "sk-ant-api03-". A model may well write that.
_PUBLIC_START = re.compile(r"(?:[a-z]{1,7}\d{0,2}[-_]){0,3}")


def begun_length(text: str, key: str) -> int:
    """How many characters at the end of `text` are the start of `key`."""
    start = text.find(key[0], max(len(text) - len(key), 0))
    while start >= 0 and not key.startswith(text[start:]):
        start = text.find(key[0], start + 1)
    return len(text) - start if start >= 0 else 0


def replace_cut_key(text: str, key: str) -> str:
    """For a text that may have been cut off in the middle of `key`."""
    begun = begun_length(text, key)
    if begun < _SHORTEST_CUT_KEY or _is_public(key, begun):
        return text
    return text[:-begun] + KEY_MARK


def _is_public(key: str, length: int) -> bool:
    public = _PUBLIC_START.match(key)
    return public is not None and length <= public.end()


def scrub_json(value: Any, scrub: Callable[[str], str]) -> Any:
    """A copy of `value` with `scrub` applied to every string in it, the names of fields too."""
    if isinstance(value, dict):
        return {scrub(name): scrub_json(inner, scrub) for name, inner in value.items()}
    if isinstance(value, list):
        return [scrub_json(inner, scrub) for inner in value]
    return scrub(value) if isinstance(value, str) else value
