"""The way in: recording a workspace around each tool call, and undoing and redoing turns."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from byline.core.errors import Conflict, UsageError
from byline.sandbox.snapshots.calls import OpenCall, find_calls
from byline.sandbox.snapshots.changes import Certainty
from byline.sandbox.snapshots.index import SnapshotIndex, SnapshotRecord
from byline.sandbox.snapshots.observation import Observation
from byline.sandbox.snapshots.planning import Spare
from byline.sandbox.snapshots.review import TurnChanges, changes_by_turn
from byline.sandbox.snapshots.scan import LeaveOut
from byline.sandbox.snapshots.storage import DryRunStorage, SnapshotStorage, digest
from byline.sandbox.snapshots.tree import Tree
from byline.sandbox.snapshots.undoing import Restoration, Undoer, UndoOptions

MOST_SNAPSHOTS = 30
# Sweeping reads every page, which is too slow for each turn.
SWEEP_EVERY = 10  # Snapshots.
SWEEP_AFTER_BYTES = 256 * 2**20


def _never(path: Path, blob: str) -> bool:
    return False


class Snapshots:
    """Records what the agent changes in workspaces, and undoes and redoes its turns."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._remembered: dict[str, Tree] = {}  # The latest scan's, by its manifest.

    def begin(
        self,
        workspace: Path,
        session: str,
        turn: int,
        leave_out: LeaveOut,
        certainty: Certainty = "sure",
    ) -> OpenCall:
        """Before a call that may write. The first of a turn takes the turn's snapshot."""
        storage = self._storage(workspace)
        with storage.lock() as index:
            standing = [(it.session, it.turn) for it in index.records if not it.undone]
            is_first = (session, turn) not in standing
            if is_first:
                self._remembered = {}  # So that each turn checks that the blobs are still there.
            seen = self._observe(workspace, storage, index, leave_out, limited=is_first)
            seen.note_guarded()
            if is_first:
                _add_turn(index, SnapshotRecord(session, turn, time.time_ns(), index.latest))
            call = OpenCall(storage.calls, session, certainty)
            try:
                _save(storage, index, seen, new_turn=is_first)
            except BaseException:
                call.discard()
                raise
            return call

    def end(self, workspace: Path, call: OpenCall, leave_out: LeaveOut) -> None:
        """After the call. If this fails, the next scan treats the call as one that was killed."""
        storage = self._storage(workspace)
        try:
            with storage.lock() as index:
                seen = self._observe(workspace, storage, index, leave_out, limited=False)
                seen.note_guarded(ending=call.path)
                _save(storage, index, seen, new_turn=False)
                call.discard()
        finally:
            call.release()

    @contextmanager
    def users_change(self, workspace: Path, leave_out: LeaveOut) -> Iterator[set[bytes]]:
        """Around a change that Byline makes for the user, so that no running call is blamed for it.

        Add the relative paths that were changed to the set.
        """
        storage, changed = self._storage(workspace), set[bytes]()
        with storage.lock() as index:
            if not (index.records and find_calls(storage.calls)):  # Nor can one begin meanwhile.
                yield changed
                return
            seen = self._observe(workspace, storage, index, leave_out, limited=False)
            seen.note_guarded()
            _save(storage, index, seen, new_turn=False)
            yield changed
            seen = self._observe(
                workspace, storage, index, leave_out, limited=False, by_user=changed
            )
            seen.note_guarded()
            _save(storage, index, seen, new_turn=False)

    def undo(
        self, workspace: Path, leave_out: LeaveOut, options: UndoOptions, spare: Spare = _never
    ) -> Restoration:
        """Takes back the latest turns that changed anything; or ends an interrupted undo."""
        if not self._storage(workspace).index().records:
            raise Conflict(f"There is nothing to undo in {workspace}.")
        with self._undoer(workspace, leave_out, options, spare) as undoer:
            return undoer.undo()

    def redo(
        self, workspace: Path, leave_out: LeaveOut, options: UndoOptions, spare: Spare = _never
    ) -> Restoration:
        """Brings back what the latest undos replaced."""
        if not self._storage(workspace).index().all_undos:
            raise Conflict(f"There is nothing to redo in {workspace}.")
        with self._undoer(workspace, leave_out, options, spare) as undoer:
            return undoer.redo()

    def count_undos(self, workspace: Path, session: str | None = None) -> int:
        """How many can be redone. It does not look at the workspace."""
        undos = self._storage(workspace).index().undos
        return sum(session is None or session in undo.sessions for undo in undos)

    def changes_by_turn(self, workspace: Path, session: str) -> dict[int, TurnChanges]:
        """As far as they have been recorded, which for a call is when it ends."""
        storage = self._storage(workspace)
        if not storage.index().records:
            return {}
        with storage.lock() as index:
            return changes_by_turn(storage, index, session)

    def kept_turns(self, workspace: Path, session: str) -> tuple[set[int], bool]:
        """The session's turns that have a snapshot, and whether older ones have made room."""
        index = self._storage(workspace).index()
        kept = {record.turn for record in index.records if record.session == session}
        return kept, index.taken > MOST_SNAPSHOTS

    def read_blob(self, workspace: Path, name: str) -> bytes:
        return self._storage(workspace).read(name)

    def forget(self, sessions: Collection[str]) -> None:
        for lock in self._folder.glob("*/lock"):
            storage = SnapshotStorage(lock.parent)
            with storage.lock() as index:
                calls = find_calls(storage.calls)
                is_needed = any(call.session not in sessions for call in calls)
                if not is_needed and any(it.session in sessions for it in index.records):
                    index.latest = ""  # It holds copies of the sessions' files.
                _drop_sessions(index, sessions)
                storage.commit(index)
                for call in calls:
                    if call.session in sessions:
                        call.path.unlink(missing_ok=True)
                storage.remove_unused(index)

    @contextmanager
    def _undoer(
        self, workspace: Path, leave_out: LeaveOut, options: UndoOptions, spare: Spare
    ) -> Iterator[Undoer]:
        if options.steps < 1:
            raise UsageError("The number of turns to undo must be 1 or more.")
        if options.everything and options.session:
            raise UsageError("A whole snapshot cannot be put back for one session alone.")
        if options.everything and options.paths:
            raise UsageError("A whole snapshot cannot be put back for some files alone.")
        storage = self._storage(workspace, DryRunStorage if options.dry_run else SnapshotStorage)
        with storage.lock() as index:
            yield Undoer(workspace.resolve(), storage, index, leave_out, spare, options)

    def _observe(
        self,
        workspace: Path,
        storage: SnapshotStorage,
        index: SnapshotIndex,
        leave_out: LeaveOut,
        *,
        limited: bool,
        by_user: Collection[bytes] = (),
    ) -> Observation:
        root, known = workspace.resolve(), self._remembered
        seen = Observation(
            root, storage, index, leave_out, limited=limited, remembered=known, by_user=by_user
        )
        self._remembered = {index.latest: seen.tree}
        return seen

    def _storage(
        self, workspace: Path, kind: type[SnapshotStorage] = SnapshotStorage
    ) -> SnapshotStorage:
        return kind(self._folder / digest(os.fsencode(workspace.resolve()))[:32])


