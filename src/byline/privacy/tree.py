"""Looking over a folder: what has changed in it, and where a renamed file has gone."""

import ctypes
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

Survey = dict[str, str]  # By path, something that any change to the file alters.
Skip = Callable[[str], bool]

_AT_FDCWD, _NO_FOLLOW, _BIRTH = -100, 0x100, 0x800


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


def survey(root: Path, skip: Skip) -> Survey:
    found = {}
    for entry in walk(root, skip):
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK | os.X_OK):
                found[entry.path] = str(status.st_ino)  # What it holds speaks for itself.
            elif not entry.is_symlink():  # Unlike a file's other times, ctime cannot be set back.
                found[entry.path] = f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
    return found


def changed(before: Survey, after: Survey) -> list[Path]:
    """A new folder stands for all that is in it."""
    paths = {Path(path) for path, state in after.items() if before.get(path) != state}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def identity(path: Path | str) -> tuple[str | None, str | None]:
    """A file's inode and its time of birth, neither of which a rename changes."""
    try:
        inode = os.lstat(path).st_ino
    except OSError:
        return None, None
    facts = ctypes.create_string_buffer(256)
    with suppress(AttributeError):  # Python has no statx, and nor do some C libraries.
        ctypes.CDLL(None).statx(_AT_FDCWD, os.fsencode(path), _NO_FOLLOW, _BIRTH, facts)
    is_known = struct.unpack_from("I", facts)[0] & _BIRTH
    return str(inode), "{}.{}".format(*struct.unpack_from("qI", facts, 80)) if is_known else None
