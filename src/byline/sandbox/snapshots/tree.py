"""What a workspace held at one time, and how to get from one such tree to another. No I/O."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct, field

ROOT = b"."

Stamp = tuple[int, int, int]  # Change time in ns, inode and size. A program cannot set the first.


class TreeEntry(Struct, array_like=True, gc=False):
    """One file, folder or link in a tree."""

    kind: Literal["file", "folder", "link"]
    mode: int
    stamp: Stamp
    blob: str = ""  # A file's contents, by hash.
    link: bytes = b""


class Tree(Struct):
    """A workspace's entries by relative path, in bytes because a name need not be UTF-8."""

    entries: dict[bytes, TreeEntry] = field(default_factory=dict)
    passed_over: dict[bytes, Stamp] = field(default_factory=dict)
    # Each `.git` and what is in it. They are passed over too, as only a lost one is restored.
    git: dict[bytes, TreeEntry] = field(default_factory=dict)


class RestorePlan(Struct, frozen=True):
    """The paths that a restore changes. Each list is sorted, so folders precede their files."""

    remove: list[bytes]  # Includes what makes way for an entry of another kind.
    write: list[bytes]
    not_covered: list[bytes]

    def __bool__(self) -> bool:
        return bool(self.remove or self.write)


def plan(present: Tree, target: Tree, left_out: Callable[[bytes], bool]) -> RestorePlan:
    """The steps from `present` to `target`, around whatever either of them passed over."""
    now, then = present.entries, target.entries
    passed = present.passed_over.keys() | target.passed_over.keys()
    not_covered = changed_but_passed_over(present, target)
    changed = set()
    for path in now.keys() | then.keys():
        if same(now.get(path), then.get(path)) or not passed.isdisjoint(self_and_parents(path)):
            continue
        # What is no longer there was not offered to `left_out` by the scan.
        if excluded := [step for step in self_and_parents(path) if left_out(step)]:
            not_covered.add(excluded[-1])
        else:
            changed.add(path)

    staying = present.passed_over.keys() | (now.keys() - changed)
    occupied = {above for it in set(map(parent, staying)) for above in self_and_parents(it)}
    remove = set()
    for path in changed & now.keys():
        old, new = now[path], then.get(path)
        if new is None or (old.kind == "folder") != (new.kind == "folder"):
            if path not in occupied:
                remove.add(path)
            elif new:  # A file cannot have its place back from a folder that must stay.
                changed.remove(path)
                not_covered.add(path)
    return RestorePlan(sorted(remove), sorted(changed & then.keys()), sorted(not_covered))


def changed_but_passed_over(before: Tree, after: Tree) -> set[bytes]:
    passed = before.passed_over.keys() | after.passed_over.keys()
    return {path for path in passed if _stamp(before, path) != _stamp(after, path)}


def same(a: TreeEntry | None, b: TreeEntry | None) -> bool:
    if a is None or b is None:
        return a is b
    return (a.kind, a.mode, a.blob, a.link) == (b.kind, b.mode, b.blob, b.link)


def is_folder(entry: TreeEntry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def parent(path: bytes) -> bytes:
    return path.rpartition(b"/")[0] or ROOT


def self_and_parents(path: bytes) -> Iterator[bytes]:
    while path != ROOT:
        yield path
        path = parent(path)


def _stamp(tree: Tree, path: bytes) -> Stamp | None:
    entry = tree.entries.get(path)
    return entry.stamp if entry else tree.passed_over.get(path)
