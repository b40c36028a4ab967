"""Carrying out a plan in a workspace, without following any link.

Each step is atomic, so a new plan can start from wherever a killed one stopped.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from byline.sandbox.files import open_folder
from byline.sandbox.snapshots.scan import SCRATCH
from byline.sandbox.snapshots.tree import RestorePlan, Tree, TreeEntry, parent


def restore(
    workspace: Path,
    steps: RestorePlan,
    target: Tree,
    leftovers: list[bytes],
    read: Callable[[str], Iterable[bytes]],
) -> None:
    for path in [*leftovers, *reversed(steps.remove)]:
        with _writable_parent(workspace, path) as (folder, name), suppress(FileNotFoundError):
            is_folder = stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
            (os.rmdir if is_folder else os.unlink)(name, dir_fd=folder)
    for path in steps.write:
        entry = target.entries[path]
        data = read(entry.blob) if entry.blob else ()
        with _writable_parent(workspace, path) as (folder, name):
            if entry.kind == "folder":
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
                    _match_owner(folder, name)
            else:
                _replace(folder, name, entry, data)
    for path in reversed(steps.write):
        if target.entries[path].kind == "folder":
            with open_folder(workspace, path) as folder:
                os.fchmod(folder, target.entries[path].mode)


def _replace(folder: int, name: bytes, entry: TreeEntry, data: Iterable[bytes]) -> None:
    # Even for a change of mode: the old file may be a hard link to one outside the workspace.
    try:
        if entry.kind == "link":
            os.symlink(entry.link, SCRATCH, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(SCRATCH, flags, 0o600, dir_fd=folder), "wb") as file:
                file.writelines(data)
                os.fchmod(file.fileno(), entry.mode)
        _match_owner(folder, SCRATCH)
        os.replace(SCRATCH, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(SCRATCH, dir_fd=folder)


def _match_owner(folder: int, name: str | bytes) -> None:
    """Root, as in a container, must not leave files that the folder's owner cannot change."""
    if os.geteuid() == 0:
        status = os.fstat(folder)
        with suppress(OSError):
            os.chown(name, status.st_uid, status.st_gid, dir_fd=folder, follow_symlinks=False)


@contextmanager
def _writable_parent(workspace: Path, path: bytes) -> Iterator[tuple[int, bytes]]:
    """The folder of `path`, made writable meanwhile, and its name there."""
    try:
        with open_folder(workspace, parent(path)) as folder:
            mode = stat.S_IMODE(os.fstat(folder).st_mode)
            if read_only := not mode & stat.S_IWUSR:
                os.fchmod(folder, mode | stat.S_IWUSR)
            try:
                yield folder, os.path.basename(path)
            finally:
                if read_only:
                    os.fchmod(folder, mode)
    except OSError as error:
        error.filename = str(workspace / os.fsdecode(path))
        raise