def _add_turn(index: SnapshotIndex, record: SnapshotRecord) -> None:
    index.records.append(record)
    index.taken += 1
    index.unfinished, index.left = False, None  # The next undo is of this turn.
    del index.records[:-MOST_SNAPSHOTS]
    index.undos = [undo for undo in index.undos if any(map(undo.covers, index.records))]


def _save(
    storage: SnapshotStorage, index: SnapshotIndex, seen: Observation, *, new_turn: bool
) -> None:
    if not (new_turn or seen.is_news):  # Most commands change nothing, and a commit syncs the disk.
        seen.close_ended_calls()
        return
    must_sweep = index.unswept > SWEEP_AFTER_BYTES or (new_turn and index.taken % SWEEP_EVERY == 0)
    if must_sweep:
        index.unswept = 0
    seen.commit()
    if must_sweep:
        with suppress(OSError):  # The snapshot itself is safe.
            storage.remove_unused(index)


def _drop_sessions(index: SnapshotIndex, sessions: Collection[str]) -> None:
    index.records = [record for record in index.records if record.session not in sessions]
    undos = [undo for undo in index.undos if undo.sessions.isdisjoint(sessions)]
    if undos[-1:] != index.undos[-1:]:
        index.unfinished = False
    index.undos = undos
    if index.left and not index.left.undo.sessions.isdisjoint(sessions):
        index.left = None
