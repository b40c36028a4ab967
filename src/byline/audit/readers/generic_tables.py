"""Any other SQLite transcript, turned into records for the generic reader."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from byline.audit.databases import Tables
from byline.audit.notes import NOT_UNDERSTOOD
from byline.audit.readers.generic import ResponseFinder
from byline.audit.readers.guesses import Guesses
from byline.audit.response import Response, label
from byline.llm.providers.wire import Json

_SESSIONS = re.compile(r"(session|conversation|thread|chat|run)s?$", re.IGNORECASE)
_OWNER = re.compile(r"(message|msg|turn|response|step)_?id", re.IGNORECASE)
_SECRETS = re.compile(r"credential|secret|account|token|auth|keys?$", re.IGNORECASE)


def read(tables: Tables, guesses: Guesses) -> Iterator[Response]:
    finder = ResponseFinder(guesses, tables.notes)
    names = [name for name in tables.columns if not _SECRETS.search(name)]
    owned = {name: link for name in names if (link := _owner(name, names, tables))}
    # Sessions come first, so that their parents and models are known.
    for table in sorted(names, key=lambda name: not _SESSIONS.search(name)):
        if table in owned:
            continue
        children = {
            child: _grouped(tables.rows(child), column)
            for child, (owner, column) in owned.items()
            if owner == table
        }
        for number, row in enumerate(tables.rows(table), 1):
            for child, (column, rows) in children.items():
                row[child] = rows.get(label(row.get("id", row.get(column))), [])
            yield from finder.feed(number, row, table)
        yield from finder.flush()
    if finder.has_missed():
        tables.notes.skip(tables.name, NOT_UNDERSTOOD)


def _owner(table: str, names: list[str], tables: Tables) -> tuple[str, str] | None:
    """For a table such as tool_calls, the table that its rows belong to, and the column."""
    for column in tables.columns[table]:
        if found := _OWNER.fullmatch(column):
            word = found[1].lower().replace("msg", "message")
            owners = [name for name in names if name.lower().rstrip("s").endswith(word)]
            if owners and table not in owners:
                return owners[0], column
    return None


def _grouped(rows: Iterator[Json], column: str) -> tuple[str, Mapping[Any, list[Json]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[label(row.pop(column))].append(row)
    return column, groups
