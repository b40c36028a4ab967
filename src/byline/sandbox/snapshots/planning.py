"""From changes that are to be taken back, to the steps that the workspace now needs."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from byline.sandbox.snapshots import git
from byline.sandbox.snapshots.changes import (
    Changes,
    FileChange,
    LostRepository,
    applied,
    reverse,
)
from byline.sandbox.snapshots.observation import Observation
from byline.sandbox.snapshots.scan import LeaveOut
from byline.sandbox.snapshots.storage import SnapshotStorage
from byline.sandbox.snapshots.tree import (
    ROOT,
    RestorePlan,
    Tree,
    TreeEntry,
    is_folder,
    parent,
    plan,
    same,
    self_and_parents,
)

Spare = Callable[[Path, str], bool]  # Whether a file that has gone, with this digest, stays gone.


@dataclass
class UndoOutcome:
    """What an undo or a redo will do, and what it will leave."""

    files: RestorePlan
    target: dict[bytes, TreeEntry]
    not_covered: set[bytes]
    repositories: dict[bytes, RestorePlan] = field(default_factory=dict)
    conflicts: set[bytes] = field(default_factory=set)
    unsure: set[bytes] = field(default_factory=set)
    assumed: set[bytes] = field(default_factory=set)

    @property
    def steps(self) -> RestorePlan:
        plans = [self.files, *self.repositories.values()]
        remove = [path for it in plans for path in it.remove]
        return RestorePlan(remove, [path for it in plans for path in it.write], [])

    def left_of(self, changes: Changes) -> Changes:
        """Those of the changes that stay because of someone else's."""
        paths = self.conflicts | self.unsure
        files = [change for change in changes.files if change.path in paths]
        lost = [it for it in changes.lost if it.path in paths]
        return Changes(files, refs=changes.refs if lost else [], lost=lost)


class Planner:
    """Plans against the workspace as one scan found it. It changes nothing."""

    def __init__(
        self,
        workspace: Path,
        storage: SnapshotStorage,
        seen: Observation,
        leave_out: LeaveOut,
        spare: Spare,
    ) -> None:
        self._workspace, self._storage, self._seen, self._spare = workspace, storage, seen, spare
        self._present = seen.tree
        self._left_out: Callable[[bytes], bool] = cache(
            lambda path: leave_out(os.path.join(workspace, os.fsdecode(path)))
        )

    def taking_back(self, changes: Changes, *, force: bool, resuming: bool) -> UndoOutcome:
        """Only these changes."""
        covered, not_covered = [], set(changes.not_covered)
        for change in changes.files:
            if excluded := self._excluded(change.path):
                not_covered.add(excluded)
            else:
                covered.append(change)
        reversal = reverse(self._present.entries, covered, force=force, resuming=resuming)
        entries = applied(self._present.entries, reversal.wanted)
        outcome = self._going_to(Tree(entries, self._present.passed_over), changes)
        outcome.not_covered |= not_covered - outcome.repositories.keys() - outcome.conflicts
        outcome.conflicts |= reversal.conflicts
        outcome.unsure = reversal.unsure
        outcome.assumed = reversal.assumed & {*outcome.files.remove, *outcome.files.write}
        return outcome

    def putting_back(self, manifest: str, changes: Changes) -> UndoOutcome:
        """A whole snapshot, and the repositories that `changes` lost."""
        return self._going_to(self._storage.tree(manifest), changes)

    def changes_made(self, outcome: UndoOutcome) -> list[FileChange]:
        paths = sorted({*outcome.files.remove, *outcome.files.write})
        return [FileChange(p, self._present.entries.get(p), outcome.target.get(p)) for p in paths]

    def _excluded(self, path: bytes) -> bytes | None:
        """The outermost of the path and its folders that undo may not touch."""
        for step in reversed(list(self_and_parents(path))):
            if step in self._present.passed_over or self._left_out(step):
                return step
        return None

    def _going_to(self, target: Tree, changes: Changes) -> UndoOutcome:
        moved = {
            path
            for path in target.entries.keys() - self._present.entries.keys()
            if self._spare(self._workspace / os.fsdecode(path), target.entries[path].blob)
        }
        steps = plan(self._present, target, lambda path: path in moved or self._left_out(path))
        outcome = UndoOutcome(steps, dict(target.entries), set(steps.not_covered))
        # Of several losses of one repository, the first is that of the user's own.
        for lost in {it.path: it for it in reversed(changes.lost)}.values():
            self._add_repository(outcome, lost, changes)
        return outcome

    def _add_repository(self, outcome: UndoOutcome, lost: LostRepository, changes: Changes) -> None:
        path, saved = lost.path, self._storage.tree(lost.manifest)
        if not git.is_whole(saved, path) or not self._can_hold(outcome, path):
            outcome.not_covered.add(path)
            return
        outcome.not_covered.discard(path)
        known = {*self._seen.saved_refs(saved, path).values(), *(it.commit for it in changes.refs)}
        if git.has_other_commits(self._seen.present_refs(path), known):
            outcome.conflicts.add(path)
            return
        present, wanted = git.entries_of(self._present, path), git.entries_of(saved, path)
        target = git.restored(present, wanted, path, lost.guarded)
        withheld = {it for it, entry in wanted.items() if not same(entry, target.get(it))}
        outcome.not_covered |= {it for it in withheld if parent(it) not in withheld}
        if steps := plan(Tree(present), Tree(target), self._left_out):
            outcome.repositories[path] = steps
            outcome.target.update(target)

    def _can_hold(self, outcome: UndoOutcome, repository: bytes) -> bool:
        if git.is_hidden(self._present, repository) or self._left_out(repository):
            return False
        folder = parent(repository)
        if folder in outcome.files.write:
            return is_folder(outcome.target[folder])
        is_there = folder == ROOT or is_folder(self._present.entries.get(folder))
        return is_there and folder not in outcome.files.remove
