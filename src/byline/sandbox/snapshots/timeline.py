"""Taking snapshots, and moving a workspace back and forth between them."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from byline.core.errors import BylineError, UsageError
from byline.sandbox.snapshots.restore import restore
from byline.sandbox.snapshots.scan import LeaveOut, add_blobs, scan_tree
from byline.sandbox.snapshots.storage import (
    DamagedBlob,
    SnapshotIndex,
    SnapshotRecord,
    SnapshotStorage,
    UndoRecord,
    digest,
)
from byline.sandbox.snapshots.tree import RestorePlan, Tree, TreeEntry, has_new_files, plan

MOST_SNAPSHOTS = 30
CLEAN_EVERY = 10  # Snapshots. Cleaning reads every manifest, which is too slow for each turn.
COARSEST_TICK = 2 * 10**9  # Of file systems' clocks, in ns.

Spare = Callable[[Path, str], bool]  # Whether a file that has gone, with this digest, stays gone.


def _never(path: Path, blob: str) -> bool:
    return False


@dataclass(frozen=True)
class Snapshot:
    """The turn that a snapshot was taken for, as an interface shows it."""

    session: str
    turn: int
    time: str
    undone: bool


@dataclass(frozen=True)
class Restoration:
    """What an undo or a redo changed, or would change."""

    snapshots: list[Snapshot]  # Oldest first.
    restored: list[str]
    removed: list[str]
    not_covered: list[str]  # These have changed too, and were left as they are.


class Snapshots:
    """Takes snapshots of workspaces, and undoes and redoes turns with them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def take(self, workspace: Path, session: str, turn: int, leave_out: LeaveOut) -> None:
        """Records the workspace before a turn. A turn that resumes keeps its first snapshot."""
        storage = self._storage(workspace)
        with storage.lock() as index:
            if any((r.session, r.turn, r.idle) == (session, turn, False) for r in index.records):
                return
            started = time.time_ns()
            tree, _ = scan_tree(workspace.resolve(), leave_out, limited=True)
            add_blobs(workspace, tree, storage.store, _reusable_entries(storage, index))
            index.records.append(SnapshotRecord(session, turn, started, storage.store_tree(tree)))
            index.unfinished = False  # The next undo is of this turn.
            index.taken += 1
            del index.records[:-MOST_SNAPSHOTS]
            index.undos = [undo for undo in index.undos if any(map(undo.covers, index.records))]
            storage.commit(index)
            if index.taken % CLEAN_EVERY == 0:
                storage.remove_unused(index)

    def note_if_idle(self, workspace: Path, session: str, turn: int, leave_out: LeaveOut) -> bool:
        """Marks a turn that changed nothing, so that later edits are not taken for its work."""
        storage = self._storage(workspace)
        with storage.lock() as index:
            last = index.records[-1] if index.records else None
            if not last or (last.session, last.turn, last.undone) != (session, turn, False):
                return False
            root = workspace.resolve()
            tree, _ = scan_tree(root, leave_out, limited=False)
            add_blobs(workspace, tree, digest, _reusable_entries(storage, index))
            if plan(
                tree, storage.tree(last.manifest), lambda it: leave_out(root / os.fsdecode(it))
            ):
                return False
            last.idle = True
            storage.commit(index)
            return True

    def undo(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        *,
        turns: int = 1,
        dry_run: bool = False,
        spare: Spare = _never,
    ) -> Restoration:
        """Goes back over `turns` turns, or as many as there are; or ends an interrupted undo."""
        if turns < 1:
            raise UsageError("The number of turns to undo must be 1 or more.")
        storage = self._storage(workspace)
        with storage.lock() as index:
            if not index.unfinished and all(record.undone for record in index.records):
                raise BylineError(f"There is nothing to undo in {workspace}.")
            current = _CurrentState(workspace, leave_out, storage, dry_run, spare)
            if index.unfinished:
                last = index.undos[-1]
                undo, unsaved = UndoRecord(last.turns, last.idle, ""), current.has_new_work(last)
            else:
                undo, unsaved = current.plan_undo(index.records, turns), True
            target = storage.tree(undo.turns[-1].manifest)
            steps = current.checked_plan(target)
            if not dry_run:
                if unsaved:
                    undo.saved = storage.store_tree(current.tree)
                    index.undos.append(undo)
                current.restore(index, steps, target)
                _finish(storage, index, undo, undone=True)
            return _report(undo, steps, undone=not dry_run)

    def redo(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        dry_run: bool = False,
        spare: Spare = _never,
    ) -> Restoration:
        """Brings back what the latest undo replaced."""
        storage = self._storage(workspace)
        with storage.lock() as index:
            if not index.undos:
                raise BylineError(f"There is nothing to redo in {workspace}.")
            undo, started = index.undos[-1], time.time_ns()
            current = _CurrentState(workspace, leave_out, storage, dry_run, spare)
            target = storage.tree(undo.saved)
            steps = current.checked_plan(target)
            if not dry_run:
                earliest = undo.turns[-1]
                if index.unfinished:
                    was_edited = current.has_new_work(undo)
                else:
                    was_edited = bool(current.plan(storage.tree(earliest.manifest)))
                if was_edited:
                    # Work done since the undo becomes the snapshot that the next undo goes back to.
                    manifest = storage.store_tree(current.tree)
                    index.records.append(
                        SnapshotRecord(earliest.session, earliest.turn, started, manifest)
                    )
                current.restore(index, steps, target)
                index.undos.pop()
                _finish(storage, index, undo, undone=False)
            return _report(undo, steps, undone=dry_run)

    def forget(self, sessions: Collection[str]) -> None:
        for lock in self._folder.glob("*/lock"):
            storage = SnapshotStorage(lock.parent)
            with storage.lock() as index:
                index.records = [r for r in index.records if r.session not in sessions]
                undos = [
                    undo
                    for undo in index.undos
                    if not any(record.session in sessions for record in (*undo.turns, *undo.idle))
                ]
                if undos[-1:] != index.undos[-1:]:
                    index.unfinished = False
                index.undos = undos
                storage.commit(index)
                storage.remove_unused(index)

    def _storage(self, workspace: Path) -> SnapshotStorage:
        return SnapshotStorage(self._folder / digest(os.fsencode(workspace.resolve()))[:32])


