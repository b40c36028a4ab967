"""Searching files and documents, line by line."""

import os
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from byline.agent.context import documents, text_files
from byline.agent.context.ripgrep import BadPattern, Ripgrep, TimeLeft
from byline.agent.context.search_files import list_files
from byline.core.errors import BylineError
from byline.sandbox import files
from byline.sandbox.workspace import Sandbox

if TYPE_CHECKING:
    from regex import Pattern

_LARGEST_FILE = 4 * 2**20
_BATCH_BYTES = 4 * 2**20
_BATCH_SECONDS = 1  # So that a search which runs out of time has kept what it found.
_DOCUMENT_SECONDS = 5
_LONGEST_LINE = 240
_LONGEST_PATTERN = 20_000
_MOST_COUNTED = 200
_NOTE_BYTES = 400
_SCAN_NAMES_BYTES = 160
_OVER_BUDGET = "Narrow the search. Files with matches that did not fit"
_IGNORED = "[What .gitignore names was left out. Set `ignored` to include it.]"


class SearchQuery(NamedTuple):
    """What to search for. With an empty pattern, the files are listed."""

    pattern: str
    path: str = "."
    glob: str = ""
    context: int = 0
    names_only: bool = False
    ignore_case: bool = False
    with_ignored: bool = False


class SearchResult(Struct, frozen=True):
    """The text of a search's result, and the files that went into it."""

    text: str
    files: list[Path]  # Those of which a line is shown.
    matched: list[Path]  # Those that are only said to match.


class _File(NamedTuple):
    name: str  # From the root.
    text: bytes  # In UTF-8, with a newline after each line.


def search(
    program: Path, sandbox: Sandbox, query: SearchQuery, *, budget: int, seconds: float = 20
) -> SearchResult:
    if "\0" in query.pattern or "\n" in query.pattern or len(query.pattern) > _LONGEST_PATTERN:
        raise BylineError("A pattern must be one short line, and matches within one line.")
    run = _Search(Ripgrep(program, _countdown(seconds)), sandbox, query, budget - _NOTE_BYTES)
    try:
        run.find()
    except TimeoutError:
        run.notes.append(f"[Stopped after {seconds:g} s. Narrow the search.]")
    return run.result()


