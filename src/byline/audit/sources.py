"""The files under a path, those in archives included. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from byline.audit.notes import Notes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_UNPACKED = 8 * 2**30  # From one archive, at all levels together: a .tar.gz has two.
MOST_IN_MEMORY = 256 * 2**20
HEAD = 2**16
_MOST_MEMBERS = 200_000
_DEEPEST = 6
# A frame, or one of the sixteen kinds that hold no data, with which pzstd begins.
_ZSTD = (b"\x28\xb5\x2f\xfd", *(bytes([first]) + b"\x2a\x4d\x18" for first in range(0x50, 0x60)))
# The window that `zstd --long` can ask for. Memory is taken only as it fills.
open_zstd = partial(zstd.ZstdFile, options={zstd.DecompressionParameter.window_log_max: 31})
_COMPRESSED: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x5d\0\0": lzma.open,  # What came before xz.
    **dict.fromkeys(_ZSTD, open_zstd),
}
_UNSUPPORTED = {
    b"\x04\x22\x4d\x18": "LZ4",
    b"7z\xbc\xaf\x27\x1c": "7-Zip",
    b"Rar!\x1a\x07": "RAR",
    b"LZIP\x01": "lzip",
    b"\x89LZO\0": "lzop",
    b"\x1f\x9d": "compress",
    b"\xff\x06\0\0sNaPpY": "Snappy",
}
_MAGICS = (*_COMPRESSED, *_UNSUPPORTED)
DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, tarfile.TarError,
    zipfile.BadZipFile, zstd.ZstdError,
)  # fmt: skip


class Unreadable(Exception):
    """A file cannot be read. The text completes "Skipped FILE: ..."."""


class _TooLarge(Exception):
    pass


@dataclass
class Source:
    """An open file, on disk or inside an archive."""

    name: str
    stream: io.BufferedReader
    path: Path | None  # Unless it is in an archive.

    @property
    def head(self) -> bytes:
        return self.stream.peek(HEAD)[:HEAD]

    def whole(self) -> bytes:
        if len(data := self.stream.read(MOST_IN_MEMORY + 1)) > MOST_IN_MEMORY:
            raise Unreadable(f"it must be read whole, and is over {MOST_IN_MEMORY >> 20} MB")
        return data


class _Metered(io.RawIOBase):
    """Gives what a damaged stream still holds, and then ends, so that no reader need care."""

    def __init__(
        self, inner: IO[bytes], count: Callable[[int], None], damaged: Callable[[str], None]
    ) -> None:
        self._read = getattr(inner, "read1", inner.read)
        self._count, self._damaged = count, damaged
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = 0
        while size < HEAD and size < len(buffer) and not self._ended:
            try:
                data = self._read(len(buffer) - size)
            except DAMAGE as error:
                self._damaged(f"the rest of it, since {cause_of(error)}")
                data = b""
            self._ended = not data
            buffer[size : size + len(data)] = data
            size += len(data)
        self._count(size)
        return size


class Opener:
    """Opens a file or an archive, and calls `use` for each file in it."""

    def __init__(
        self, use: Callable[[Source], None], notes: Notes, progress: Callable[[int], None]
    ) -> None:
        self._use, self._notes, self._progress = use, notes, progress
        self._unpacked = self._members = 0

    def open(self, path: Path) -> None:
        self._unpacked = self._members = 0
        try:
            file = path.open("rb", buffering=0)
        except OSError as error:
            return self._notes.skip(str(path), cause_of(error))
        with file:
            try:
                stream = self._metered(str(path), file, self._progress)
                self._open(Source(str(path), stream, path if file.seekable() else None), 0)
            except _TooLarge:
                limit = f"{MOST_UNPACKED >> 30} GB or {_MOST_MEMBERS:,} files"
                self._notes.skip(str(path), f"the rest of it, since it unpacks to over {limit}")
        return None

    def _open(self, source: Source, depth: int) -> None:
        head = source.head
        packed = head.startswith(_MAGICS) and next(filter(head.startswith, _MAGICS))
        is_zip, is_tar = head.startswith(b"PK\x03\x04"), head[257:262] == b"ustar"
        try:
            if not (packed or is_zip or is_tar):
                self._use(source)
            elif depth >= _DEEPEST:
                raise Unreadable(f"it is packed more than {_DEEPEST} times over")
            elif packed and packed in _UNSUPPORTED:
                raise Unreadable(f"it is packed with {_UNSUPPORTED[packed]}; unpack it first")
            elif packed:
                self._open_member(source.name, _COMPRESSED[packed](source.stream), depth)
            else:
                for name, member in self._in_zip(source) if is_zip else self._in_tar(source):
                    self._open_member(f"{source.name}/{name}", member, depth)
        except Unreadable as error:
            self._notes.skip(source.name, str(error))

    def _open_member(self, name: str, member: IO[bytes], depth: int) -> None:
        self._members += 1
        with member:
            self._open(Source(name, self._metered(name, member, self._count), None), depth + 1)

    def _in_zip(self, source: Source) -> Iterator[tuple[str, IO[bytes]]]:
        try:
            archive = zipfile.ZipFile(source.path or io.BytesIO(source.whole()))
        except DAMAGE as error:
            raise Unreadable(cause_of(error)) from None
        with archive:
            for entry in (entry for entry in archive.infolist() if not entry.is_dir()):
                try:
                    member = archive.open(entry)
                except DAMAGE as error:
                    cause = "it has a password" if entry.flag_bits & 1 else cause_of(error)
                    self._notes.skip(f"{source.name}/{entry.filename}", cause)
                else:
                    yield entry.filename, member
                    self._progress(entry.compress_size if source.path else 0)

    def _in_tar(self, source: Source) -> Iterator[tuple[str, IO[bytes]]]:
        try:
            with tarfile.open(fileobj=source.stream, mode="r|", bufsize=HEAD) as archive:
                for entry in archive:
                    if not entry.isfile():
                        self._members += 1
                    self._count(0)
                    if entry.isfile() and (member := archive.extractfile(entry)):
                        yield entry.name.removeprefix("./"), member
        except DAMAGE as error:
            raise Unreadable(f"the rest of it, since {cause_of(error)}") from None

    def _metered(
        self, name: str, inner: IO[bytes], count: Callable[[int], None]
    ) -> io.BufferedReader:
        raw = _Metered(inner, count, lambda what: self._notes.skip(name, what))
        return io.BufferedReader(raw, 4 * HEAD)

    def _count(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MOST_UNPACKED or self._members > _MOST_MEMBERS:
            raise _TooLarge


def cause_of(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"it cannot be read ({error.strerror})"
    if isinstance(error, NotImplementedError):
        return "its kind of compression is not supported; unpack it first"
    return "it is cut short" if isinstance(error, EOFError) else "it is damaged"
