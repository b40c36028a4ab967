"""Finding what the patterns under `[privacy]` name. They read as in a .gitignore, in any case."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from byline.core.skipped_folders import SKIPPED_BY_GUARDS
from byline.sandbox.boundary import Cover
from byline.sandbox.privacy.tree import entries

_TOP = Path("/")
_NOT_SEARCHED = SKIPPED_BY_GUARDS | {".git"}


def matches(patterns: Iterable[str], root: Path, workspaces: Collection[Path]) -> set[Path]:
    """What they name inside `root` or above it, with links resolved.

    A relative pattern is tried from every workspace and every folder above `root`, so that
    starting in another folder uncovers nothing.
    """
    anchors = {root, *root.parents, *filter(Cover([root]), workspaces)} - {_TOP}
    found = set()
    for pattern in patterns:
        whole = os.path.expanduser(pattern)
        names = _names(whole)
        if os.path.isabs(whole):
            found |= set(_follow(_TOP, names, None if "**" not in names else root))
        for anchor in _starts(names, anchors):
            found |= set(_follow(anchor, names, root))
    return {Path(os.path.realpath(path)) for path in found}


def _starts(names: list[str], anchors: set[Path]) -> set[Path]:
    if names[:1] == ["**"]:  # One search from the top finds what all the others would.
        return {anchor for anchor in anchors if anchors.isdisjoint(anchor.parents)}
    return anchors


def _names(pattern: str) -> list[str]:
    names = [name for name in pattern.split("/") if name not in ("", ".")]
    if "/" not in pattern.rstrip("/") and names:
        names.insert(0, "**")
    while names[-1:] == ["**"] or (names[-1:] == ["*"] and len(names) > 1):
        names.pop()  # All that a folder holds is the folder, which also covers what is yet to come.
    return names


def _follow(folder: Path, names: list[str], root: Path | None) -> Iterator[Path]:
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
        yield from _follow(folder, rest, root)
    elif not children and os.path.lexists(folder / first):  # It can be entered but not listed.
        children = [(first, True)]
    for name, is_folder in children:
        if first != "**":
            if _plain(name) == _plain(first) or fnmatchcase(_plain(name), _plain(first)):
                yield from _follow(folder / name, rest, root)
        elif is_folder and (name not in _NOT_SEARCHED or (root and folder in root.parents)):
            yield from _follow(folder / name, names, root)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
