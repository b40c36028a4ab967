"""The format of a backup: a gzipped tar file, with `byline-backup.json` and a folder `home`."""

import gzip
import io
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec
from msgspec import Struct

from byline import __version__
from byline.core.conversation import timestamp
from byline.core.errors import UsageError
from byline.core.system.files import decode_text

FORMAT = 1

_MANIFEST, _HOME = "byline-backup.json", "home"
_LARGEST_MANIFEST = 2**16
_GZIP = b"\x1f\x8b"
_CHUNK = 2**20


class Manifest(Struct, frozen=True):
    """What a backup says of itself."""

    format: int
    created: str = ""
    byline: str = ""


class BadBackup(UsageError):
    """The file is not a whole backup that this Byline can read."""


class ArchiveWriter:
    """Adds entries to a backup. Each is named by its path below the home."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar

    def add_folder(self, name: PurePosixPath) -> None:
        self._tar.addfile(_entry(_HOME / name, tarfile.DIRTYPE, 0o700))

    def add_link(self, name: PurePosixPath, target: str) -> None:
        entry = _entry(_HOME / name, tarfile.SYMTYPE, 0o700)
        entry.linkname = target
        self._tar.addfile(entry)

    def add_file(self, name: PurePosixPath, path: Path) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            entry = _entry(_HOME / name, tarfile.REGTYPE, _private_mode(status.st_mode))
            entry.size, entry.mtime = status.st_size, int(status.st_mtime)
            try:
                self._tar.addfile(entry, file)
            except OSError as error:
                if error.errno is None:  # tarfile's own, for a file that shrank as it was read.
                    error.filename = str(path)
                raise


@contextmanager
def writing_archive(file: IO[bytes]) -> Iterator[ArchiveWriter]:
    manifest = msgspec.json.encode(Manifest(FORMAT, timestamp(), __version__))
    with (
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        entry = _entry(PurePosixPath(_MANIFEST), tarfile.REGTYPE, 0o600)
        entry.size = len(manifest)
        tar.addfile(entry, io.BytesIO(manifest))
        yield ArchiveWriter(tar)


def unpack(path: Path, folder: Path) -> Manifest:
    """Into an empty folder. It writes nowhere else, and only what its owner alone can read."""
    with path.open("rb") as file:
        if file.read(len(_GZIP)) != _GZIP:
            raise _not_a_backup(path)
        file.seek(0)
        try:
            with gzip.GzipFile(fileobj=file) as packed:
                manifest = _unpack_entries(path, packed, folder.resolve())
                while packed.read(_CHUNK):  # The checksum is at the very end.
                    pass
        except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError) as error:
            raise BadBackup(f"{path} is damaged or cut short ({error}).") from None
    return manifest


def _unpack_entries(path: Path, packed: gzip.GzipFile, folder: Path) -> Manifest:
    manifest = None
    with tarfile.open(fileobj=packed, mode="r|") as tar:
        for entry in tar:
            parts = PurePosixPath(entry.name).parts
            content = tar.extractfile(entry) if entry.isfile() else None
            if parts == (_MANIFEST,) and content:
                manifest = _read_manifest(path, content)
            elif parts[:1] == (_HOME,) and len(parts) > 1:
                problem = _unpack_entry(entry, content, folder, parts[1:])
                if problem:
                    raise BadBackup(f"{path} cannot be restored: {entry.name!a} {problem}.")
    if manifest is None:
        raise _not_a_backup(path)
    return manifest


def _read_manifest(path: Path, content: IO[bytes]) -> Manifest:
    try:
        manifest = msgspec.json.decode(decode_text(content.read(_LARGEST_MANIFEST)), type=Manifest)
    except (ValueError, RecursionError) as error:
        raise BadBackup(f"{path} has a damaged {_MANIFEST} ({error}).") from None
    if manifest.format > FORMAT:
        raise BadBackup(f"{path} was made by a newer Byline. Upgrade Byline to restore it.")
    return manifest


def _unpack_entry(
    entry: tarfile.TarInfo, content: IO[bytes] | None, folder: Path, parts: tuple[str, ...]
) -> str | None:
    """Returns what is wrong with the entry, if anything."""
    if ".." in parts or "\0" in entry.name + entry.linkname:
        return "is not a path in the home"
    parent = folder
    for part in parts[:-1]:
        parent = parent / part
        if not os.path.lexists(parent):
            parent.mkdir(mode=0o700)
        if not _is_real_folder(parent):
            return "is below a link or a file"
    target = parent / parts[-1]
    if entry.isdir() and _is_real_folder(target):
        return None
    if os.path.lexists(target):
        return "is there twice"
    if entry.isdir():
        target.mkdir(mode=0o700)
    elif content:
        _write(target, content, _private_mode(entry.mode))
    elif entry.issym() and len(parts) > 1:
        target.symlink_to(entry.linkname)
    else:
        return "is not a plain file or folder"
    return None


def _write(target: Path, content: IO[bytes], mode: int) -> None:
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        shutil.copyfileobj(content, file, _CHUNK)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _private_mode(mode: int) -> int:
    return 0o700 if mode & stat.S_IXUSR else 0o600


def _entry(name: PurePosixPath, kind: bytes, mode: int) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(str(name))
    entry.type, entry.mode = kind, mode
    return entry


def _not_a_backup(path: Path) -> BadBackup:
    return BadBackup(f"{path} is not a file that `byline backup` or `byline store backup` made.")
