"""Searching the workspace's files, line by line."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from byline.agent.context import paths, text_files
from byline.core.errors import BylineError
from byline.sandbox import files
from byline.sandbox.boundary import Boundary

if TYPE_CHECKING:
    from regex import Pattern

_LARGEST_FILE = 4 * 2**20
_LONGEST_LINE = 240
_MOST_REPEATS = 100_000
_MOST_COUNTED = 200
_NOTE_BYTES = 400
_OVER_BUDGET = "Narrow the search. Files with matches that did not fit"

TimeLeft = Callable[[], float]  # The seconds that remain. Raises TimeoutError if none do.


@dataclass(frozen=True)
class SearchResult:
    """The text of a search's result, and the files that it quotes."""

    text: str
    files: list[Path]  # Those of which a line is shown.


def search(
    boundary: Boundary,
    pattern: str,
    path: str = ".",
    glob: str | None = None,
    *,
    budget: int,
    seconds: float = 10,
) -> SearchResult:
    """The lines that match `pattern`; or, if it is empty, the names of the files."""
    start, time_left = boundary.locate(path), _countdown(seconds)
    expression, notes = _compile(pattern)
    lines: list[str] = []
    shown: dict[Path, None] = {}
    omitted: Counter[str] = Counter()
    bytes_left = budget - _NOTE_BYTES
    try:
        for file, name, size in _candidates(boundary, start, glob, time_left):
            if not pattern:
                found: Iterable[str] = [name]
            elif size > _LARGEST_FILE and file != start:
                omitted[f"Files over {_LARGEST_FILE >> 20} MB, searched only if named"] += 1
                continue
            else:
                try:
                    text = text_files.plain(files.read_file(boundary.workspace, file))
                except (BylineError, OSError):
                    if file == start:
                        raise
                    omitted["Binary or unreadable files, not searched"] += 1
                    continue
                found = (f"{name}:{line}" for line in _matches(expression, text, time_left))
            for line in found:
                bytes_left -= len(line.encode()) + 1
                if bytes_left < 0:
                    omitted[_OVER_BUDGET] += 1
                    break
                lines.append(line)
                if pattern:
                    shown[file] = None
            if omitted[_OVER_BUDGET] >= _MOST_COUNTED:
                notes.append("[There are too many matches to count them all.]")
                break
    except TimeoutError:
        notes.append(f"[Stopped after {seconds:g} s. Narrow the search, or simplify the pattern.]")
    if not lines and bytes_left == budget - _NOTE_BYTES:
        lines.append("No matches.")
    notes += [f"[{reason}: {count}.]" for reason, count in omitted.items()]
    return SearchResult("\n".join(lines + notes), list(shown))


def _countdown(seconds: float) -> TimeLeft:
    deadline = time.monotonic() + seconds

    def time_left() -> float:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return remaining

    return time_left


def _compile(pattern: str) -> tuple["Pattern[str]", list[str]]:
    import regex

    def flags(letters: str) -> int:
        if letters == letters.lower():
            return regex.MULTILINE | regex.IGNORECASE
        return regex.MULTILINE

    try:
        # `regex` unrolls counted repeats as it compiles, where its time-out does not apply.
        of_groups = math.prod(int(n) or 1 for n in re.findall(r"\)\{(\d+)", pattern))
        of_one = max(map(int, re.findall(r"(?<!\))\{(\d+)", pattern)), default=1) or 1
        if of_groups * of_one > _MOST_REPEATS:
            raise ValueError("too many repeats")
        return regex.compile(pattern, flags(re.sub(r"\\[pP]\{.*?\}|\\.|\(\?P", "", pattern))), []
    except Exception as error:  # Odd flags raise KeyError and the like, not only `regex.error`.
        note = f"[Not a regular expression ({str(error)[:60]}), so it was taken as plain text.]"
        return regex.compile(regex.escape(pattern), flags(pattern)), [note]


def _candidates(
    boundary: Boundary, start: Path, glob: str | None, time_left: TimeLeft
) -> Iterator[tuple[Path, str, int]]:
    """Each file that `glob` allows, with its name in the workspace and its size."""
    allows = _matcher(glob, time_left) if glob else None
    root, base = (len(str(folder).rstrip("/")) + 1 for folder in (boundary.workspace, start))
    if start.is_file():
        yield start, str(start)[root:], 0
        return
    for file, size in paths.walk(boundary.workspace, start, boundary.hides):
        time_left()
        # Models write a glob from the workspace as often as from the folder searched.
        if not allows or allows({str(file)[root:], str(file)[base:]}):
            yield file, str(file)[root:], size


def _matcher(glob: str, time_left: TimeLeft) -> Callable[[set[str]], bool]:
    import regex
    from wcmatch import glob as wc

    flags = wc.GLOBSTAR | wc.BRACE | wc.DOTGLOB | wc.MATCHBASE | wc.NEGATE | wc.NEGATEALL
    try:
        # By way of `regex`, because a glob can backtrack for ever too.
        wanted, unwanted = (
            [regex.compile(source) for source in sources]
            for sources in wc.translate(glob.removeprefix("./"), flags=flags | wc.IGNORECASE)
        )
    except Exception as error:  # wcmatch's own errors are private.
        raise BylineError(f"The glob cannot be used: {str(error)[:100]}.") from None

    def any_match(expressions: list["Pattern[str]"], names: set[str]) -> bool:
        return any(e.fullmatch(name, timeout=time_left()) for e in expressions for name in names)

    return lambda names: any_match(wanted, names) and not any_match(unwanted, names)


def _matches(expression: "Pattern[str]", text: str, time_left: TimeLeft) -> Iterator[str]:
    # One search of the whole text is far quicker than one of each line.
    position, number = 0, 1
    while position < len(text) and (near := expression.search(text, position, timeout=time_left())):
        start = text.rfind("\n", 0, near.start()) + 1
        end = text.find("\n", start)
        line = text[start:end] if end >= 0 else text[start:]
        number += text.count("\n", position, start)
        # That match may have run over the end of its line.
        if start < len(text) and (match := expression.search(line, timeout=time_left())):
            yield f"{number}: {_excerpt(line, match.start())}"
        position, number = start + len(line) + 1, number + 1


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - _LONGEST_LINE // 3, len(line) - _LONGEST_LINE))
    return text_files.excerpt(line, start, _LONGEST_LINE)
