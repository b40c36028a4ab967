"""The storage format. Each workspace has a folder, named by the hash of its path.

    index.json   its snapshots and undos; replacing this file is what commits a change
    blobs/HASH   files' contents and manifests (trees, in MessagePack), named by SHA-256
    lock         held by whoever writes here or restores the workspace

Blobs are not synced to disk, so a power cut can damage them. Every read checks the hash.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from byline.core.errors import BylineError
from byline.core.system.files import locked, write_private
from byline.sandbox.snapshots.tree import Tree

VERSION = 1


class DamagedBlob(BylineError):
    """A blob is missing, or is not what its name says."""


class SnapshotRecord(Struct):
    """The index's entry for the snapshot taken before one turn."""

    session: str
    turn: int
    started: int  # When the scan began, in ns. It also tells records apart.
    manifest: str
    undone: bool = False
    idle: bool = False  # The turn is known to have changed nothing.


class UndoRecord(Struct):
    """The index's entry for one undo, from which it can be redone."""

    turns: list[SnapshotRecord]  # Latest first. It went back to the last one's manifest.
    idle: list[SnapshotRecord]  # The turns on the way that had changed nothing.
    saved: str  # The manifest of what it replaced.

    def covers(self, record: SnapshotRecord) -> bool:
        return any(record.started == own.started for own in (*self.turns, *self.idle))


class _Versioned(Struct):
    version: int


class SnapshotIndex(_Versioned):
    """The contents of index.json: one workspace's snapshots and undos."""

    records: list[SnapshotRecord] = field(default_factory=list)
    undos: list[UndoRecord] = field(default_factory=list)
    taken: int = 0  # Snapshots so far, with those that have gone.
    unfinished: bool = False  # The workspace is somewhere between the two ends of the last undo.


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class SnapshotStorage:
    """One workspace's index and blobs on disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blobs = folder / "blobs"

    @contextmanager
    def lock(self) -> Iterator[SnapshotIndex]:
        self._folder.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in (self._folder.parent, self._folder, self._blobs):
            folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self._folder / "lock"):
            yield self.index()

    def index(self) -> SnapshotIndex:
        try:
            data = (self._folder / "index.json").read_bytes()
            if (version := msgspec.json.decode(data, type=_Versioned).version) > VERSION:
                raise BylineError(
                    f"The snapshots in {self._folder} are in format {version}, and this Byline "
                    f"reads format {VERSION}. Upgrade Byline."
                )
            return msgspec.json.decode(data, type=SnapshotIndex)
        except FileNotFoundError:
            return SnapshotIndex(VERSION)
        except msgspec.DecodeError:
            raise BylineError(
                f"The list of snapshots is damaged. Delete {self._folder} to start afresh."
            ) from None

    def commit(self, index: SnapshotIndex) -> None:
        write_private(self._folder / "index.json", msgspec.json.encode(index))

    def store(self, data: bytes) -> str:
        """Stores a blob, or repairs the stored one."""
        name = digest(data)
        with suppress(FileNotFoundError):
            if (self._blobs / name).read_bytes() == data:
                return name
        scratch = self._blobs / "scratch"
        with open(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(data)
        scratch.replace(self._blobs / name)
        return name

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            if digest(data := (self._blobs / name).read_bytes()) == name:
                return data
        raise DamagedBlob(f"The snapshot is damaged: {self._blobs / name} is missing or altered.")

    def store_tree(self, tree: Tree) -> str:
        return self.store(msgspec.msgpack.encode(tree))

    def tree(self, manifest: str) -> Tree:
        return msgspec.msgpack.decode(self.read(manifest), type=Tree)

    def names(self) -> set[str]:
        return set(os.listdir(self._blobs))

    def remove_unused(self, index: SnapshotIndex) -> None:
        """Removes the blobs that a committed index does not need, a killed process's included."""
        manifests = {record.manifest for record in index.records}
        manifests.update(m for undo in index.undos for m in (undo.saved, undo.turns[-1].manifest))
        unused = self.names() - manifests
        for manifest in manifests:
            if not unused:
                break
            with suppress(DamagedBlob):  # Nothing can be restored from it anyway.
                unused.difference_update([e.blob for e in self.tree(manifest).entries.values()])
        for name in unused:
            (self._blobs / name).unlink()
