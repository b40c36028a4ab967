"""Writing to the terminal. Whatever a model, a tool or a file name holds is shown as text."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, TextIO

import msgspec

Row = Mapping[str, Any]

# Control codes, and the marks that make text run backwards.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {"dim": "2", "bold": "1", "red": "31", "green": "32", "yellow": "33"}


def clean(text: str) -> str:
    """Spells out what a terminal would obey, so that nothing can hide or forge a line."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 100) -> str:
    line = clean(" ".join(text[: width * 20].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def write(text: str, style: str | None = None, file: TextIO | None = None) -> None:
    file = file or sys.stdout
    text = clean(text)
    if style and file.isatty() and not os.environ.get("NO_COLOR"):
        text = f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    print(text, file=file, flush=True)


def say(text: str) -> None:
    """Progress and asides, which go to standard error."""
    write(text, "dim", sys.stderr)


def warn(text: str) -> None:
    write(text, "yellow", sys.stderr)


def complain(text: str) -> None:
    write(text, "red", sys.stderr)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def write_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value)))  # ASCII, so it is safe in any terminal or locale.


def write_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], file: TextIO | None = None
) -> None:
    """One row to a line, never wrapped or cut, so that it can be searched with grep."""
    from rich.cells import cell_len

    table = [list(headings), *([one_line(cell, 1000) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for number, row in enumerate(table):
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        write("  ".join(cells).rstrip(), None if number else "bold", file)


def list_rows(
    rows: Sequence[Row], as_json: bool, columns: Mapping[str, Callable[[Row], str]], empty: str
) -> None:
    if as_json:
        for row in rows:
            write_json(row)
    elif rows:
        write_table(list(columns), ([cell(row) for cell in columns.values()] for row in rows))
    else:
        say(empty)


def local_time(stored: str) -> str:
    try:
        return f"{datetime.fromisoformat(stored).astimezone():%Y-%m-%d %H:%M:%S}"
    except ValueError:
        return stored
