"""The digests of files as they are on disk."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from byline.agent.context import documents, text_files
from byline.core.digests import pieces
from byline.core.digests.licences import without_licences
from byline.core.errors import BylineError
from byline.core.skipped_folders import SKIPPED_BY_SEARCH
from byline.sandbox.files import read_file
from byline.sandbox.privacy import tree

LONGEST_TEXT = 4 * 2**20  # Characters of one file.
_SMALLEST = 8  # Bytes. Any number of files hold just "1" or "{}".


def files_at(path: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The ordinary file at `path`, or those under it."""
    inside = tree.walk(path, lambda it: os.path.basename(it) in SKIPPED_BY_SEARCH)
    for name in chain([str(path)], (entry.path for entry in inside)):
        with suppress(OSError):
            if stat.S_ISREG((status := os.lstat(name)).st_mode):
                yield Path(name), status


def of_whole(data: bytes) -> tuple[int, ...]:
    return (pieces.digest(data),) if len(data) >= _SMALLEST else ()


def of_file(path: Path, every_run: bool) -> tuple[set[int], int]:
    """As `pieces.of_file`. A file that is not text has just one."""
    try:
        data = read_file(path.parent, path)
    except (BylineError, OSError):
        return set(), pieces.ENOUGH
    kind = documents.kind_of(path.name, data)
    text = _text_in(data, kind)[:LONGEST_TEXT]
    lines = pieces.lines_of(text)
    found, needed = pieces.of_file(without_licences(lines), every_run)
    # A command's output is read as UTF-8, whatever the file's encoding.
    printed = data[:LONGEST_TEXT].decode(errors="replace") if text and not kind else ""
    if "\ufffd" in printed:
        found |= pieces.of_file(without_licences(pieces.lines_of(printed)), every_run)[0]
    is_all_common = lines and not found and not kind and len(data) > 200
    return found if is_all_common else found.union(of_whole(data)), needed


def _text_in(data: bytes, kind: documents.Kind | None) -> str:
    with suppress(BylineError):
        return documents.extract(kind, data).own if kind else text_files.plain(data)
    return ""
