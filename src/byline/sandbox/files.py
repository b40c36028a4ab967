"""Opening a path that the boundary has approved, without following any link on the way.

The approved path has no links in it. If one appears after the check, the open fails.
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from byline.sandbox.boundary import Denied
from byline.sandbox.tracing import own_open

LARGEST_FILE = 64 * 2**20


@contextmanager
def open_folder(root: Path, relative: bytes, *, create: bool = False) -> Iterator[int]:
    """The descriptor of a folder under `root`. Fails if any part of `relative` is a link."""
    folder = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.fsdecode(relative).split("/"):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def open_file(workspace: Path, path: Path) -> BinaryIO:
    """An ordinary file of any size, to be read."""
    with _parent(workspace, path, create=False) as folder, own_open(path):
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_regular(os.fstat(descriptor))
        return open(descriptor, "rb")
    except BaseException:
        os.close(descriptor)
        raise


def read_file(workspace: Path, path: Path) -> bytes:
    with open_file(workspace, path) as file:
        if os.fstat(file.fileno()).st_size > LARGEST_FILE:
            raise Denied(
                f"The file is over {LARGEST_FILE >> 20} MB. Use bash to take a part of it."
            )
        return file.read()


def list_folder(workspace: Path, path: Path) -> list[str]:
    with _parent(workspace, path / "child", create=False) as folder, os.scandir(folder) as entries:
        names = (f"{it.name}/" if it.is_dir(follow_symlinks=False) else it.name for it in entries)
        return sorted(os.fsencode(name).decode(errors="replace") for name in names)


def write_file(workspace: Path, path: Path, data: bytes) -> None:
    """Replaces the file in one step, so that a full disk or a crash leaves the old one whole."""
    with _parent(workspace, path, create=True) as folder:
        old = None
        with suppress(FileNotFoundError):
            old = _require_regular(os.stat(path.name, dir_fd=folder, follow_symlinks=False))
        if old and not old.st_mode & 0o222:
            raise OSError(errno.EACCES, "The file is marked read-only")
        scratch = f".byline-{secrets.token_hex(6)}"
        try:
            descriptor = os.open(
                scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder
            )
            with open(descriptor, "wb") as file:
                if old:
                    with suppress(PermissionError):
                        os.fchown(descriptor, old.st_uid, old.st_gid)
                    os.fchmod(descriptor, old.st_mode & 0o777)
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(scratch, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(scratch, dir_fd=folder)


def _require_regular(status: os.stat_result) -> os.stat_result:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "Not an ordinary file")
    return status


def _parent(workspace: Path, path: Path, *, create: bool) -> AbstractContextManager[int]:
    if path == workspace:
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    return open_folder(workspace, os.fsencode(path.relative_to(workspace).parent), create=create)
