"""Finding the paths that match `[privacy]` patterns: .gitignore syntax, ignoring case."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from byline.core.skipped_folders import SKIPPED_BY_GUARDS
from byline.sandbox.boundary import PathSet
from byline.sandbox.privacy.tree import entries

_TOP = Path("/")
_NOT_SEARCHED = SKIPPED_BY_GUARDS | {".git"}


def matches(patterns: Iterable[str], root: Path, workspaces: Collection[Path]) -> set[Path]:
    """What they name inside `root` or above it, with links resolved.

    A relative pattern is tried from every workspace and every folder above `root`, so that
    starting in another folder uncovers nothing.
    """
    anchors = {root, *root.parents, *filter(PathSet([root]), workspaces)} - {_TOP}
    found = set()
    for pattern in patterns:
        whole = os.path.expanduser(pattern)
        names = _components(whole)
        if os.path.isabs(whole):
            found |= set(_expand(_TOP, names, root if "**" in names else None))
        for anchor in _starts(names, anchors):
            found |= set(_expand(anchor, names, root))
    return {Path(os.path.realpath(path)) for path in found}


def _starts(names: list[str], anchors: set[Path]) -> set[Path]:
    if names[:1] == ["**"]:  # One search from the top finds what all the others would.
        return {anchor for anchor in anchors if anchors.isdisjoint(anchor.parents)}
    return anchors


def _components(pattern: str) -> list[str]:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if "/" not in pattern.rstrip("/") and names:
        names.insert(0, "**")
    while names[-1:] == ["**"] or (names[-1:] == ["*"] and len(names) > 1):
        names.pop()  # `a/*` is taken as `a`, which covers files that are added later too.
    return names


def _expand(folder: Path, names: list[str], root: Path | None) -> Iterator[Path]:
    if not names:
        yield folder
        return
    first, *rest = names
    if root and folder in root.parents:
        children = [(root.parts[len(folder.parts)], True)]  # The way down to `root`.
        # What lies beside it may be a link into it.
        children += [(e.name, False) for e in entries(folder) if e.is_symlink()]
    else:
        children = [(e.name, e.is_dir(follow_symlinks=False)) for e in entries(folder)]
    if first == "**":
        yield from _expand(folder, rest, root)
    elif not children and os.path.lexists(folder / first):  # It can be entered but not listed.
        children = [(first, True)]
    for name, is_folder in children:
        if first != "**":
            if _folded(name) == _folded(first) or fnmatchcase(_folded(name), _folded(first)):
                yield from _expand(folder / name, rest, root)
        elif is_folder and (name not in _NOT_SEARCHED or (root and folder in root.parents)):
            yield from _expand(folder / name, names, root)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