class _CurrentState:
    """The workspace as a restore finds it."""

    def __init__(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        storage: SnapshotStorage,
        dry_run: bool,
        spare: Spare,
    ) -> None:
        self._spare = spare
        self._workspace, self._storage = workspace.resolve(), storage
        self._left_out: Callable[[bytes], bool] = cache(
            lambda path: leave_out(self._workspace / os.fsdecode(path))
        )
        # No limit, since a turn that filled the workspace is one to undo. And no stat cache, so
        # that whatever is about to be replaced is known to have a sound copy.
        self.tree, self._leftovers = scan_tree(self._workspace, leave_out, limited=False)
        add_blobs(self._workspace, self.tree, digest if dry_run else storage.store, {})

    def plan(self, target: Tree) -> RestorePlan:
        gone = target.entries.keys() - self.tree.entries.keys()
        moved = {
            path
            for path in gone
            if self._spare(self._workspace / os.fsdecode(path), target.entries[path].blob)
        }
        return plan(self.tree, target, lambda path: path in moved or self._left_out(path))

    def checked_plan(self, target: Tree) -> RestorePlan:
        steps = self.plan(target)
        for path in steps.write:
            try:
                if blob := target.entries[path].blob:
                    self._storage.read(blob)
            except DamagedBlob:
                name = path.decode(errors="replace")
                raise DamagedBlob(
                    f"The saved copy of {name} is damaged. Nothing changed."
                ) from None
        return steps

    def plan_undo(self, records: list[SnapshotRecord], turns: int) -> UndoRecord:
        undo, after = UndoRecord([], [], ""), self.tree
        for record in reversed(records):
            if not record.undone and len(undo.turns) < turns:
                before = self._storage.tree(record.manifest)
                did_work = not record.idle and plan(after, before, self._left_out)
                if did_work:
                    undo.turns.append(record)
                else:
                    undo.idle.append(record)
                after = before
        if not undo.turns:
            raise BylineError(
                f"There is nothing to undo in {self._workspace}: no turn changed what undo covers."
            )
        undo.idle = [r for r in undo.idle if records.index(r) > records.index(undo.turns[-1])]
        return undo

    def has_new_work(self, undo: UndoRecord) -> bool:
        """Whether someone has worked in the workspace since a restore stopped halfway."""
        return has_new_files(
            self.tree, *map(self._storage.tree, (undo.saved, undo.turns[-1].manifest))
        )

    def restore(self, index: SnapshotIndex, steps: RestorePlan, target: Tree) -> None:
        index.unfinished = True
        self._storage.commit(index)
        restore(self._workspace, steps, target, self._leftovers, self._storage.read)


def _reusable_entries(storage: SnapshotStorage, index: SnapshotIndex) -> dict[bytes, TreeEntry]:
    """The files of the last snapshot that cannot have changed unless their stamps have."""
    # After a restart all is read again, which repairs any blob that a power cut damaged.
    if index.records and (last := index.records[-1]).started > time.time_ns() - time.monotonic_ns():
        with suppress(DamagedBlob):
            stored, cutoff = storage.names(), last.started - COARSEST_TICK
            entries = storage.tree(last.manifest).entries
            return {p: e for p, e in entries.items() if e.stamp[0] < cutoff and e.blob in stored}
    return {}


def _finish(
    storage: SnapshotStorage, index: SnapshotIndex, undo: UndoRecord, *, undone: bool
) -> None:
    for record in filter(undo.covers, index.records):
        record.undone = undone
    index.unfinished = False
    storage.commit(index)


def _snapshot(record: SnapshotRecord, undone: bool) -> Snapshot:
    moment = datetime.fromtimestamp(record.started // 10**9, UTC)
    return Snapshot(record.session, record.turn, moment.isoformat(), undone)


def _report(undo: UndoRecord, steps: RestorePlan, *, undone: bool) -> Restoration:
    removed = sorted(set(steps.remove) - set(steps.write))
    return Restoration(
        [_snapshot(record, undone) for record in reversed(undo.turns)],
        restored=[os.fsdecode(path) for path in steps.write],
        removed=[os.fsdecode(path) for path in removed],
        not_covered=[os.fsdecode(path) for path in steps.not_covered],
    )
