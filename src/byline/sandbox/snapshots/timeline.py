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
from byline.sandbox.snapshots.scan import LeaveOut, fill, survey
from byline.sandbox.snapshots.storage import (
    Damaged,
    Index,
    Record,
    SnapshotStorage,
    UndoRecord,
    digest,
)
from byline.sandbox.snapshots.tree import RestorePlan, Tree, TreeEntry, has_news, plan

KEPT = 30
SWEEP_EVERY = 10  # Snapshots. A sweep reads every manifest, which is too slow for each turn.
COARSEST_TICK = 2 * 10**9  # Of file systems' clocks, in ns.

Spare = Callable[[Path, str], bool]  # Whether a file that has gone, with this digest, stays gone.


def _none(path: Path, blob: str) -> bool:
    return False


@dataclass(frozen=True)
class Snapshot:
    session: str
    turn: int
    time: str
    undone: bool


@dataclass(frozen=True)
class Restoration:
    snapshots: list[Snapshot]  # Oldest first.
    restored: list[str]
    removed: list[str]
    not_covered: list[str]  # These have changed too, and were left as they are.


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def take(self, workspace: Path, session: str, turn: int, leave_out: LeaveOut) -> None:
        """Records the workspace before a turn. A turn that resumes keeps its first snapshot."""
        shelf = self._shelf(workspace)
        with shelf.held() as index:
            if any((r.session, r.turn, r.idle) == (session, turn, False) for r in index.records):
                return
            started = time.time_ns()
            tree, _ = survey(workspace.resolve(), leave_out, limited=True)
            fill(workspace, tree, shelf.keep, _settled(shelf, index))
            index.records.append(Record(session, turn, started, shelf.keep_tree(tree)))
            index.unfinished = False  # The next undo is of this turn.
            index.taken += 1
            del index.records[:-KEPT]
            index.undos = [undo for undo in index.undos if any(map(undo.covers, index.records))]
            shelf.commit(index)
            if index.taken % SWEEP_EVERY == 0:
                shelf.sweep(index)

    def note_if_idle(self, workspace: Path, session: str, turn: int, leave_out: LeaveOut) -> bool:
        """After a turn that changed nothing, the user's next edits must not pass for its work."""
        shelf = self._shelf(workspace)
        with shelf.held() as index:
            last = index.records[-1] if index.records else None
            if not last or (last.session, last.turn, last.undone) != (session, turn, False):
                return False
            root = workspace.resolve()
            tree, _ = survey(root, leave_out, limited=False)
            fill(workspace, tree, digest, _settled(shelf, index))
            if plan(tree, shelf.tree(last.manifest), lambda it: leave_out(root / os.fsdecode(it))):
                return False
            last.idle = True
            shelf.commit(index)
            return True

    def undo(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        *,
        turns: int = 1,
        dry_run: bool = False,
        spare: Spare = _none,
    ) -> Restoration:
        """Goes back over `turns` turns, or as many as there are; or ends an interrupted undo."""
        if turns < 1:
            raise UsageError("The number of turns to undo must be 1 or more.")
        shelf = self._shelf(workspace)
        with shelf.held() as index:
            if not index.unfinished and all(record.undone for record in index.records):
                raise BylineError(f"There is nothing to undo in {workspace}.")
            present = _Present(workspace, leave_out, shelf, dry_run, spare)
            if index.unfinished:
                last = index.undos[-1]
                undo, unsaved = UndoRecord(last.turns, last.idle, ""), present.strayed_from(last)
            else:
                undo, unsaved = present.way_back(index.records, turns), True
            target = shelf.tree(undo.turns[-1].manifest)
            steps = present.checked_plan(target)
            if not dry_run:
                if unsaved:
                    undo.saved = shelf.keep_tree(present.tree)
                    index.undos.append(undo)
                present.restore(index, steps, target)
                _finish(shelf, index, undo, undone=True)
            return _report(undo, steps, undone=not dry_run)

    def redo(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        dry_run: bool = False,
        spare: Spare = _none,
    ) -> Restoration:
        """Brings back what the latest undo replaced."""
        shelf = self._shelf(workspace)
        with shelf.held() as index:
            if not index.undos:
                raise BylineError(f"There is nothing to redo in {workspace}.")
            undo, started = index.undos[-1], time.time_ns()
            present = _Present(workspace, leave_out, shelf, dry_run, spare)
            target = shelf.tree(undo.saved)
            steps = present.checked_plan(target)
            if not dry_run:
                earliest = undo.turns[-1]
                if (
                    present.strayed_from(undo)
                    if index.unfinished
                    else present.plan(shelf.tree(earliest.manifest))
                ):
                    # Work done since the undo becomes the snapshot that the next undo goes back to.
                    manifest = shelf.keep_tree(present.tree)
                    index.records.append(Record(earliest.session, earliest.turn, started, manifest))
                present.restore(index, steps, target)
                index.undos.pop()
                _finish(shelf, index, undo, undone=False)
            return _report(undo, steps, undone=dry_run)

    def forget(self, sessions: Collection[str]) -> None:
        for lock in self._folder.glob("*/lock"):
            shelf = SnapshotStorage(lock.parent)
            with shelf.held() as index:
                index.records = [r for r in index.records if r.session not in sessions]
                undos = [
                    undo
                    for undo in index.undos
                    if not any(record.session in sessions for record in (*undo.turns, *undo.idle))
                ]
                index.unfinished &= undos[-1:] == index.undos[-1:]
                index.undos = undos
                shelf.commit(index)
                shelf.sweep(index)

    def _shelf(self, workspace: Path) -> SnapshotStorage:
        return SnapshotStorage(self._folder / digest(os.fsencode(workspace.resolve()))[:32])


