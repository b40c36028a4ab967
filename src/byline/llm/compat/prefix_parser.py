"""Parsing a client's body without the start of its history, if an earlier body had those bytes."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from byline.core.conversation.prefixes import Checkpoints, Resumable
from byline.llm.compat.fields import count_brackets, count_containers
from byline.llm.providers.cache_markers import has_marks
from byline.llm.providers.wire import Json

_OPENING_BYTES = 2**14
_UNSETTLED = 2  # The last items, which a client that tries again may replace.
_MOVING_MARKS = 16  # A cache marker on one of this many last items is expected to move on.
_ITEM_DEPTH = 2
_SEPARATOR = re.compile(rb"[\s,\[]*")
# Stands for the known items. No client can send it, so where it turns up is where they were.
_STAND_IN = secrets.token_hex(16)


class Items(list[Json], Resumable):
    """A history as the client wrote it. Other calls share the items, so never change one."""


@dataclass(frozen=True, eq=False)
class Prefix:
    """The first items of a history, and all that has been derived from them."""

    data: bytes = b""  # From the list's opening bracket to the end of the last of them.
    items: Sequence[Json] = ()
    containers: int = 0
    checkpoints: Checkpoints = field(default_factory=Checkpoints)


class Parsed(Struct, frozen=True):
    """A body, the prefix that it began with, and the one that the next body should begin with."""

    body: Json
    found: Prefix
    longer: Prefix


def opening_of(data: bytes, key: str) -> int | None:
    """A hash of a history's first bytes. None for a body that is quicker to read afresh."""
    if len(data) <= _OPENING_BYTES or not (named := _list_named(key).search(data)):
        return None
    return hash(data[named.end() : named.end() + _OPENING_BYTES])


def parse_after(data: bytes, key: str, known: Iterable[Prefix]) -> Parsed | None:
    """None for an unusual body, which is left to `parse`. `key` is that of the history."""
    if not (named := _list_named(key).search(data)):
        return None
    count_brackets(data)
    start = named.end()
    matches = (it for it in known if data.startswith(it.data, start))
    found = max(matches, key=lambda it: len(it.data), default=None) or Prefix()
    end = start + len(found.data)
    rest = b'%b["%b"%b' % (data[:start], _STAND_IN.encode(), data[end:]) if found.items else data
    try:
        body, written = msgspec.json.decode(rest), _splitter(key).decode(rest).items
    except (ValueError, RecursionError):
        return None
    new: list[Any] = body[key]
    if found.items:
        if new[:1] != [_STAND_IN]:
            return None
        del new[0], written[0]
    if any(type(item) is not dict for item in new):
        return None

    settling = _settling(new)
    for raw in written[:settling]:
        end = _SEPARATOR.match(data, end).end()  # type: ignore[union-attr]
        if not data.startswith(raw, end):  # What was found is another list of that name.
            return None
        end += len(raw)
    containers = count_containers(new[:settling], _ITEM_DEPTH, found.containers + settling)
    count_containers([body | {key: new[settling:]}], 0, containers)

    body[key] = items = Items([*found.items, *new])
    items.checkpoints, items.settled = found.checkpoints, len(found.items) + settling
    if not settling:
        return Parsed(body, found, found)
    longer = Prefix(data[start:end], items[: items.settled], containers, found.checkpoints)
    return Parsed(body, found, longer)


def _settling(new: list[Json]) -> int:
    """How many of these last items should be the same in the next call."""
    unsettled = max(len(new) - _UNSETTLED, 0)
    recent = range(max(len(new) - _MOVING_MARKS, 0), unsettled)
    return next((place for place in recent if has_marks(new[place])), unsettled)


@cache
def _list_named(key: str) -> re.Pattern[bytes]:
    return re.compile(rb'"%b"\s*:\s*(?=\[)' % key.encode())


@cache
def _splitter(key: str) -> msgspec.json.Decoder[Any]:
    """Reads only the bytes of each item."""
    shape = msgspec.defstruct("Body", [("items", list[msgspec.Raw])], rename={"items": key})
    return msgspec.json.Decoder(shape)
