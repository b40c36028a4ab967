"""Keeping private and ordinary sessions from working in one folder at the same time.

What a private command writes is known only when it ends, and an ordinary command that was running
meanwhile could have read it. So each locks its folder, and waits for locks of the other sort. A
lock is a `.claim` file under flock, so it holds across processes and is freed if its holder dies.
"""

import asyncio
import fcntl
import json
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from byline.core.system.files import locked, write_private
from byline.core.system.tasks import uninterrupted
from byline.sandbox.boundary import is_within
from byline.sandbox.privacy.tree import Survey

Settle = Callable[[Path, Survey], None]  # Marks what has changed in a folder since a survey.

_POLL_SECONDS = 0.1


class FolderLock:
    """A lock on a folder, shared among private sessions or among ordinary ones, never both."""

    def __init__(self, claims: Path, folder: Path, private: bool, settle: Settle) -> None:
        self._path = claims / f"{secrets.token_hex(8)}.claim"
        self._folder, self._private, self._settle = folder, private, settle
        self._file: BinaryIO | None = None

    async def take(self, waiting: Callable[[], None]) -> None:
        try:
            if not await self._try_without_blocking():
                waiting()
                while not await self._try_without_blocking():
                    await asyncio.sleep(_POLL_SECONDS)
        except asyncio.CancelledError:
            await self.release()  # It may have been taken as the cancellation came.
            raise

    def remember(self, before: Survey) -> None:
        """Saves the folder's state, so that changes can be marked even after a crash."""
        write_private(self._path.with_suffix(".before"), json.dumps(before).encode())

    @property
    def is_wanted(self) -> bool:
        """Whether another session is waiting for this lock."""
        return self._path.with_suffix(".wanted").exists()

    async def release(self) -> None:
        if self._file is None:
            return
        with self._file:  # If marking fails, the file stays for the next `sweep`.
            if self._private:  # Marking what was written uses the store.
                await uninterrupted(asyncio.to_thread(self._clear, self._path, self._folder))
            else:
                self._clear(self._path, self._folder)

    def sweep(self) -> None:
        """Marks the changes of holders that died and clears their locks, without taking one."""
        if (claims := self._path.parent).exists():
            with locked(claims / "lock"):
                for path in claims.glob("*.claim"):
                    self._conflicts(path)

    async def _try_without_blocking(self) -> bool:
        """It may mark the changes of a private holder that died, which uses the store."""
        if not any(self._path.parent.glob("*.before")):
            return self._try_take()
        return await uninterrupted(asyncio.to_thread(self._try_take))

    def _try_take(self) -> bool:
        claims = self._path.parent
        claims.mkdir(mode=0o700, exist_ok=True)
        with locked(claims / "lock"):
            conflicting = [path for path in claims.glob("*.claim") if self._conflicts(path)]
            for path in conflicting:
                path.with_suffix(".wanted").touch()
            if not conflicting:
                self._file = self._path.open("wb", buffering=0)
                fcntl.flock(self._file, fcntl.LOCK_EX)
                self._file.write(b"%d%s" % (self._private, os.fsencode(self._folder)))
                if self._private:
                    os.fsync(self._file.fileno())
        return not conflicting

    def _conflicts(self, path: Path) -> bool:
        with suppress(FileNotFoundError), path.open("rb") as file:
            private, folder = file.read(1) == b"1", Path(os.fsdecode(file.read()))
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                overlap = is_within(folder, self._folder) or is_within(self._folder, folder)
                return overlap and private != self._private
            self._clear(path, folder)
        return False

    def _clear(self, path: Path, folder: Path) -> None:
        if (before := path.with_suffix(".before")).exists():
            self._settle(folder, json.loads(before.read_bytes()))
        for suffix in (".before", ".wanted", ".claim"):
            path.with_suffix(suffix).unlink(missing_ok=True)
