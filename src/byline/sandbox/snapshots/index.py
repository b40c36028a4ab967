"""The contents of index.json, which lists one workspace's snapshots and undos."""

from msgspec import Struct, field

VERSION = 2


class SnapshotRecord(Struct):
    """One turn: the snapshot taken before it, and what the agent then changed."""

    session: str
    turn: int
    started: int  # In ns. It also tells records apart.
    manifest: str
    undone: bool = False
    idle: bool = False  # Format 1 only: the turn is known to have changed nothing.
    changes: str = ""  # A blob, or empty for none.


class UndoRecord(Struct):
    """One undo, from which it can be redone."""

    turns: list[SnapshotRecord]  # Latest first.
    idle: list[SnapshotRecord]  # The turns on the way that had nothing to take back.
    saved: str  # The manifest of the workspace as the undo found it.
    changes: str = ""  # What the undo itself changed.
    paths: list[bytes] = field(default_factory=list)  # If it took only these, its turns stand.

    def covers(self, record: SnapshotRecord) -> bool:
        return any(record.started == own.started for own in (*self.turns, *self.idle))

    @property
    def sessions(self) -> set[str]:
        return {record.session for record in (*self.turns, *self.idle)}


class LeftOver(Struct):
    """What the latest undo or redo left alone, for a forced one to take up."""

    redo: bool
    undo: UndoRecord  # Its `changes` are those that were not taken back.


class Versioned(Struct):
    """The part of the index that every format has."""

    version: int


class SnapshotIndex(Versioned):
    """One workspace's snapshots and undos."""

    records: list[SnapshotRecord] = field(default_factory=list)
    undos: list[UndoRecord] = field(default_factory=list)
    taken: int = 0  # Snapshots so far, with those that have gone.
    unfinished: bool = False  # The workspace is somewhere between the two ends of the last undo.
    left: LeftOver | None = None
    latest: str = ""  # The manifest of the latest scan, with which the next is compared.
    scanned: int = 0  # When that scan began, in ns.
    guarded: bool = False  # No tool was running during that scan.
    unswept: int = 0  # Bytes stored since unused blobs were last removed.

    @property
    def all_undos(self) -> list[UndoRecord]:
        return [*self.undos, self.left.undo] if self.left else self.undos
