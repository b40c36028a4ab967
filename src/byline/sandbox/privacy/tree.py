"""Looking over a folder: what has changed in it, and where a renamed file has gone."""

import ctypes
import os
import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

Survey = dict[str, str]  # By path, something that any change to the file alters.
Skip = Callable[[str], bool]

_AT_FDCWD, _NO_FOLLOW, _BIRTH = -100, 0x100, 0x800
_LIBC = ctypes.CDLL(None)
_MOST_COMPARED, _MOST_COMPARED_BYTES, _FEWEST_COMPARED_BYTES = 2000, 50 * 2**20, 8


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        return list(found)
    return []


def walk(root: Path, skip: Skip) -> Iterator[os.DirEntry[str]]:
    folders = [str(root)]
    while folders:
        for entry in entries(folders.pop()):
            if not skip(entry.path):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)


def contents(paths: Iterable[Path]) -> Iterator[bytes]:
    """The contents of files at or under `paths`, for finding copies. Skips tiny ones; bounded."""
    inside = ([str(path), *(entry.path for entry in walk(path, lambda _: False))] for path in paths)
    bytes_left = _MOST_COMPARED_BYTES
    for name in islice(chain.from_iterable(inside), _MOST_COMPARED):
        with suppress(OSError):
            status = os.lstat(name)
            if (
                stat.S_ISREG(status.st_mode)
                and _FEWEST_COMPARED_BYTES <= status.st_size <= bytes_left
            ):
                bytes_left -= status.st_size
                yield Path(name).read_bytes()


def survey(root: Path, skip: Skip) -> Survey:
    found = {}
    for entry in walk(root, skip):
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK | os.X_OK):
                found[entry.path] = str(status.st_ino)  # Its files have their own entries.
            elif not entry.is_symlink():  # Unlike a file's other times, ctime cannot be set back.
                found[entry.path] = f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
    return found


def changed(before: Survey, after: Survey) -> list[Path]:
    """The paths that are new or changed. A new folder stands for all that is in it."""
    paths = {Path(path) for path, state in after.items() if before.get(path) != state}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def identity(path: Path | str) -> tuple[str | None, str | None]:
    """A file's inode and its time of birth, neither of which a rename changes."""
    try:
        inode = os.lstat(path).st_ino
    except OSError:
        return None, None
    statx = ctypes.create_string_buffer(256)
    with suppress(AttributeError):  # Python has no statx, and nor do some C libraries.
        _LIBC.statx(_AT_FDCWD, os.fsencode(path), _NO_FOLLOW, _BIRTH, statx)
    if not struct.unpack_from("I", statx)[0] & _BIRTH:
        return str(inode), None
    seconds, nanoseconds = struct.unpack_from("qI", statx, 80)
    return str(inode), f"{seconds}.{nanoseconds}"


def identity_key(path: Path | str) -> str:
    """`identity` as one word. Empty without a time of birth, since inodes are soon used again."""
    inode, born = identity(path)
    return f"{inode}:{born}" if born else ""
