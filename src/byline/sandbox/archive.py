"""A folder of the workspace as a zip file, made piece by piece as it is sent."""

import os
import stat
import time
import zipfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, cast

from byline.core.text import visible
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.files import open_file, open_folder

NOTE = "LEFT OUT.txt"

_PIECE = 2**18
_EARLIEST, _LATEST = 315_619_200, 4_354_646_400  # The format has the years 1980 to 2107.


class _Pending:
    """What has been written and not yet sent. It cannot seek, so zipfile does not go back."""

    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: bytes) -> int:
        self.data += data
        return len(data)

    def flush(self) -> None:
        pass

    def take(self) -> bytes:
        taken, self.data = bytes(self.data), bytearray()
        return taken


def zipped(boundary: Boundary, folder: Path) -> Generator[bytes, None, None]:
    """No link is followed. What is left out is listed in a note beside the folder."""
    pending = _Pending()
    with zipfile.ZipFile(cast(IO[bytes], pending), "w") as archive:
        for _ in _Packer(archive, boundary, folder).steps():
            if len(pending.data) >= _PIECE:
                yield pending.take()
    yield pending.take()


class _Packer:
    """Adds a folder to an archive, and pauses after each piece."""

    def __init__(self, archive: zipfile.ZipFile, boundary: Boundary, top: Path) -> None:
        self._archive, self._boundary, self._top = archive, boundary, top
        self._is_private = PathSet(boundary.private)
        self._waiting = [top]
        self._left_out: list[str] = []

    def steps(self) -> Iterator[None]:
        while self._waiting:
            path = self._waiting.pop()
            if self._is_private(path):
                self._leave_out(path, "it is private, and this conversation is not")
            elif self._boundary.hides(path):
                self._leave_out(path, "it is Byline's own, and may hold keys")
            else:
                yield from self._add(path)
            yield
        if self._left_out:
            lines = ["These are in the folder, but not in this zip file.", "", *self._left_out, ""]
            name = NOTE if self._top.name != NOTE else f"_{NOTE}"
            self._archive.writestr(name, "\n".join(lines))

    def _add(self, path: Path) -> Iterator[None]:
        workspace = self._boundary.workspace
        try:
            status = path.lstat()
            info = self._info(path, status)
            if stat.S_ISDIR(status.st_mode):
                with open_folder(workspace, os.fsencode(path.relative_to(workspace))) as folder:
                    names = sorted(os.listdir(folder), reverse=True)
                self._waiting += [path / name for name in names]
                self._archive.writestr(info, b"")
                return
            if stat.S_ISLNK(status.st_mode):
                self._add_link(path, info)
                return
            file = open_file(workspace, path)
        except OSError as error:
            self._leave_out(path, f"it could not be read ({error.strerror})")
            return
        info.compress_type = zipfile.ZIP_DEFLATED
        info.file_size = left = os.fstat(file.fileno()).st_size  # A log may keep growing.
        with file, self._archive.open(info, "w") as entry:
            while left and (piece := file.read(min(left, _PIECE))):
                left -= entry.write(piece)
                yield

    def _add_link(self, path: Path, info: zipfile.ZipInfo) -> None:
        target = Path(os.path.realpath(path))
        if target.is_relative_to(self._top):
            self._archive.writestr(info, os.fsencode(os.path.relpath(target, path.parent)))
        else:
            self._leave_out(path, "it is a link that leads out of the folder")

    def _info(self, path: Path, status: os.stat_result) -> zipfile.ZipInfo:
        changed = time.localtime(min(max(status.st_mtime, _EARLIEST), _LATEST))[:6]
        info = zipfile.ZipInfo(self._name(path) + "/" * stat.S_ISDIR(status.st_mode), changed)
        info.external_attr = (stat.S_IFMT(status.st_mode) | status.st_mode & 0o777) << 16
        return info

    def _name(self, path: Path) -> str:
        name = os.fsencode(path.relative_to(self._top.parent)).decode(errors="backslashreplace")
        return name.replace("\\", "_")  # Windows would take it for a folder, and `..\` leads out.

    def _leave_out(self, path: Path, reason: str) -> None:
        self._left_out.append(f"{visible(self._name(path))}: {reason}.")