class _Present:
    """The workspace as a restore finds it."""

    def __init__(
        self,
        workspace: Path,
        leave_out: LeaveOut,
        shelf: SnapshotStorage,
        dry_run: bool,
        spare: Spare,
    ) -> None:
        self._spare = spare
        self._workspace, self._shelf = workspace.resolve(), shelf
        self._left_out: Callable[[bytes], bool] = cache(
            lambda path: leave_out(self._workspace / os.fsdecode(path))
        )
        # No limit, since a turn that filled the workspace is one to undo. And no stat cache, so
        # that whatever is about to be replaced is known to have a sound copy.
        self.tree, self._litter = survey(self._workspace, leave_out, limited=False)
        fill(self._workspace, self.tree, digest if dry_run else shelf.keep, {})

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
                    self._shelf.read(blob)
            except Damaged:
                name = path.decode(errors="replace")
                raise Damaged(f"The saved copy of {name} is damaged. Nothing changed.") from None
        return steps

    def way_back(self, records: list[Record], turns: int) -> UndoRecord:
        undo, after = UndoRecord([], [], ""), self.tree
        for record in reversed(records):
            if not record.undone and len(undo.turns) < turns:
                before = self._shelf.tree(record.manifest)
                did_work = not record.idle and plan(after, before, self._left_out)
                (undo.turns if did_work else undo.idle).append(record)
                after = before
        if not undo.turns:
            raise BylineError(
                f"There is nothing to undo in {self._workspace}: no turn changed what undo covers."
            )
        undo.idle = [r for r in undo.idle if records.index(r) > records.index(undo.turns[-1])]
        return undo

    def strayed_from(self, undo: UndoRecord) -> bool:
        """Whether someone has worked in the workspace since a restore stopped halfway."""
        return has_news(self.tree, *map(self._shelf.tree, (undo.saved, undo.turns[-1].manifest)))

    def restore(self, index: Index, steps: RestorePlan, target: Tree) -> None:
        index.unfinished = True
        self._shelf.commit(index)
        restore(self._workspace, steps, target, self._litter, self._shelf.read)


def _settled(shelf: SnapshotStorage, index: Index) -> dict[bytes, TreeEntry]:
    """The files of the last snapshot that cannot have changed unless their stamps have."""
    # After a restart all is read again, which mends any blob that a power cut damaged.
    if index.records and (last := index.records[-1]).started > time.time_ns() - time.monotonic_ns():
        with suppress(Damaged):
            stored, calm = shelf.names(), last.started - COARSEST_TICK
            entries = shelf.tree(last.manifest).entries
            return {p: e for p, e in entries.items() if e.stamp[0] < calm and e.blob in stored}
    return {}


def _finish(shelf: SnapshotStorage, index: Index, undo: UndoRecord, *, undone: bool) -> None:
    for record in filter(undo.covers, index.records):
        record.undone = undone
    index.unfinished = False
    shelf.commit(index)


def _shown(record: Record, undone: bool) -> Snapshot:
    moment = datetime.fromtimestamp(record.started // 10**9, UTC)
    return Snapshot(record.session, record.turn, moment.isoformat(), undone)


def _report(undo: UndoRecord, steps: RestorePlan, *, undone: bool) -> Restoration:
    removed = sorted(set(steps.remove) - set(steps.write))
    return Restoration(
        [_shown(record, undone) for record in reversed(undo.turns)],
        *([os.fsdecode(p) for p in paths] for paths in (steps.write, removed, steps.not_covered)),
    )
