"""A session's home folder and /tmp, which last from one command to the next.

They belong to one session and its subagents, so nothing passes through them to another.
"""

import json
import os
import secrets
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from byline.core.config.settings import Limits
from byline.core.system.files import write_private
from byline.sandbox.boundary import Boundary, ScratchFolder

HOME, TMP = Path("/sandbox/home"), Path("/tmp")
_KEPT_SECONDS = 14 * 86400
_MEASURE_SECONDS = 30
# What goes when the folders are over their cap, the least missed first.
_EXPENDABLE = (
    ("the download caches", ("home/.cache", "home/.npm")),
    ("/tmp", ("tmp",)),
    ("the home folder", ("home",)),
)


class Scratch:
    """One session's scratch folders on the host. All but `attached` use the disk."""

    def __init__(self, parent: Path, session: str) -> None:
        self.folder = parent.resolve() / session
        self.limit_mb = Limits().scratch_mb
        self._lock = threading.RLock()
        self._size, self._disk_used, self._measured_at = 0, 0, 0.0

    def attached(self, boundary: Boundary, backend: str) -> Boundary:
        """A copy of `boundary` with the folders that this back end can give to commands."""
        home, tmp = self.folder / "home", self.folder / "tmp"
        if backend == "seatbelt":  # It has no mounts, so they stay at their own paths.
            return replace(boundary, home=ScratchFolder(home, home), tmp=ScratchFolder(tmp, tmp))
        if backend != "bubblewrap":
            return boundary

        def mounted(folder: Path, point: Path) -> ScratchFolder | None:
            is_taken = any(map(point.is_relative_to, (boundary.workspace, *boundary.mounts)))
            return None if is_taken else ScratchFolder(folder, point)

        return replace(boundary, home=mounted(home, HOME), tmp=mounted(tmp, TMP))

    def prepare(self, private: Iterable[Path]) -> Path | None:
        """Before each action. `private` has the private paths that commands could once reach.

        A new one may have been copied here, so the folders are emptied, and it is returned.
        """
        names, record = sorted(map(str, private)), self.folder / "private.json"
        with self._lock:
            known: list[str] = []
            with suppress(OSError, ValueError):
                known = json.loads(record.read_bytes())
            new = sorted(set(names).difference(known))
            was_used = bool(new) and self.is_used()
            if new:
                self.erase()
            if not self.folder.exists():
                self.folder.parent.mkdir(mode=0o700, exist_ok=True)
                _remove_unused(self.folder.parent)
            self._make()
            os.utime(self.folder)
            if names != known:
                write_private(record, json.dumps(names).encode())
        return Path(new[0]) if was_used else None

    def is_used(self) -> bool:
        """Whether it holds anything but empty folders, which mount points leave behind."""
        unreadable: list[OSError] = []
        for name in ("home", "tmp"):
            for here, folders, names in os.walk(self.folder / name, onerror=unreadable.append):
                if names or any(os.path.islink(f"{here}/{it}") for it in folders):
                    return True
        return any(not isinstance(error, FileNotFoundError) for error in unreadable)

    def is_over_limit(self) -> bool:
        """Measuring is slow, so it waits until the disk has lost enough space, or for a while."""
        with self._lock:
            used, limit = shutil.disk_usage(self.folder.parent).used, self.limit_mb * 2**20
            is_recent = time.time() < self._measured_at + _MEASURE_SECONDS
            if not is_recent or self._size + max(used - self._disk_used, 0) > limit:
                self._size = _size_of(self.folder)
                self._disk_used, self._measured_at = used, time.time()
            return self._size > limit

    def trim(self) -> list[str]:
        """Empties folders until the rest fits the cap. Returns their names, for the model."""
        emptied = []
        with self._lock:
            for label, names in _EXPENDABLE:
                if not self.is_over_limit():
                    break
                for name in names:
                    remove(self.folder / name)
                self._make()
                emptied.append(label)
        return emptied

    def erase(self) -> None:
        with self._lock:
            remove(self.folder)

    def _make(self) -> None:
        for name in ("home", "tmp"):
            (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
            folder.chmod(0o700)  # A command may have locked itself out.


def remove(path: Path) -> None:
    """Removes a tree that commands made, however deep and whatever its permissions."""
    if os.path.islink(path):
        path.unlink()
    elif os.path.lexists(path):
        if _run("rm", "-rf", str(path)).returncode:
            _run("chmod", "-R", "u+rwX", str(path))
            _run("rm", "-rf", str(path))
        if os.path.lexists(path):  # A background process is still writing there.
            path.rename(path.with_name(f"{path.name}.{secrets.token_hex(4)}"))


def _remove_unused(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError):
            if "." in folder.name or folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                remove(folder)


def _size_of(folder: Path) -> int:
    if (done := _run("du", "-sk", str(folder))).returncode:
        _run("chmod", "-R", "u+rX", str(folder))  # An unreadable folder would not be counted.
        done = _run("du", "-sk", str(folder))
    return int(done.stdout.split()[0]) * 1024 if done.stdout else 0


def _run(*argv: str) -> subprocess.CompletedProcess[bytes]:
    env = {"PATH": f"{os.defpath}:/run/current-system/sw/bin"}
    return subprocess.run(argv, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
