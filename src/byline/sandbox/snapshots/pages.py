"""Cutting a tree into pages, so that two snapshots share all but the pages that differ. No I/O."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from msgspec import field

from byline.sandbox.snapshots.tree import Tree

T = TypeVar("T")

_PATHS_IN_A_PAGE, _PARTS_IN_A_PAGE = 64, 32  # About; never more than twice as many.


class TreePage(Tree):
    """Some of a tree's paths, or the names of other pages. Format 1 had one page for each tree."""

    parts: list[str] = field(default_factory=list)


def store_pages(tree: Tree, store: Callable[[TreePage], str]) -> str:
    """Returns the name of the page from which all the others can be reached."""
    paths = sorted(tree.entries.keys() | tree.passed_over.keys() | tree.git.keys())
    names = [store(_page(tree, group)) for group in _groups(paths, _PATHS_IN_A_PAGE)]
    while len(names) > 1:
        groups = _groups(map(str.encode, names), _PARTS_IN_A_PAGE)
        names = [store(TreePage(parts=[name.decode() for name in group])) for group in groups]
    return names[0]


def join_pages(name: str, read: Callable[[str], TreePage]) -> Tree:
    tree, names = Tree(), [name]
    while names:
        page = read(names.pop())
        tree.entries.update(page.entries)
        tree.passed_over.update(page.passed_over)
        tree.git.update(page.git)
        names += page.parts
    return tree


def _page(tree: Tree, paths: list[bytes]) -> TreePage:
    def among(values: dict[bytes, T]) -> dict[bytes, T]:
        return {path: values[path] for path in paths if path in values}

    return TreePage(among(tree.entries), among(tree.passed_over), among(tree.git))


def _groups(keys: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """A key's own hash says whether it ends a group, so a new key does not shift later groups."""
    group: list[bytes] = []
    for key in keys:
        group.append(key)
        if len(group) >= 2 * size or (len(group) > 1 and zlib.crc32(key) % size == 0):
            yield group
            group = []
    if group:
        yield group
