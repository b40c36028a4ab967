"""Undo and redo. Each takes back a list of changes: some turns', or an undo's own."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from byline.core.errors import Conflict
from byline.sandbox.snapshots.changes import (
    Changes,
    FileChange,
    RefChange,
    applied,
    combine,
    concatenate,
    inverse,
    reverse,
)
from byline.sandbox.snapshots.index import LeftOver, SnapshotIndex, SnapshotRecord, UndoRecord
from byline.sandbox.snapshots.observation import Observation
from byline.sandbox.snapshots.planning import Planner, Spare, UndoOutcome
from byline.sandbox.snapshots.restore import restore
from byline.sandbox.snapshots.scan import LeaveOut, add_blobs, scan_tree
from byline.sandbox.snapshots.selection import select, without
from byline.sandbox.snapshots.storage import DamagedBlob, SnapshotStorage
from byline.sandbox.snapshots.tree import Tree, is_folder, same


@dataclass(frozen=True)
class UndoOptions:
    """What an undo or a redo is asked to do."""

    steps: int = 1  # Turns to undo, or undos to redo.
    everything: bool = False  # Put back the whole snapshot, whoever has changed it.
    force: bool = False  # Take back a change even where someone else has changed the file too.
    session: str | None = None  # Only this one's turns.
    dry_run: bool = False
    paths: tuple[bytes, ...] = ()  # Only these files and folders, from the workspace.
    turn: int | None = None  # Only this turn of `session`.


@dataclass(frozen=True)
class Snapshot:
    """The turn that a snapshot was taken for, as an interface shows it."""

    session: str
    turn: int
    time: str


@dataclass(frozen=True)
class Restoration:
    """What an undo or a redo changed, or would change."""

    snapshots: list[Snapshot]  # Oldest first.
    restored: list[str]
    removed: list[str]
    not_covered: list[str]  # These have changed too, and were left as they are.
    conflicts: list[str]  # Someone else changed these too, and their change stays.
    unsure: list[str]  # Left, since their change may not be the agent's.
    assumed: list[str]  # Restored or removed, though their change may not be the agent's.
    commits: list[RefChange]  # The branches that stay where the agent put them.
    is_partial: bool = False  # It concerns only some files of those turns.


class Undoer:
    """One undo or redo. Make it under the storage's lock."""

    def __init__(
        self,
        workspace: Path,
        storage: SnapshotStorage,
        index: SnapshotIndex,
        leave_out: LeaveOut,
        spare: Spare,
        options: UndoOptions,
    ) -> None:
        self._workspace, self._storage, self._index = workspace, storage, index
        self._leave_out, self._options = leave_out, options
        self._resuming = index.unfinished
        self._seen = Observation(workspace, storage, index, leave_out)
        self._seen.note_guarded()
        self._planner = Planner(workspace, storage, self._seen, leave_out, spare)

    def undo(self) -> Restoration:
        index, paths, still_left = self._index, self._options.paths, Changes()
        if self._resuming:
            undo = index.undos[-1]
            planned = inverse(self._storage.changes(undo.changes).files)
            changes = replace(self._to_take_back(undo), files=planned)
        elif left := self._left_over(redo=False):
            undo, all_left = index.undos[-1], self._storage.changes(left.changes)
            changes, still_left = select(all_left, paths), without(all_left, paths)
        else:
            undo = self._choose_turns()
            changes = self._to_take_back(undo)
            index.undos.append(undo)
        outcome = self._plan(changes, undo.turns[-1].manifest)
        is_in_vain = undo.paths and not (undo.changes or outcome.steps)  # Nothing to redo, then.
        if not (self._options.dry_run or is_in_vain):
            self._add_to_undo(undo, self._planner.changes_made(outcome))
            self._note_left_over(
                undo, concatenate([still_left, outcome.left_of(changes)]), redo=False
            )
            self._restore(outcome)
            self._finish(undo, outcome, undone=True)
        return _report(undo, outcome, changes)

    def redo(self) -> Restoration:
        index, still_left = self._index, Changes()
        if not self._resuming:
            chosen, still_left = self._choose_undo()
            index.undos.append(chosen)  # On top, where a killed redo is looked for.
        undo = index.undos[-1]
        changes = self._storage.changes(undo.changes)
        outcome = self._plan(changes, undo.saved)
        is_in_vain = self._options.paths and not (self._resuming or outcome.steps)
        if not (self._options.dry_run or is_in_vain):
            self._keep_overwritten(undo, changes, self._planner.changes_made(outcome))
            self._note_left_over(
                undo, concatenate([still_left, outcome.left_of(changes)]), redo=True
            )
            self._restore(outcome)
            index.undos.pop()
            self._finish(undo, outcome, undone=False)
        return _report(undo, outcome, changes)

    def _left_over(self, *, redo: bool) -> UndoRecord | None:
        """To insist, straight after being told what was left, is to mean those same turns."""
        left, options = self._index.left, self._options
        if not left or left.redo != redo or options.steps > 1:
            return None
        if not self._concerns(left.undo):
            return None
        return left.undo if options.force or options.everything else None

    def _concerns(self, undo: UndoRecord) -> bool:
        """Whether it is of the session, the turn and the paths that were asked for."""
        if not any(map(self._is_asked_for, (*undo.turns, *undo.idle))):
            return False
        paths = self._options.paths
        return not paths or select(self._storage.changes(undo.changes), paths) != Changes()

    def _is_asked_for(self, record: SnapshotRecord) -> bool:
        options = self._options
        return options.session in (None, record.session) and options.turn in (None, record.turn)

    def _to_take_back(self, undo: UndoRecord) -> Changes:
        return select(self._changes_of(self._covered(undo)), undo.paths)

    def _choose_turns(self) -> UndoRecord:
        paths = self._options.paths
        undo, passed = UndoRecord([], [], self._index.latest, paths=[*paths]), []
        entries = self._seen.tree.entries
        # A file that an undo left can still be asked for, by its name and its turn.
        takes_undone = bool(paths) and self._options.turn is not None
        for record in reversed(self._index.records):
            if (record.undone and not takes_undone) or not self._is_asked_for(record):
                continue
            changes = select(self._storage.changes(record.changes), paths)
            reversal = reverse(entries, changes.files, force=self._options.force)
            if not (reversal.wanted or reversal.conflicts or reversal.unsure or changes.lost):
                passed.append(record)
                continue
            undo.turns.append(record)
            undo.idle += [] if paths else passed
            if len(undo.turns) == self._options.steps:
                break
            entries, passed = applied(entries, reversal.wanted), []
        if not undo.turns:
            raise Conflict(self._nothing_to_undo(self._changes_of(reversed(passed))))
        return undo

    def _nothing_to_undo(self, changes: Changes) -> str:
        place = "this session" if self._options.session else self._workspace
        if paths := self._options.paths:
            named = b", ".join(paths).decode(errors="replace")
            return f"There is nothing to undo in {place}: no change of the agent's is in {named}."
        words = f"There is nothing to undo in {place}: no turn changed what undo covers."
        if _branches(changes.refs):
            words += " The agent's commits stay, since undo leaves git's history alone."
        return words

    def _choose_undo(self) -> tuple[UndoRecord, Changes]:
        """With what an earlier redo left, and this one is not asked for."""
        if not (left := self._left_over(redo=True)):
            return self._pop_undos(), Changes()
        if part := self._split_off(left):
            return part, self._storage.changes(left.changes)
        return left, Changes()

    def _split_off(self, undo: UndoRecord) -> UndoRecord | None:
        """Takes the part for the paths that were asked for out of it, unless that is all of it."""
        paths, changes = self._options.paths, self._storage.changes(undo.changes)
        if not (rest := self._storage.store_changes(without(changes, paths))):
            return None
        undo.changes = rest
        part = self._storage.store_changes(select(changes, paths))
        return replace(undo, changes=part, paths=[*paths])

    def _pop_undos(self) -> UndoRecord:
        """Takes the latest undos off the list, and makes one of them."""
        index, session = self._index, self._options.session
        if not (found := [it for it in index.undos if self._concerns(it)]):
            place = "this session" if session else self._workspace
            raise Conflict(f"There is nothing to redo in {place}.")
        chosen = [self._split_off(it) or it for it in found[-self._options.steps :]]
        index.undos = [it for it in index.undos if not any(it is own for own in chosen)]
        is_partial = all(it.paths for it in chosen)
        return UndoRecord(
            paths=[path for it in chosen for path in it.paths] if is_partial else [],
            turns=[record for it in chosen for record in it.turns],
            idle=[record for it in chosen for record in it.idle],
            saved=chosen[0].saved,
            changes=self._storage.store_changes(self._changes_of(chosen)),
        )

    def _covered(self, undo: UndoRecord) -> list[SnapshotRecord]:
        return [record for record in self._index.records if undo.covers(record)]

    def _changes_of(self, records: Iterable[SnapshotRecord | UndoRecord]) -> Changes:
        return concatenate(self._storage.changes(record.changes) for record in records)

    def _plan(self, changes: Changes, manifest: str) -> UndoOutcome:
        if self._options.everything:
            outcome = self._planner.putting_back(manifest, changes)
        else:
            force = self._options.force
            outcome = self._planner.taking_back(changes, force=force, resuming=self._resuming)
        for path in outcome.steps.write:
            if (blob := outcome.target[path].blob) and not self._storage.is_sound(blob):
                name = path.decode(errors="replace")
                raise DamagedBlob(f"The saved copy of {name} is damaged. Nothing changed.")
        return outcome

    def _add_to_undo(self, undo: UndoRecord, made: list[FileChange]) -> None:
        earlier = self._storage.changes(undo.changes)
        if self._resuming:  # What a killed restore left halfway is no state to go back to.
            planned = {change.path for change in earlier.files}
            made = [it for it in made if it.path not in planned or _replaces_a_file(it)]
        undo.changes = self._storage.store_changes(combine([earlier, Changes(made)]))

    def _keep_overwritten(self, undo: UndoRecord, changes: Changes, made: list[FileChange]) -> None:
        """If a redo replaces newer work, the next undo brings that back."""
        as_undone = {change.path: change.after for change in changes.files}
        as_found = {change.path: change.before for change in reversed(changes.files)}
        for change in made:
            if self._resuming and not _replaces_a_file(change):
                continue
            known = (as_undone.get(change.path), as_found.get(change.path))
            if change.path not in as_undone or not any(same(change.before, it) for it in known):
                turn, name = undo.turns[-1], self._storage.store_changes(Changes(made))
                record = SnapshotRecord(turn.session, turn.turn, time.time_ns(), self._index.latest)
                self._index.records.append(replace(record, changes=name))
                return

    def _note_left_over(self, undo: UndoRecord, left: Changes, *, redo: bool) -> None:
        index = self._index
        if name := self._storage.store_changes(left):
            index.left = LeftOver(redo, replace(undo, changes=name))
        elif not (self._resuming and index.left and index.left.redo == redo):
            index.left = None

    def _restore(self, outcome: UndoOutcome) -> None:
        steps, index = outcome.steps, self._index
        self._copy_again([*steps.remove, *steps.write])
        index.unfinished = True
        self._seen.commit()
        target = Tree(outcome.target)
        restore(self._workspace, steps, target, self._seen.leftovers, self._storage.chunks)
        if any(self._storage.calls.iterdir()):  # Or a background process would get the blame.
            index.scanned = time.time_ns()
            tree = scan_tree(self._workspace, self._leave_out, limited=False).tree
            add_blobs(self._workspace, tree, self._storage.store_file, {})
            index.latest = self._storage.store_tree(tree)

    def _copy_again(self, paths: list[bytes]) -> None:
        """Whatever is about to be replaced must have a sound copy, and be as the plan saw it."""
        present = self._seen.tree.entries
        again = Tree({path: replace(present[path]) for path in paths if path in present})
        add_blobs(self._workspace, again, self._storage.store_file, {})
        if again.passed_over or not all(same(it, present[p]) for p, it in again.entries.items()):
            raise Conflict("The folder is being changed, so nothing was undone. Try again.")

    def _finish(self, undo: UndoRecord, outcome: UndoOutcome, *, undone: bool) -> None:
        for record in self._covered(undo):
            if not undo.paths:
                record.undone = undone
            if outcome.repositories:  # Redo never deletes a repository, so these are back for good.
                changes, back = self._storage.changes(record.changes), outcome.repositories
                changes.lost = [it for it in changes.lost if it.path not in back]
                changes.refs = [it for it in changes.refs if it.repository not in back]
                changes.not_covered = [path for path in changes.not_covered if path not in back]
                record.changes = self._storage.store_changes(changes)
        self._index.unfinished = False
        self._storage.commit(self._index)


