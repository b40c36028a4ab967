"""Keeping the digests of private files up to date, and following a file that is moved out."""

import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from byline.agent.exposure import file_digests
from byline.core.digests.matching import FileDigests, pack, unpack
from byline.core.digests.pieces import ENOUGH, digest
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.privacy import marking, tree
from byline.store import Database
from byline.store.access import private_texts
from byline.store.access.marks import Mark, list_marks, remove_marks
from byline.store.access.private_texts import COMMON, PrivateFile
from byline.store.sessions.records import workspaces

_MOST_KEPT = 2_000_000  # Digests of one file, with those of its earlier versions.
_READERS = 2  # Raised when more formats can be read, so that every file is read again.
_AT_ONCE = 100
_WORTH_TELLING = 2 * 2**20
# A look at more than a few files is not repeated until this many times as long has passed.
_FEW_FILES, _REST = 200, 20


class PrivateFiles:
    """Takes digests of the files under the marks. Its methods use the store and the disk."""

    def __init__(self, database: Database, tell: Callable[[str], None] = lambda _: None) -> None:
        self._database, self._tell = database, tell
        self._marks: list[Mark] | None = None
        self._due = 0.0
        self._lost: set[str] = set()  # The identities of files that have left their paths.
        self._searched_for: set[str] = set()

    def refresh(self, common: Sequence[str], afresh: bool = False) -> None:
        """`common` has the names of files whose text is no secret, wherever else it stands."""
        marks, began = list_marks(self._database), time.monotonic()
        if marks == self._marks and (not marks or (began < self._due and not afresh)):
            return
        known, files = private_texts.private_files(self._database), {}
        for mark in sorted(marks, key=lambda it: it.cause != "written"):
            for path, status in file_digests.files_at(mark.path) if mark.cause != "git" else ():
                files[path] = status, mark.cause != "written"
        shared = known.pop(COMMON, None)
        if (files or shared) and (afresh or marks != self._marks):
            self._keep_common(common, files.keys(), shared, bool(marks))
        changed = {}
        for path, (status, chosen) in files.items():
            stamp = f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}:{_READERS}"
            if not (old := known.get(path)) or (old.stamp, old.chosen) != (stamp, chosen):
                changed[path] = PrivateFile(stamp, tree.identity_key(path), chosen)
        if len(files) > _FEW_FILES:
            self._due = time.monotonic() + _REST * (time.monotonic() - began)
        if sum(files[path][0].st_size for path in changed) > _WORTH_TELLING:
            self._tell("Reading the private files, to know their text if it turns up elsewhere.")
        self._store(changed)
        is_marked = PathSet((mark.path for mark in marks), exact=True)
        if unmarked := [path for path in known if not is_marked(path)]:
            private_texts.remove_texts(self._database, unmarked)
        present = {(changed.get(path) or known[path]).identity for path in files}
        lost = {it.identity for path, it in known.items() if path not in files and is_marked(path)}
        self._marks, self._lost = marks, lost - present - {""}

    def follow_moves(self, boundary: Boundary, afresh: bool = False) -> list[Path]:
        """Marks the files that have been moved from a private folder into the workspace."""
        if not self._lost or (self._lost == self._searched_for and not afresh):
            return []
        self._searched_for, inodes = self._lost, {it.partition(":")[0] for it in self._lost}
        moved = [
            Path(entry.path)
            for entry in tree.walk(boundary.workspace, boundary.hides)
            if str(entry.inode()) in inodes and tree.identity_key(entry.path) in self._lost
        ]
        return marking.mark(self._database, moved, "moved")

    def _keep_common(
        self,
        patterns: Sequence[str],
        private: Collection[Path],
        old: PrivateFile | None,
        wanted: bool,
    ) -> None:
        """From ordinary files at the top of a workspace, or beside a private file."""
        if not wanted:
            private_texts.remove_texts(self._database, [COMMON])
            return
        folders = {*map(Path, workspaces(self._database)), *(path.parent for path in private)}
        times = {}
        for entry in (entry for folder in folders for entry in tree.entries(folder)):
            if any(fnmatchcase(entry.name.lower(), it.lower()) for it in patterns):
                with suppress(OSError):
                    if Path(entry.path) not in private:
                        times[entry.path] = entry.stat().st_ctime_ns
        new = PrivateFile(f"{digest(ascii(sorted(times.items())).encode()):x}", "", True)
        if new != old:
            found = {it for path in times for it in file_digests.of_file(Path(path), True)[0]}
            row = FileDigests(str(COMMON), pack(found), ENOUGH)
            private_texts.put_texts(self._database, [(new, row)])

    def _store(self, changed: dict[Path, PrivateFile]) -> None:
        paths = list(changed)
        for start in range(0, len(paths), _AT_ONCE):
            batch = []
            for path in paths[start : start + _AT_ONCE]:
                found, needed = file_digests.of_file(path, every_run=False)
                earlier = unpack(private_texts.digests_of(self._database, path))
                found.update(earlier[: max(_MOST_KEPT - len(found), 0)])
                batch.append((changed[path], FileDigests(str(path), pack(found), needed)))
            private_texts.put_texts(self._database, batch)


def unmark_within(database: Database, marks: Sequence[Mark], path: Path) -> list[Mark]:
    """Removes those of `marks` that are at or under `path`, and returns them."""
    inside = [it for it in marks if Path(os.path.realpath(it.path)).is_relative_to(path)]
    if inside or PathSet(it.path for it in marks)(path):
        # A mark on a name that the file once had would follow it here again.
        files = {(it.inode, it.born) for it in inside if it.inode}
        same = [it.path for it in marks if it in inside or (it.inode, it.born) in files]
        remove_marks(database, same)
        forget_texts(database, [path, *same])
    return inside


def forget_texts(database: Database, paths: Sequence[Path]) -> None:
    """Of the files at or under `paths`, also as they were known before a move."""
    is_inside = PathSet(paths, exact=True)
    identities = {tree.identity_key(it) for path in paths for it, _ in file_digests.files_at(path)}
    known = private_texts.private_files(database)
    gone = [
        path for path, it in known.items() if is_inside(path) or it.identity in identities - {""}
    ]
    private_texts.remove_texts(database, gone)
