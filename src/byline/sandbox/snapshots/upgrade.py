"""Reading format 1, which kept a snapshot from before each turn and nothing of the turn's end.

All that differs between one snapshot and the next may be the agent's or the user's. It is
`assumed` to be the agent's, as it was then, so undo names each such file.
"""

from collections.abc import Iterable
from contextlib import suppress

from byline.sandbox.snapshots.changes import Changes, difference
from byline.sandbox.snapshots.index import VERSION, SnapshotIndex, SnapshotRecord
from byline.sandbox.snapshots.storage import DamagedBlob, SnapshotStorage
from byline.sandbox.snapshots.tree import Tree


def upgrade(index: SnapshotIndex, storage: SnapshotStorage, present: Tree) -> None:
    for undo in index.undos:
        with suppress(DamagedBlob):
            saved, restored = storage.tree(undo.saved), storage.tree(undo.turns[-1].manifest)
            undo.changes = storage.store_changes(Changes(difference(saved, restored).files))
            _add_changes(filter(undo.covers, reversed(index.records)), storage, saved)
    standing = [record for record in reversed(index.records) if not record.undone]
    _add_changes(standing, storage, present)
    index.version = VERSION


def _add_changes(
    latest_first: Iterable[SnapshotRecord], storage: SnapshotStorage, after: Tree
) -> None:
    for record in latest_first:
        with suppress(DamagedBlob):
            before = storage.tree(record.manifest)
            if not record.idle:
                record.changes = storage.store_changes(difference(before, after, "assumed"))
            after = before
