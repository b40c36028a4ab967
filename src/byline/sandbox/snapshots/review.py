"""What a session changed in each of its turns, for showing. It does not look at the workspace."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from byline.sandbox.snapshots.changes import FileChange
from byline.sandbox.snapshots.index import SnapshotIndex
from byline.sandbox.snapshots.storage import SnapshotStorage
from byline.sandbox.snapshots.tree import TreeEntry, is_folder, same


@dataclass(frozen=True)
class ChangedFile:
    """A file or link before its first change and after its last. None if it was not there."""

    path: bytes
    before: TreeEntry | None
    after: TreeEntry | None
    is_unsure: bool  # Some of the difference may be someone else's.
    is_reverted: bool


@dataclass(frozen=True)
class TurnChanges:
    """What one turn changed."""

    files: list[ChangedFile]
    not_covered: list[bytes]


def changes_by_turn(
    storage: SnapshotStorage, index: SnapshotIndex, session: str
) -> dict[int, TurnChanges]:
    """The turns that changed anything, oldest first, by the numbers that `begin` was given."""
    turns: dict[int, TurnChanges] = {}
    for record in index.records:
        if record.session != session:
            continue
        undos = (undo for undo in index.undos if undo.covers(record))
        reverted = {it.path for undo in undos for it in storage.changes(undo.changes).files}
        changes = storage.changes(record.changes)
        earlier = turns.get(record.turn, TurnChanges([], []))  # It was undone, and then resumed.
        turns[record.turn] = TurnChanges(
            net([*earlier.files, *_files(changes.files, reverted)]),
            sorted({*earlier.not_covered, *changes.not_covered}),
        )
    return {turn: it for turn, it in sorted(turns.items()) if it.files}


def net(changes: Iterable[ChangedFile]) -> list[ChangedFile]:
    """One for each path, in order of path. A later change takes the place of a reverted one."""
    joined: dict[bytes, ChangedFile] = {}
    for change in changes:
        earlier = joined.get(change.path)
        if earlier is None or earlier.is_reverted != change.is_reverted:
            joined[change.path] = change
        else:
            was_interrupted = not same(earlier.after, change.before)
            is_unsure = earlier.is_unsure or change.is_unsure or was_interrupted
            joined[change.path] = replace(earlier, after=change.after, is_unsure=is_unsure)
    return [it for _, it in sorted(joined.items()) if not same(it.before, it.after)]


def _files(changes: list[FileChange], reverted: set[bytes]) -> Iterator[ChangedFile]:
    for it in changes:
        before, after = (None if is_folder(entry) else entry for entry in (it.before, it.after))
        yield ChangedFile(it.path, before, after, it.certainty != "sure", it.path in reverted)
