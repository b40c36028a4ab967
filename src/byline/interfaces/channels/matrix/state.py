"""What a Matrix channel keeps in the vault's folder, beside nio's database of keys."""

from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from byline.core.config import Home
from byline.core.system.files import write_private
from byline.interfaces.channels.adapter import ChannelError

T = TypeVar("T")


class Login(Struct, kw_only=True):
    """The bot's device. Its token is sent only to the homeserver that gave it."""

    url: str = ""
    user: str = ""
    device: str = ""
    token: str = ""  # Empty if the user gave one of their own.
    signing_seed: bytes = b""  # The bot's cross-signing keys are derived from it.

    def __repr__(self) -> str:
        return "Login(...)"


def state_folder(home: Home, name: str) -> Path:
    return home.vault / "matrix" / name.lower()


def make_state_folder(home: Home, name: str) -> Path:
    folder = state_folder(home, name)
    home.vault.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


class StateFile(Generic[T]):
    """One value as JSON. Without a file it is the empty value of its type."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._kind = path, kind

    def read(self) -> T:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=self._kind)
        except FileNotFoundError:
            return self._kind()
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise damaged() from None

    def write(self, value: T) -> None:
        write_private(self._path, msgspec.json.encode(value))


def damaged() -> ChannelError:
    return ChannelError("The bot's stored keys are damaged. Remove the channel and add it again.")
