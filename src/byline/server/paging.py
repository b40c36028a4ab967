"""Cutting a list into pages. No I/O.

A cursor holds the sort key of the last row that was given, so rows that are added or deleted
meanwhile move no other row to another page.
"""

import base64
from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from byline.core.errors import UsageError

T = TypeVar("T")
SortKey = tuple[str, ...]


def take_page(
    rows: Iterable[T],
    key: Callable[[T], SortKey],
    limit: int | None,
    cursor: str | None,
    descending: bool,
) -> tuple[list[T], str | None]:
    """The rows after `cursor`, and the next cursor if there are more. Keys must be unique."""
    ordered = sorted(rows, key=key, reverse=descending)
    if cursor:
        last = _decode(cursor, descending)
        ordered = [it for it in ordered if (key(it) < last if descending else key(it) > last)]
    if limit is None or len(ordered) <= limit:
        return ordered, None
    return ordered[:limit], _encode(key(ordered[limit - 1]), descending)


def _encode(key: SortKey, descending: bool) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode((descending, key))).decode().rstrip("=")


def _decode(cursor: str, descending: bool) -> SortKey:
    try:
        data = base64.urlsafe_b64decode(cursor + "==")
        was_descending, key = msgspec.json.decode(data, type=tuple[bool, SortKey])
    except ValueError:
        raise UsageError("That cursor is not one that Byline gave.") from None
    if was_descending != descending:
        raise UsageError("That cursor is for the other order.")
    return key
