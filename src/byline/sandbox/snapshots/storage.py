"""The storage format. Each workspace has a folder, named by the hash of its path.

    index.json   its snapshots and undos; replacing this file is what commits a change
    blobs/HASH   files' contents, and pages and changes in MessagePack, named by SHA-256
    calls/NAME   one for each tool call whose changes have yet to be recorded
    lock         held by whoever writes here or restores the workspace

Blobs are not synced to disk, so a power cut can damage them. Every read checks the hash.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import msgspec

from byline.core.errors import BylineError
from byline.core.system.files import locked, write_private
from byline.sandbox.snapshots.changes import Changes
from byline.sandbox.snapshots.index import VERSION, SnapshotIndex, Versioned
from byline.sandbox.snapshots.pages import TreePage, join_pages, store_pages
from byline.sandbox.snapshots.tree import Tree

CHUNK = 4 * 2**20  # A git pack can be too large to hold in memory.


class DamagedBlob(BylineError):
    """A blob is missing, or is not what its name says."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(chunks: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


class SnapshotStorage:
    """One workspace's index and blobs on disk."""

    def __init__(self, folder: Path) -> None:
        self.calls = folder / "calls"
        self._folder = folder
        self._blobs = folder / "blobs"
        self._scratch = self._blobs / "scratch"
        self._uncommitted: dict[str, int] = {}  # The size of each new blob.

    @contextmanager
    def lock(self) -> Iterator[SnapshotIndex]:
        """If the work fails, as on a full disk, the blobs that it did not commit are removed."""
        self._folder.parent.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in (self._folder.parent, self._folder, self._blobs, self.calls):
            folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self._folder / "lock"):
            try:
                yield self.index()
            except Exception:
                for name in (self._scratch.name, *self._uncommitted):
                    (self._blobs / name).unlink(missing_ok=True)
                raise
            finally:
                self._uncommitted.clear()

    def index(self) -> SnapshotIndex:
        try:
            data = (self._folder / "index.json").read_bytes()
            if (version := msgspec.json.decode(data, type=Versioned).version) > VERSION:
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
        index.unswept += sum(self._uncommitted.values())
        write_private(self._folder / "index.json", msgspec.json.encode(index))
        self._uncommitted.clear()

    def store(self, data: bytes) -> str:
        """Stores a blob, or repairs the stored one."""
        name = digest(data)
        with suppress(FileNotFoundError):
            if (self._blobs / name).read_bytes() == data:
                return name
        return self._write([data])

    def store_file(self, chunks: Iterator[bytes]) -> str:
        first = next(chunks, b"")
        if (second := next(chunks, None)) is None:
            return self.store(first)
        return self._write(chain([first, second], chunks))

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            if digest(data := (self._blobs / name).read_bytes()) == name:
                return data
        raise DamagedBlob(f"The snapshot is damaged: {self._blobs / name} is missing or altered.")

    def chunks(self, name: str) -> Iterator[bytes]:
        """Unchecked, so ask `is_sound` first."""
        with (self._blobs / name).open("rb") as file:
            while chunk := file.read(CHUNK):
                yield chunk

    def is_sound(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return digest_of(self.chunks(name)) == name
        return False

    def store_tree(self, tree: Tree) -> str:
        return store_pages(tree, lambda page: self.store(msgspec.msgpack.encode(page)))

    def tree(self, manifest: str) -> Tree:
        return join_pages(manifest, self._page)

    def store_changes(self, changes: Changes) -> str:
        return "" if changes == Changes() else self.store(msgspec.msgpack.encode(changes))

    def changes(self, name: str) -> Changes:
        return msgspec.msgpack.decode(self.read(name), type=Changes) if name else Changes()

    def names(self) -> set[str]:
        return set(os.listdir(self._blobs))

    def remove_unused(self, index: SnapshotIndex) -> None:
        """Removes the blobs that a committed index does not need, a killed process's included."""
        for name in self.names() - self._used(index):
            (self._blobs / name).unlink()

    def _used(self, index: SnapshotIndex) -> set[str]:
        pages = [index.latest, *(record.manifest for record in index.records)]
        lists = {record.changes for record in index.records}
        for undo in index.all_undos:
            pages += [undo.saved, undo.turns[-1].manifest]
            lists.add(undo.changes)
        files: set[str] = set()
        for name in lists:
            with suppress(DamagedBlob):  # Nothing can be restored from it anyway.
                changes = self.changes(name)
                pages += [lost.manifest for lost in changes.lost]
                for change in changes.files:
                    files.update(entry.blob for entry in (change.before, change.after) if entry)
        visited = {""}
        while pages:
            if (name := pages.pop()) not in visited:
                visited.add(name)
                with suppress(DamagedBlob):
                    page = self._page(name)
                    pages += page.parts
                    files.update(it.blob for it in (*page.entries.values(), *page.git.values()))
        return files | lists | visited

    def _page(self, name: str) -> TreePage:
        return msgspec.msgpack.decode(self.read(name), type=TreePage)

    def _write(self, chunks: Iterable[bytes]) -> str:
        hasher, size = hashlib.sha256(), 0
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        with open(os.open(self._scratch, flags, 0o600), "wb") as file:
            for chunk in chunks:
                hasher.update(chunk)
                size += file.write(chunk)
        name = hasher.hexdigest()
        if not (self._blobs / name).exists():
            self._uncommitted[name] = size
        self._scratch.replace(self._blobs / name)
        return name


class DryRunStorage(SnapshotStorage):
    """Storage that writes nothing to disk. It keeps pages and changes in memory, but no files."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._kept: dict[str, bytes] = {}

    def commit(self, index: SnapshotIndex) -> None:
        pass

    def store(self, data: bytes) -> str:
        self._kept[name := digest(data)] = data
        return name

    def store_file(self, chunks: Iterator[bytes]) -> str:
        return digest_of(chunks)

    def read(self, name: str) -> bytes:
        return self._kept[name] if name in self._kept else super().read(name)
