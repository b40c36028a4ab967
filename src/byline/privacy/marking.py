"""Making marks, and keeping them on their files."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from byline.conversation import timestamp
from byline.privacy import tree
from byline.sandbox.boundary import Cover
from byline.store import Database
from byline.store.marks import Cause, Mark, list_marks, put_marks


def mark(database: Database, paths: Iterable[Path], cause: Cause) -> list[Path]:
    """Returns those that were not private before."""
    covered = Cover((found.path for found in list_marks(database)), exact=True)
    new, now = [path for path in paths if not covered(path)], timestamp()
    put_marks(database, (Mark(path, cause, now, *tree.identity(path)) for path in new))
    return new


def strays(marks: Iterable[Mark]) -> frozenset[Mark]:
    """Those whose file may now have another name."""
    return frozenset(found for found in marks if found.inode and not _is_alone_at_home(found))


def follow(database: Database, lost: Collection[Mark], root: Path, skip: tree.Skip) -> None:
    by_inode = {found.inode: found for found in lost}
    above = ((str(os.lstat(folder).st_ino), str(folder)) for folder in (root, *root.parents))
    inside = ((str(entry.inode()), entry.path) for entry in tree.walk(root, skip))
    moved = []
    for inode, path in (*above, *inside):
        if (old := by_inode.get(inode)) and Path(path) != old.path:
            _, born = tree.identity(path)
            if born == old.born if old.born else Path(path).name == old.path.name:
                moved.append(old._replace(path=Path(path)))
    put_marks(database, [*moved, *_replaced(m for m in lost if m.path.is_relative_to(root))])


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
            yield old._replace(inode=inode, born=born)
