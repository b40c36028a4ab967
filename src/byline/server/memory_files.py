"""The memory as programs read and write it. They get nothing private unless they ask for it."""

import hashlib
from collections.abc import Callable

from msgspec.structs import asdict

from byline.agent.context import notes
from byline.agent.context.memory import Memory
from byline.agent.tools import recall
from byline.core.config import Home, Settings
from byline.core.errors import Conflict, Forbidden, NotFound, UsageError
from byline.sandbox.boundary import Boundary
from byline.sandbox.privacy import PrivacyGuard
from byline.server.schemas import MemoryFile, MemoryFileInfo
from byline.store import Database

_PRIVATE_FOLDER = "private/"
_LARGEST_FILE = 2**20


class MemoryFiles:
    """Its methods use the store and the disk.

    A file is withheld whole if an ordinary session would be denied any of it. With parts left out,
    reading it and writing it back would lose them.
    """

    def __init__(self, home: Home, database: Database, settings: Settings, private: bool) -> None:
        self._folder, self._database, self._sees_private = home.memory, database, private
        self._memory = Memory(home.memory, private=True)
        boundary, wanted = Boundary(home.memory), settings.privacy.paths
        self._guard = PrivacyGuard(home, database, boundary, wanted, False, lambda _: None)

    def listing(self) -> list[MemoryFileInfo]:
        is_private = self._privacy_test()
        found = sorted(self._memory.files().items())
        described = (_info(name, text, is_private(name, text)) for name, text in found)
        return [it for it in described if self._sees_private or not it.private]

    def read(self, name: str) -> MemoryFile:
        text = self._memory.files().get(name)
        private = self._check(name, text or "", None)
        if text is None:
            raise NotFound("The memory has no such file.")
        sendable = text.encode(errors="replace").decode()
        return MemoryFile(**asdict(_info(name, text, private)), text=sendable)

    def write(self, name: str, text: str, only_if: str | None) -> MemoryFileInfo:
        if len(text.encode()) > _LARGEST_FILE:
            raise UsageError(f"A file of the memory may have up to {_LARGEST_FILE >> 20} MB.")

        def replaced(old: str) -> str:
            self._check(name, old, only_if)
            kept = set(old.splitlines())
            added = "\n".join(line for line in text.splitlines() if line not in kept)
            is_ordinary = not name.startswith(_PRIVATE_FOLDER)
            if is_ordinary and recall.private_test(self._database, self._guard)(added):
                raise Forbidden(
                    f"That holds text of a private file. Write it under {_PRIVATE_FOLDER}."
                )
            return text

        self._check(name, "", None)
        self._memory.write(name, replaced)
        return _info(name, text, self._privacy_test()(name, text))

    def delete(self, name: str, only_if: str | None) -> None:
        self._check(name, "", None)  # So that the error does not tell which private names exist.
        self._memory.delete(name, lambda old: self._check(name, old, only_if))

    def _check(self, name: str, text: str, only_if: str | None) -> bool:
        """Raises unless the caller may use the file as it stands. Tells whether it is private."""
        if "\0" in name or ".." in name.split("/") or name.startswith("/"):
            raise NotFound("The memory has no such file.")
        private = self._privacy_test()(name, text)
        if private and not self._sees_private:
            raise Forbidden(f"{name} is private, or holds something that is. Add ?private=true.")
        if only_if is not None and only_if != _version(text):
            raise Conflict(f"{name} has changed since that version. Read it again.")
        return private

    def _privacy_test(self) -> Callable[[str, str], bool]:
        is_barred = recall.barring(self._database, self._guard)
        quotes_private = recall.private_test(self._database, self._guard)

        def is_private(name: str, text: str) -> bool:
            return (
                name.startswith(_PRIVATE_FOLDER)
                or is_barred(self._folder.resolve() / name)
                or any(map(is_barred, notes.writers(text)))
                or quotes_private(text)
            )

        return is_private


def _info(name: str, text: str, private: bool) -> MemoryFileInfo:
    printable = name.encode(errors="replace").decode()
    return MemoryFileInfo(printable, private, len(text.encode(errors="replace")), _version(text))


def _version(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
