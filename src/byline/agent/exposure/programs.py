"""The sources of a program's output, from the files that it opened."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from byline.agent.context import text_files
from byline.agent.entries import Sources
from byline.core.errors import BylineError
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.files import read_file
from byline.sandbox.privacy.tree import identity_key
from byline.sandbox.tracing import Trace

_MOST_NAMED, _MOST_FOLDERS = 1000, 200
_MOST_COMPARED, _LARGEST_COMPARED = 50, 2**18
_SHORTEST_LINE = 12
_DIFF_HEADER = re.compile(r'(?m)^(?:--- "?a|\+\+\+ "?b)/([^\t\n\0"]+)')
_GIT_OBJECT = re.compile(r"""\bgit .{0,80}?(?:show|cat-file) .{0,80}?\S:([^\s\0'";|&]+)""")
_PREFIX = re.compile(r"^(\S+:\d+:|\S+:|\s*\d+[\t:]|[-+])")


def names(paths: Iterable[Path | str]) -> tuple[str, ...]:
    """As they are stored. A file's name need not be UTF-8."""
    return tuple(dict.fromkeys(os.fsencode(path).decode(errors="replace") for path in paths))


def identities(paths: Iterable[Path | str]) -> dict[str, str]:
    return {names([path])[0]: key for path in paths if (key := identity_key(path))}


def sources_of(
    text: str, trace: Trace | None, boundary: Boundary, others: Iterable[Path], via: str
) -> Sources:
    """`text` is what went in and came out. The program could also read the folders `others`."""
    workspace, opened = boundary.workspace, []
    reach: list[Path | str] = [*others, *boundary.readable_outside]
    barred: list[Path] = list(boundary.hidden)
    if trace:
        # Byline writes a file under a passing name, and then renames it.
        visible = (it for it in trace.opened if not boundary.hides(it))
        opened = [it for it in visible if not os.path.basename(it).startswith(".byline-")]
    quoted = _quoted(text, opened, workspace)
    if trace and "git" in text:
        # Git prints old versions of a file without opening it.
        tops = [os.path.dirname(it) for it in trace.unwatched if os.path.basename(it) == ".git"]
        tops = tops or [str(it) for it in workspace.parents if (it / ".git").exists()][:1]
        tops += [str(it.tree) for it in boundary.visible_repositories if str(it.tree) not in tops]
        quoted += _in_repositories(_DIFF_HEADER.findall(text), tops)
        opened += _in_repositories(_GIT_OBJECT.findall(text), tops)
    if len(opened) > _MOST_NAMED:
        folders = sorted({os.path.dirname(path) for path in opened})
        reach += folders if len(folders) <= _MOST_FOLDERS else [workspace]
        opened = []
    if trace and trace.is_whole:
        reach += sorted(it for it in trace.unwatched if not boundary.hides(it))
        if str(workspace) not in map(str, reach):
            barred.append(workspace)
    else:
        reach.append(workspace)
    in_reach = PathSet(reach, exact=True)
    return Sources(
        names(quoted),
        names(reach),
        names(filter(in_reach, barred)),
        via=via,
        opened=names(path for path in opened if path not in quoted),
        identities=identities([*quoted, *opened]),
    )


def through_scratch(sources: Sources, boundary: Boundary) -> Sources:
    """For a reader of a home and /tmp into which another agent may have copied any file."""
    reach: list[Path | str] = [*sources.reach, boundary.workspace, *boundary.readable_outside]
    barred = filter(PathSet(reach, exact=True), boundary.hidden)
    return replace(sources, reach=names(reach), barred=names(barred))


def _in_repositories(relative: list[str], tops: list[str]) -> list[str]:
    """Where a name fits several repositories, it counts for each."""
    found = []
    for name in dict.fromkeys(relative):
        # Git escapes the bytes of an unusual name in octal.
        raw = re.sub(
            rb"\\([0-3][0-7]{2})", lambda it: bytes([int(it[1], 8)]), name.encode(errors="replace")
        )
        paths = [os.path.normpath(os.path.join(top, os.fsdecode(raw).strip("/"))) for top in tops]
        found += [path for path in paths if os.path.lexists(path)] or paths
    return found


def _quoted(text: str, opened: list[str], workspace: Path) -> list[str]:
    """Settled now for a few files, which may change. `seen` compares any file by its digests."""
    lines = {it.strip() for line in text.splitlines() for it in (line, _PREFIX.sub("", line))}
    telling = [line for line in lines if len(line) >= _SHORTEST_LINE]
    likely = sorted(opened, key=lambda path: os.path.basename(path) not in text)
    found = []
    for path in likely[:_MOST_COMPARED]:
        with suppress(BylineError, OSError):
            if os.path.getsize(path) <= _LARGEST_COMPARED:
                content = text_files.plain(read_file(workspace, Path(path))).strip()
                own = {line.strip() for line in content.splitlines()}
                if not own.isdisjoint(telling) or (own and own <= lines):
                    found.append(path)
    return found
