"""Receipts as CSV in which a spreadsheet finds no formula. No I/O."""

import codecs
import csv
import io
import re
from collections.abc import Iterable

from msgspec.structs import asdict

from byline.core.conversation import Receipt

_COLUMNS = (
    "id", "time", "session", "parent_session", "token", "purpose", "requested", "lane", "model",
    "reported", "reason", "changes", "status", "error_kind", "verdict", "family", "input",
    "cache_read", "cache_write", "output", "cost", "first_token_ms", "duration_ms",
)  # fmt: skip
# Where the list separator is a semicolon, a cell can also begin in the middle of ours.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff1d\uff0b\uff0d\uff20])""")


def heading() -> bytes:
    return codecs.BOM_UTF8 + _lines([_COLUMNS])  # Without the mark, Excel guesses the encoding.


def rows(receipts: Iterable[Receipt]) -> bytes:
    named = (asdict(it) | asdict(it.usage) | {"changes": "; ".join(it.changes)} for it in receipts)
    return _lines([_inert(fields[name]) for name in _COLUMNS] for fields in named)


def _inert(value: object) -> object:
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _lines(table: Iterable[Iterable[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(table)
    return text.getvalue().encode(errors="replace")
