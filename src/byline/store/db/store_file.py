"""Noticing that the store's file has been deleted or replaced.

SQLite goes on writing to a file that has lost its name, and applies a log that it finds to whatever
file has that name now.
"""

import logging
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from byline.core.system.files import locked, replacing
from byline.store.db import stamps
from byline.store.db.backend import StoreReplaced
from byline.store.db.in_use import InUse

log = logging.getLogger(__name__)


class StoreFile:
    """The file that this process opened as its store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamp = stamps.UNSTAMPED  # As last read from the file.
        self.inode: int | None = None  # Set while it is open.
        self._version: tuple[int, int] | None = None
        self._was_overwritten = False
        self._reading = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[None]:
        with ExitStack() as stack:
            with locked(self.path.with_suffix(".lock")):
                in_use = stack.enter_context(InUse(self.path))
                if in_use.is_alone:
                    self.set_foreign_log_aside()
                    if not self.path.exists():
                        self.path.touch(mode=0o600)
                    in_use.record(self.path.stat().st_ino)
                elif not self._is_what_others_have(in_use):
                    raise self._replaced()
            self.inode = self.path.stat().st_ino
            self.stamp, self._version, self._was_overwritten = stamps.UNSTAMPED, None, False
            try:
                yield
            finally:
                self.inode = None

    def check(self) -> None:
        """Raises unless the path still leads to what was opened. As a rule it costs one stat."""
        if self.inode is None:
            return
        status = self._status()
        if status is None or status.st_ino != self.inode:
            raise self._replaced()
        if (version := (status.st_size, status.st_mtime_ns)) != self._version:
            self._check_stamp(version)
        if self._was_overwritten:
            raise self._replaced()

    def check_contents(self, current: stamps.Stamp) -> None:
        """As a writer sees them. SQLite's own `.restore` replaces them through the log."""
        if not stamps.follows(current, self.stamp):
            self._was_overwritten = True
            raise self._replaced()

    def has_moved(self) -> bool:
        status = self._status()
        return status is None or status.st_ino != self.inode

    def set_foreign_log_aside(self) -> None:
        if not self._has_foreign_log():
            return
        kept = self.path.with_name(f"{self.path.name}-wal.{secrets.token_hex(4)}")
        with self._log().open("r+b") as old:
            with replacing(kept) as copy:
                while chunk := old.read(2**20):
                    copy.write(chunk)
            old.truncate(0)  # Renaming would not stop a connection that has it open.
        log.warning(
            "%s held the last writes to a store that is no longer there. They are now in %s.",
            self._log().name,
            kept,
        )

    def _check_stamp(self, version: tuple[int, int]) -> None:
        """The file changes at each checkpoint, and also if another is copied over it."""
        with self._reading:
            found = stamps.stamp_of_file(self.path)
            if found is None and self.stamp == stamps.UNSTAMPED:
                return  # It was never sound, which SQLite is about to say.
            if found is None:
                raise self._replaced()
            if stamps.follows(found, self.stamp):
                self.stamp, self._version = found, version
            else:
                self._was_overwritten = True

    def _is_what_others_have(self, in_use: InUse) -> bool:
        status = self._status()
        if status is None or in_use.recorded() not in (None, status.st_ino):
            return False
        return not self._has_foreign_log()

    def _has_foreign_log(self) -> bool:
        # The log first: the file's count can only have risen since.
        of_log = stamps.stamp_of_log(self._log())
        if of_log is None:
            return False
        of_file = stamps.stamp_of_file(self.path)
        return of_file is not None and stamps.is_foreign(of_log, of_file)

    def _log(self) -> Path:
        real = self.path.resolve()  # SQLite follows links.
        return real.with_name(f"{real.name}-wal")

    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self.path)
        except OSError:
            return None

    def _replaced(self) -> StoreReplaced:
        return StoreReplaced(
            f"The store {self.path} was deleted, replaced or overwritten while Byline had it open, "
            "so nothing can be recorded. Stop `byline serve`, `byline proxy` and any chat, and "
            "start them again."
        )
