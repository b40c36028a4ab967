"""The part of some changes that concerns certain paths. No I/O."""

from collections.abc import Collection

from byline.sandbox.snapshots.changes import Changes, FileChange
from byline.sandbox.snapshots.tree import ROOT, is_folder, self_and_parents


def select(changes: Changes, paths: Collection[bytes]) -> Changes:
    """The changes at or under `paths`, and to the folders that hold them. No paths means all."""
    if not paths:
        return changes
    named = [it for it in changes.files if _is_within(it.path, paths)]
    return Changes(
        _with_their_folders(named, changes.files),
        [path for path in changes.not_covered if _is_within(path, paths)],
        [it for it in changes.refs if _is_within(it.repository, paths)],
        [it for it in changes.lost if _is_within(it.path, paths)],
    )


def without(changes: Changes, paths: Collection[bytes]) -> Changes:
    """The changes to files and repositories that `select` leaves."""
    taken = {it.path for it in select(changes, paths).files}
    others = [it for it in changes.files if it.path not in taken]
    lost = [it for it in changes.lost if paths and not _is_within(it.path, paths)]
    return Changes(
        _with_their_folders(others, changes.files), refs=changes.refs if lost else [], lost=lost
    )


def _is_within(path: bytes, paths: Collection[bytes]) -> bool:
    return ROOT in paths or any(step in paths for step in self_and_parents(path))


def _with_their_folders(some: list[FileChange], files: list[FileChange]) -> list[FileChange]:
    """A file needs its deleted folder back, and a new folder goes with its last file."""
    own = {it.path for it in some}
    above = {folder for path in own for folder in self_and_parents(path)}
    return [
        it
        for it in files
        if it.path in own or (it.path in above and is_folder(it.before) != is_folder(it.after))
    ]