class _Search:
    def __init__(self, ripgrep: Ripgrep, sandbox: Sandbox, query: SearchQuery, budget: int) -> None:
        self.notes: list[str] = []
        self._ripgrep, self._query, self._bytes_left = ripgrep, query, budget
        self._root, self._start = sandbox.locate_with_root(query.path)
        points = {folder.source: folder.point for folder in sandbox.boundary.scratch}
        self._shown_root = points.get(self._root, Path())
        self._hidden = () if self._root in points else sandbox.boundary.hidden
        self._lines: list[str] = []
        self._used: dict[Path, None] = {}
        self._omitted: Counter[str] = Counter()
        self._scans: list[str] = []
        self._has_ignore_rules = False

    def find(self) -> None:
        names = self._names()
        if self._query.pattern:
            found = self._matching(names)
        else:
            found = ((it, [self._label(it)]) for it in names if self._is_still_there(it))
        for name, lines in found:
            self._add(name, lines)
            if self._omitted[_OVER_BUDGET] >= _MOST_COUNTED:
                self.notes.append("[There are too many matches to count them all.]")
                break

    def result(self) -> SearchResult:
        lines = self._lines
        if not lines and not self._omitted[_OVER_BUDGET]:
            lines = ["No matches.", _IGNORED] if self._has_ignore_rules else ["No matches."]
        counts = [f"[{reason}: {count}.]" for reason, count in self._omitted.items()]
        if self._scans:
            counts.append(_about_scans(self._scans))
        text = "\n".join(lines + self.notes + counts)
        used = list(self._used) if self._query.pattern else []
        return (
            SearchResult(text, [], used) if self._query.names_only else SearchResult(text, used, [])
        )

    def _add(self, name: str, lines: Iterable[str]) -> None:
        for line in lines:
            self._bytes_left -= len(line.encode(errors="replace")) + 1
            if self._bytes_left < 0:
                self._omitted[_OVER_BUDGET] += 1
                return
            self._lines.append(line)
            self._used[self._root / name] = None

    def _names(self) -> list[str]:
        query, folder = self._query, str(self._start.relative_to(self._root))
        allows = _matcher(query.glob, self._ripgrep.time_left) if query.glob else None
        if self._start.is_file():
            return [folder]
        with files.open_folder(self._root, os.fsencode(folder)):  # Raises if it is not there.
            names, self._has_ignore_rules = list_files(
                self._ripgrep, self._root, self._start, self._hidden, query.with_ignored
            )
        # Models write a glob from the workspace as often as from the folder searched.
        return [it for it in names if not allows or allows({it, it.removeprefix(f"{folder}/")})]

    def _is_still_there(self, name: str) -> bool:
        """A folder may have been a link to another just as ripgrep listed it."""
        folder, _, own = name.rpartition("/")
        with suppress(OSError), files.open_folder(self._root, os.fsencode(folder or ".")) as parent:
            return bool(os.stat(own, dir_fd=parent, follow_symlinks=False))
        return False

    def _matching(self, names: list[str]) -> Iterator[tuple[str, Iterable[str]]]:
        pattern = self._pattern()
        for batch in self._batches(names):
            starts = [*accumulate((it.text.count(b"\n") for it in batch), initial=0)]
            places: dict[int, dict[int, int]] = {}
            for line, column in self._ripgrep.matches(pattern, b"".join(it.text for it in batch)):
                index = bisect_right(starts, line) - 1
                places.setdefault(index, {})[line - starts[index]] = column
            for index, columns in places.items():
                name, text = batch[index]
                label, context = self._label(name), self._query.context
                yield (
                    name,
                    [label] if self._query.names_only else _quoted(label, text, columns, context),
                )

    def _pattern(self) -> list[str]:
        case = "--ignore-case" if self._query.ignore_case else "--smart-case"
        arguments = [case, "--regexp", self._query.pattern]
        try:
            self._ripgrep.matches([*arguments, "--engine=auto"], b"")
        except BadPattern as error:
            self.notes.append(
                f"[Not a regular expression ({error}), so it was taken as plain text.]"
            )
            return [*arguments, "--fixed-strings"]
        return [*arguments, "--engine=auto"]

    def _batches(self, names: list[str]) -> Iterator[list[_File]]:
        batch: list[_File] = []
        size, began = 0, self._ripgrep.time_left()
        # Documents are slow to read, so they must not use up the time before the rest is searched.
        for name in sorted(names, key=_is_document):
            if text := self._text_of(name):
                batch.append(_File(name, text if text.endswith(b"\n") else text + b"\n"))
                size += len(text)
            if size >= _BATCH_BYTES or began - self._ripgrep.time_left() >= _BATCH_SECONDS:
                yield batch
                batch, size, began = [], 0, self._ripgrep.time_left()
        yield batch

    def _text_of(self, name: str) -> bytes:
        path, seconds = self._root / name, self._ripgrep.time_left()
        is_named = path == self._start
        try:
            if not (is_named or _is_document(name)) and path.lstat().st_size > _LARGEST_FILE:
                self._omitted[f"Files over {_LARGEST_FILE >> 20} MB, searched only if named"] += 1
                return b""
            data = files.read_file(self._root, path)
            if not (kind := documents.kind_of(name, data)):
                is_plain = data.isascii() and b"\r" not in data and b"\0" not in data
                return data if is_plain else text_files.plain(data).encode()
            seconds = seconds * 0.8 if is_named else min(seconds, _DOCUMENT_SECONDS)
            found = documents.extract(kind, data, seconds=seconds)
        except (BylineError, OSError):
            if is_named:
                raise
            self._omitted["Binary or unreadable files, not searched"] += 1
            return b""
        if found.scanned_pages:
            self._scans.append(self._label(name))
        if found.is_cut:
            self._omitted["Documents of which only the start was searched"] += 1
        return found.text.encode()

    def _label(self, name: str) -> str:
        return str(self._shown_root / name)


def _about_scans(names: list[str]) -> str:
    sizes = accumulate(len(os.fsencode(name)) + 2 for name in names)
    listed = [name for name, size in zip(names, sizes, strict=True) if size <= _SCAN_NAMES_BYTES]
    if more := len(names) - len(listed):
        listed.append(f"{more} more" if listed else str(more))
    return f"[PDFs with scanned pages, which only `read` can show: {', '.join(listed)}.]"


def _is_document(name: str) -> bool:
    return name.lower().endswith(documents.SUFFIXES)


def _quoted(label: str, text: bytes, columns: dict[int, int], context: int) -> Iterator[str]:
    """A match has a colon after its number, and a line around it has a bar."""
    lines, shown_to = text.split(b"\n")[:-1], 0
    for match in columns:
        for index in range(max(match - context, shown_to), min(match + context + 1, len(lines))):
            column = len(lines[index][: columns.get(index, 0)].decode(errors="ignore"))
            sign = ":" if index in columns else "|"
            yield f"{label}:{index + 1}{sign} {_excerpt(lines[index].decode(), column)}"
            shown_to = index + 1


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - _LONGEST_LINE // 3, len(line) - _LONGEST_LINE))
    return text_files.excerpt(line, start, _LONGEST_LINE)


def _countdown(seconds: float) -> TimeLeft:
    deadline = time.monotonic() + seconds

    def time_left() -> float:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return remaining

    return time_left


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
