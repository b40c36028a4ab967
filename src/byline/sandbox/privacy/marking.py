"""Making marks, and keeping them on their files."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from byline.core.conversation import timestamp
from byline.sandbox.boundary import PathSet
from byline.sandbox.privacy import tree
from byline.store import Database
from byline.store.access.marks import Cause, Mark, list_marks, put_marks


def mark(database: Database, paths: Iterable[Path], cause: Cause) -> list[Path]:
    """Returns those that were not private before."""
    # What the user chooses is guarded more closely than what a session happened to write.
    outranks = cause in ("user", "setting")
    known = (it.path for it in list_marks(database) if not (outranks and it.cause == "written"))
    covered = PathSet(known, exact=True)
    new, now = [path for path in paths if not covered(path)], timestamp()
    put_marks(database, (_at(path, cause, now) for path in new))
    return new


def strays(marks: Iterable[Mark]) -> frozenset[Mark]:
    """Those whose file may now have another name."""
    return frozenset(found for found in marks if found.inode and not _is_alone_at_home(found))


def follow(database: Database, lost: Collection[Mark], root: Path, skip: tree.Skip) -> None:
    """By the file's own identity or, if an editor has replaced it, by that of a folder above."""
    clues: dict[str | None, list[tuple[Mark, Path, str | None]]] = defaultdict(list)
    for old in lost:
        clues[old.inode].append((old, old.path, old.born))
        for folder, (number, born) in zip(old.path.parents, json.loads(old.above), strict=True):
            clues[number].append((old, folder, born))
    above = ((str(os.lstat(folder).st_ino), str(folder)) for folder in (root, *root.parents))
    inside = ((str(entry.inode()), entry.path) for entry in tree.walk(root, skip))
    moved = []
    for inode, path in (*above, *inside):
        for old, was, born in clues.get(inode, ()):
            now = Path(path) / old.path.relative_to(was)
            is_same = tree.identity(path)[1] == born if born else now.name == old.path.name
            if now != old.path and is_same and os.path.lexists(now):
                moved.append(new := _at(now, old.cause, old.time))
                if not os.path.lexists(old.path):  # So that `unmark` takes both for one file.
                    moved.append(old._replace(inode=new.inode, born=new.born))
    put_marks(database, [*moved, *_replaced(m for m in lost if m.path.is_relative_to(root))])


def _at(path: Path, cause: Cause, time: str) -> Mark:
    above = json.dumps([tree.identity(folder) for folder in path.parents])
    return Mark(path, cause, time, *tree.identity(path), above)


def _is_alone_at_home(found: Mark) -> bool:
    with suppress(OSError):
        status = os.lstat(found.path)
        is_linked = status.st_nlink > 1 and not os.path.isdir(found.path)
        return str(status.st_ino) == found.inode and not is_linked
    return False


def _replaced(marks: Iterable[Mark]) -> Iterable[Mark]:
    """An editor saves by putting a new file in the old one's place."""
    for old in marks:
        inode, born = tree.identity(old.path)
        if inode and (inode, born) != (old.inode, old.born):
            yield _at(old.path, old.cause, old.time)
