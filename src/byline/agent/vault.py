"""Secrets that Byline uses for the agent, each a file in a folder that no tool can read."""

import asyncio
import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from byline.core.config import Home
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.core.system.files import write_private
from byline.core.text import is_valid_name

T = TypeVar("T")

_LOCK_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Vault(Generic[T]):
    """One kind of secret, by name. Nothing is cached, so every process sees the same."""

    home: Home
    folder: str
    kind: type[T]
    noun: str  # For errors, as in "There is no login".
    remove_command: str  # To which an error adds the name of a damaged one.

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("[!.]*.json"))

    def get(self, name: str) -> T | None:
        if not is_valid_name(name.lower()):
            return None
        try:
            return msgspec.json.decode(self._file(name).read_bytes(), type=self.kind)
        except FileNotFoundError:
            return None
        except (msgspec.DecodeError, UnicodeDecodeError):  # Their messages may quote the file.
            raise BylineError(
                f"The {self.noun} {name} is damaged. Run `{self.remove_command} {name}`."
            ) from None

    def named(self, name: str) -> T:
        if (found := self.get(name)) is None:
            raise self._not_found(name)
        return found

    def put(self, name: str, secret: T) -> None:
        """It replaces any of the same name."""
        file = self._file(name)
        self._make_folder()
        write_private(file, msgspec.json.encode(secret))

    def remove(self, name: str, missing_ok: bool = False) -> None:
        if name.lower() in self.names():
            self._file(name).unlink()
        elif not missing_ok:
            raise self._not_found(name)

    @asynccontextmanager
    async def owned(self, name: str) -> AsyncIterator[None]:
        """Keeps every other task and process waiting, since a refresh token works only once."""
        self._make_folder()
        with self._file(name).with_suffix(".lock").open("a") as lock:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:  # A thread that waited could not be cancelled.
                    await asyncio.sleep(_LOCK_POLL_SECONDS)
            yield

    @property
    def _folder(self) -> Path:
        return self.home.vault / self.folder

    def _make_folder(self) -> None:
        self.home.vault.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def _file(self, name: str) -> Path:
        if not is_valid_name(name.lower()):
            raise UsageError("A name has up to 64 letters, digits, dots and dashes.")
        return self._folder / f"{name.lower()}.json"

    def _not_found(self, name: str) -> NotFound:
        return NotFound(f"There is no {self.noun} {name[:64]!r}.{did_you_mean(name, self.names())}")
