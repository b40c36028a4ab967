"""The lock that every process holds while it has a home's store open."""

import fcntl
import os
from pathlib import Path
from typing import Self


class InUse:
    """A shared lock on `byline.open`, which holds the inode of the file that its holders have.

    Enter it while holding `byline.lock`, so that `is_alone` stays true until that is released.
    """

    def __init__(self, store: Path) -> None:
        self.is_alone = False
        self._path = store.with_suffix(".open")

    def __enter__(self) -> Self:
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.is_alone = True
        except BlockingIOError:
            self.is_alone = False
        fcntl.flock(self._descriptor, fcntl.LOCK_SH)
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def recorded(self) -> int | None:
        written = os.pread(self._descriptor, 32, 0)
        return int(written) if written.isdigit() else None

    def record(self, inode: int | None) -> None:
        if self.recorded() == inode:
            return
        os.ftruncate(self._descriptor, 0)
        if inode is not None:
            os.pwrite(self._descriptor, b"%d" % inode, 0)