def _replaces_a_file(change: FileChange) -> bool:
    return change.before is not None and not is_folder(change.before)


def _branches(refs: list[RefChange]) -> list[RefChange]:
    """Where each branch that the agent moved has ended up."""
    latest = {(it.repository, it.name): it for it in refs}.values()
    return [it for it in latest if it.name.startswith("refs/heads/") or _is_detached(it)]


def _is_detached(ref: RefChange) -> bool:
    return ref.name == "HEAD" and bool(ref.commit)


def _snapshot(record: SnapshotRecord) -> Snapshot:
    moment = datetime.fromtimestamp(record.started // 10**9, UTC)
    return Snapshot(record.session, record.turn, moment.isoformat())


def _report(undo: UndoRecord, outcome: UndoOutcome, changes: Changes) -> Restoration:
    def names(paths: Iterable[bytes]) -> list[str]:
        return [os.fsdecode(path) for path in sorted(paths)]

    lost = {it.path for it in changes.lost}
    return Restoration(
        [_snapshot(record) for record in reversed(undo.turns)],
        restored=names([*outcome.files.write, *outcome.repositories]),
        removed=names(set(outcome.files.remove) - set(outcome.files.write)),
        not_covered=names(outcome.not_covered),
        conflicts=names(outcome.conflicts),
        unsure=names(outcome.unsure),
        assumed=names(outcome.assumed),
        commits=[it for it in _branches(changes.refs) if it.repository not in lost],
        is_partial=bool(undo.paths),
    )
