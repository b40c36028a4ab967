"""One scan of a workspace, which adds what has changed to the turns whose calls were running."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from byline.sandbox.snapshots import git
from byline.sandbox.snapshots.attribution import attribute
from byline.sandbox.snapshots.calls import find_calls
from byline.sandbox.snapshots.changes import Changes, LostRepository, combine, difference
from byline.sandbox.snapshots.index import VERSION, SnapshotIndex
from byline.sandbox.snapshots.scan import LeaveOut, add_blobs, read_now, scan_tree
from byline.sandbox.snapshots.storage import DamagedBlob, SnapshotStorage, digest_of
from byline.sandbox.snapshots.tree import Tree, TreeEntry
from byline.sandbox.snapshots.upgrade import upgrade

COARSEST_TICK = 2 * 10**9  # Of file systems' clocks, in ns.


class Observation:
    """The workspace as it is now. Make it under the storage's lock, and then `commit`."""

    def __init__(
        self,
        workspace: Path,
        storage: SnapshotStorage,
        index: SnapshotIndex,
        leave_out: LeaveOut,
        *,
        limited: bool = False,
        remembered: Mapping[str, Tree] | None = None,
        by_user: Collection[bytes] = (),
    ) -> None:
        """`remembered` holds trees by their manifests, which saves reading one back.

        Changes to the paths in `by_user` are no call's, whichever calls are running.
        """
        self._workspace, self._storage, self._index = workspace, storage, index
        started = time.time_ns()
        self._calls = find_calls(storage.calls)
        scan = scan_tree(workspace, leave_out, limited=limited)
        self.tree, self.leftovers = scan.tree, scan.leftovers
        last, known = self._last_scan(remembered or {})
        # A call may have filled the workspace. Undo can remove such files without copies of them.
        store = digest_of if scan.is_too_large and self._calls else storage.store_file
        add_blobs(workspace, self.tree, store, known)
        if index.version < VERSION:
            upgrade(index, storage, self.tree)
        has_changed = self.tree != last
        # A later time lets the next scan trust more stamps.
        self.is_news = has_changed or started > index.scanned + COARSEST_TICK
        if has_changed:
            if last and self._calls:
                changes = self._changes_since(last)
                changes.files = [it for it in changes.files if it.path not in by_user]
                changes.not_covered = [it for it in changes.not_covered if it not in by_user]
                self._record(changes)
            index.latest = storage.store_tree(self.tree)
        index.scanned = started

    def note_guarded(self, ending: Path | None = None) -> None:
        """`ending` is the file of a call whose tool has just finished."""
        guarded = all(call.ended or call.path == ending for call in self._calls)
        self.is_news |= guarded != self._index.guarded
        self._index.guarded = guarded

    def commit(self) -> None:
        self._storage.commit(self._index)
        self.close_ended_calls()

    def close_ended_calls(self) -> None:
        for call in self._calls:
            if call.ended:
                call.path.unlink(missing_ok=True)

    def saved_refs(self, tree: Tree, repository: bytes) -> dict[str, str]:
        return git.refs(tree.git, repository, lambda it: self._storage.read(tree.git[it].blob))

    def present_refs(self, repository: bytes) -> dict[str, str]:
        return git.refs(self.tree.git, repository, partial(read_now, self._workspace))

    def _last_scan(
        self, remembered: Mapping[str, Tree]
    ) -> tuple[Tree | None, dict[bytes, TreeEntry]]:
        """Its tree, and those of its files that cannot have changed unless their stamps have."""
        index = self._index
        try:
            last = remembered.get(index.latest)
            if last is None and index.latest:
                last = self._storage.tree(index.latest)
        except DamagedBlob:
            last = None
        # After a restart all is read again, which repairs any blob that a power cut damaged.
        if last is None or index.scanned < time.time_ns() - time.monotonic_ns():
            return last, {}
        cutoff = index.scanned - COARSEST_TICK
        known = {p: it for p, it in (last.entries | last.git).items() if it.stamp[0] < cutoff}
        if index.latest not in remembered:
            stored = self._storage.names()
            known = {path: entry for path, entry in known.items() if entry.blob in stored}
        return last, known

    def _changes_since(self, last: Tree) -> Changes:
        changes = difference(last, self.tree)
        if last.git == self.tree.git:
            return changes
        for path in git.repositories(last):
            if git.was_lost(last, self.tree, path):
                changes.lost.append(LostRepository(path, self._index.latest, self._index.guarded))
        for path in git.repositories(self.tree):
            is_same = git.ref_files(last.git, path) == git.ref_files(self.tree.git, path)
            if not is_same and not git.is_hidden(last, path):
                with suppress(DamagedBlob):
                    before = self.saved_refs(last, path)
                    changes.refs += git.moved_refs(path, before, self.present_refs(path))
        return changes

    def _record(self, changes: Changes) -> None:
        standing = {it.session: it for it in self._index.records if not it.undone}  # The latest.
        calls = [call for call in self._calls if call.session in standing]
        for session, share in attribute(changes, calls).items():
            record = standing[session]
            with suppress(DamagedBlob):  # Then that turn cannot be undone, which undo will say.
                earlier = self._storage.changes(record.changes)
                record.changes = self._storage.store_changes(combine([earlier, share]))
