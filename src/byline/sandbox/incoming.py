"""A file that the user uploads. It has no name until it is whole, so no tool sees a part of it."""

import errno
import os
import re
import secrets
import shutil
import stat
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO, Literal

from byline.core.errors import Conflict, UsageError
from byline.core.text import visible
from byline.sandbox.boundary import Boundary, Denied
from byline.sandbox.files import open_folder

IfTaken = Literal["refuse", "replace", "rename"]

_LONGEST_NAME = 255
# Controls, marks that turn text round, and what another system takes for a folder's end.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\\]")


def destination(boundary: Boundary, folder: Path, name: str) -> Path:
    """Where `name` goes. It may have folders before it, as when a folder is dropped."""
    parts = _UNSAFE.sub("_", name).split("/")
    if any(part in ("", ".", "..") or part.startswith(".byline-") for part in parts):
        raise UsageError(f"“{visible(name)}” cannot be a file's name.")
    if any(len(part.encode()) > _LONGEST_NAME for part in parts):
        raise UsageError(f"That name is too long. It may have {_LONGEST_NAME} bytes.")
    path = folder.joinpath(*parts)
    if Path(os.path.realpath(path)) != path:
        raise UsageError("A link has that name, and uploads do not follow links.")
    try:
        return boundary.locate(str(path), writing=True)
    except Denied:
        raise UsageError("Nothing can be uploaded there: it belongs to git or to Byline.") from None


def check_free(path: Path, if_taken: IfTaken) -> None:
    if if_taken == "refuse" and os.path.lexists(path):
        raise Conflict(f"{path.name} is there already.")
    if if_taken == "replace" and os.path.lexists(path) and not stat.S_ISREG(path.lstat().st_mode):
        raise Conflict(f"{path.name} is not a file, so it cannot be replaced.")


def unnamed_file(workspace: Path) -> BinaryIO:
    """On the workspace's own disk. It goes when it is closed, or when Byline is killed."""
    with suppress(AttributeError, OSError):  # Only Linux can give such a file a name afterwards.
        return open(os.open(workspace, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return tempfile.TemporaryFile(dir=workspace)


def place(file: BinaryIO, workspace: Path, path: Path, if_taken: IfTaken) -> list[Path]:
    """Names the file in one step. Returns its path, and then the folders that were made for it."""
    made = [it for it in path.parents if not os.path.lexists(it)]
    scratch = f".byline-{secrets.token_hex(6)}"
    with open_folder(workspace, os.fsencode(path.parent.relative_to(workspace)), create=True) as at:
        try:
            _name(file, scratch, at)
            if if_taken == "replace":
                check_free(path, if_taken)
                with suppress(FileNotFoundError):
                    old = os.lstat(path.name, dir_fd=at)
                    os.chmod(scratch, old.st_mode & 0o777, dir_fd=at, follow_symlinks=False)
                os.replace(scratch, path.name, src_dir_fd=at, dst_dir_fd=at)
                return [path, *made]
            names = (f"{path.stem} ({number}){path.suffix}" for number in count(2))
            name = path.name
            while not _take_name(scratch, name, at):
                if if_taken == "refuse":
                    raise Conflict(f"{name} is there already.")
                name = next(names)
            return [path.with_name(name), *made]
        finally:
            with suppress(FileNotFoundError):
                os.unlink(scratch, dir_fd=at)


def _name(file: BinaryIO, name: str, folder: int) -> None:
    file.flush()
    try:
        os.fsync(file.fileno())
        os.link(f"/proc/self/fd/{file.fileno()}", name, dst_dir_fd=folder)
    except OSError:
        file.seek(0)
        with open(_create(name, folder), "wb") as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())


def _take_name(scratch: str, name: str, folder: int) -> bool:
    """False if something has that name."""
    try:
        try:
            os.link(scratch, name, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP):  # FAT has no hard links.
                raise
            os.close(_create(name, folder))
            os.replace(scratch, name, src_dir_fd=folder, dst_dir_fd=folder)
    except FileExistsError:
        return False
    return True


def _create(name: str, folder: int) -> int:
    return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
