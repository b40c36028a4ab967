"""The files that a search covers: those that are not hidden, ignored by git or in a cache."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from byline.agent.context import text_files
from byline.agent.context.ripgrep import Ripgrep
from byline.core.errors import BylineError
from byline.core.skipped_folders import CACHE_MARKERS, SKIPPED_BY_SEARCH
from byline.sandbox import files
from byline.sandbox.boundary import PathSet

_GITIGNORE = ".gitignore"
_CONDA_MARKER = "conda-meta/history"
_LARGEST_GITIGNORE = 2**18


class SearchFiles(NamedTuple):
    """The files under a folder, named from the root."""

    names: list[str]
    has_ignore_rules: bool


def list_files(
    ripgrep: Ripgrep, root: Path, start: Path, hidden: tuple[Path, ...], with_ignored: bool
) -> SearchFiles:
    """Byline reads each .gitignore itself, as ripgrep would follow one that is a link."""
    folder, hides = start.relative_to(root), PathSet(hidden)
    always = [f"{name}/" for name in SKIPPED_BY_SEARCH]
    always += [_anchored(path.relative_to(root)) for path in hidden if path.is_relative_to(root)]

    def rules_in(folders: Iterable[Path]) -> list[str]:
        read = (it for it in folders if not with_ignored and not hides(root / it / _GITIGNORE))
        return [rule for it in read for rule in _rules_of(root, it)]

    rules = rules_in([*reversed(folder.parents), folder])
    wanted = [_GITIGNORE, f"**/{_CONDA_MARKER}", *CACHE_MARKERS]
    inner: list[Path] = []
    for name in ripgrep.files(root, str(folder), [*rules, *always], wanted):
        holder = Path(name).parents[1 if name.endswith(_CONDA_MARKER) else 0]
        if folder not in holder.parents:
            continue
        if os.path.basename(name) == _GITIGNORE:
            inner.append(holder)
        else:
            always.append(_anchored(holder))
    rules += rules_in(sorted(inner, key=lambda it: len(it.parts)))  # A later rule wins.
    # The rules only save time. They cannot name every path, nor do they ignore case.
    listed = ripgrep.files(root, str(folder), [*rules, *always])
    return SearchFiles([it for it in listed if not hides(os.path.join(root, it))], bool(rules))


def _rules_of(root: Path, folder: Path) -> Iterator[str]:
    """The rules of a folder's .gitignore, as they would be written at the root."""
    text = ""
    with suppress(BylineError, OSError):
        text = text_files.plain(files.read_file(root, root / folder / _GITIGNORE))
    for line in text[:_LARGEST_GITIGNORE].split("\n"):
        pattern = line.removeprefix("!")
        if not pattern.strip() or line.startswith("#"):
            continue
        if not folder.parts:
            yield line
            continue
        depth = "" if "/" in pattern.rstrip().rstrip("/") else "**/"
        sign = "!" if line.startswith("!") else ""
        yield f"{sign}{_anchored(folder)}/{depth}{pattern.removeprefix('/')}"


def _anchored(path: Path) -> str:
    escaped = re.sub(r"[][{}*?\\ ]", r"\\\g<0>", str(path))
    return "/" + re.sub(r"[\r\n]", "?", escaped)
