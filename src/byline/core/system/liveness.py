"""Whether another Byline process on this machine is still alive.

Each process locks a file named after itself for as long as it lives. Unlike a timed lease, this
is free the instant its holder is killed and stays held while a laptop sleeps.
"""

import fcntl
import os
import secrets
from pathlib import Path
from typing import Protocol, Self

from byline.core.system.files import locked


class Liveness(Protocol):
    """Marks this process as alive while it is entered, and tells whether another is."""

    name: str

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def is_alive(self, name: str) -> bool: ...


class FileLiveness:
    """Liveness by lock files in one folder, for processes on the same machine."""

    def __init__(self, folder: Path, role: str = "") -> None:
        self.name = new_name(role)
        self._folder = folder

    def __enter__(self) -> Self:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        # Under this lock, no sweep sees our file between its creation and its locking.
        with locked(self._folder / "lock"):
            for path in self._folder.glob("*.alive"):
                if not self.is_alive(path.stem):
                    path.unlink(missing_ok=True)
            self._file = self._path(self.name).open("w")
            fcntl.flock(self._file, fcntl.LOCK_EX)
        return self

    def __exit__(self, *_: object) -> None:
        self._path(self.name).unlink(missing_ok=True)
        self._file.close()

    def is_alive(self, name: str) -> bool:
        try:
            with self._path(name).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def others(self) -> list[str]:
        """The ids of the processes that are alive."""
        names = (path.stem for path in self._folder.glob("*.alive"))
        return [process_id(name) for name in names if self.is_alive(name)]

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.alive"


def new_name(role: str) -> str:
    return "-".join(filter(None, (str(os.getpid()), secrets.token_hex(4), role)))


def role_of(name: str) -> str:
    return "".join(name.split("-")[2:])


def process_id(name: str) -> str:
    return name.partition("-")[0]
