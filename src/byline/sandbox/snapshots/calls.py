"""The tool calls that may be changing a workspace, in this process or in any other.

Each has a file, which its process keeps locked and touches while the call runs. After a kill the
lock is free, and the file's time says until when the call was certainly running.
"""

import fcntl
import os
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from byline.sandbox.snapshots.changes import Certainty, FileChange

TOUCH_SECONDS = 0.2
_LATEST_END = 5 * 10**9  # How long after its last touch a process may have gone on, in ns.


class OpenCall:
    """A call of this process's, whose changes have yet to be recorded."""

    def __init__(self, folder: Path, session: str, certainty: Certainty) -> None:
        self.path = folder / secrets.token_hex(8)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        self._file = open(os.open(self.path, flags, 0o600), "wb", buffering=0)  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            self._file.write(msgspec.json.encode((session, certainty)))
        except OSError:
            self.discard()
            raise

    def touch(self) -> None:
        with suppress(OSError):
            os.utime(self.path)

    def release(self) -> None:
        """Ends the call, and leaves its changes for the next scan to record."""
        self.touch()
        self._file.close()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._file.close()


class RecordedCall(Struct, frozen=True):
    """Any process's call, as a scan finds it."""

    path: Path
    session: str
    certainty: Certainty
    ended: int | None  # Its last touch, in ns. None while it runs.

    def certainty_of(self, change: FileChange) -> Certainty | None:
        """Whether this call made the change. None if it cannot have."""
        if self.ended is None:
            return self.certainty
        if change.after is None:  # A deletion has no time, but to take it back loses nothing.
            return "assumed" if self.certainty == "sure" else self.certainty
        changed = change.after.stamp[0]
        if changed < self.ended:
            return self.certainty
        if self.certainty == "unsure" and changed > self.ended + _LATEST_END:
            return None
        return "unsure"


def find_calls(folder: Path) -> list[RecordedCall]:
    calls = []
    for path in folder.iterdir():
        with suppress(FileNotFoundError), path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                ended = os.fstat(file.fileno()).st_mtime_ns
            except BlockingIOError:
                ended = None
            try:
                session, certainty = msgspec.json.decode(file.read(), type=tuple[str, Certainty])
            except msgspec.DecodeError:  # It was cut short, so it belongs to no session.
                session, certainty = "", "unsure"
            calls.append(RecordedCall(path, session, certainty, ended))
    return calls
