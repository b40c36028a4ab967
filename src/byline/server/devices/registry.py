"""The paired devices, and the code that may pair one more.

They are in a file that backups leave out, and not in the store, so that no restore can bring back
a revoked device. Only hashes of secrets are kept.
"""

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct

from byline.core.config import Home
from byline.core.conversation.receipt import timestamp
from byline.core.errors import BylineError, NotFound, UsageError, did_you_mean
from byline.core.system.files import locked, write_private

PAIRING_MINUTES = 10
MOST_GUESSES = 10
LONGEST_NAME = 60

_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # Crockford's, which are hard to mistake.
_LOOK_ALIKES = str.maketrans("OIL", "011")


class Device(Struct):
    """One browser or installed app that has been paired."""

    id: str
    name: str
    credential_hash: str
    paired: str
    last_seen: str

    @property
    def is_last_seen_stale(self) -> bool:
        return self.last_seen < timestamp(datetime.now(UTC) - timedelta(minutes=1))


@dataclass(frozen=True)
class Invitation:
    """Two forms of one permission to pair. Using either ends both."""

    secret: str  # For the QR code, and too long to guess.
    code: str  # For typing.

    def link(self, address: str) -> str:
        """A fragment reaches no server's log, and fetching the link uses nothing up."""
        return f"{address}/pair#{self.secret}"


class TooManyGuesses(UsageError):
    """The typed code no longer works. The QR code does, so that a stranger cannot stop pairing."""


class _Pairing(Struct):
    secret_hash: str
    code_hash: str
    expires: float
    guesses: int = 0


class _Contents(Struct):
    devices: list[Device] = []
    pairing: _Pairing | None = None


class DeviceRegistry:
    """Any number of processes may use it at once. Its methods block."""

    def __init__(self, home: Home) -> None:
        self._file = home.devices / "paired.json"

    def devices(self) -> list[Device]:
        return self._read().devices

    def find(self, credential: str) -> Device | None:
        return next((it for it in self.devices() if _matches(credential, it.credential_hash)), None)

    def is_inviting(self) -> bool:
        pairing = self._read().pairing
        return pairing is not None and time.time() < pairing.expires

    def invite(self) -> Invitation:
        """It replaces any earlier one."""
        secret = secrets.token_urlsafe(16)
        code = "".join(secrets.choice(_LETTERS) for _ in range(8))
        with self._changing() as contents:
            expires = time.time() + PAIRING_MINUTES * 60
            contents.pairing = _Pairing(_hash(secret), _hash(code), expires)
        return Invitation(secret, f"{code[:4]}-{code[4:]}")

    def pair(self, offered: str, name: str) -> str:
        """Takes an invitation's secret or code, and gives the new device's credential."""
        typed = re.sub(r"[\W_]", "", offered).upper().translate(_LOOK_ALIKES)
        with self._changing() as contents:
            pairing = contents.pairing
            if pairing and time.time() < pairing.expires:
                if not _matches(offered, pairing.secret_hash) and pairing.guesses >= MOST_GUESSES:
                    raise TooManyGuesses(
                        "Too many wrong codes were tried. Scan the QR code, or make a new code."
                    )
                if _matches(offered, pairing.secret_hash) or _matches(typed, pairing.code_hash):
                    credential, now = secrets.token_urlsafe(32), timestamp()
                    name = _unused_name(name, contents.devices)
                    device = Device(secrets.token_hex(4), name, _hash(credential), now, now)
                    contents.devices.append(device)
                    contents.pairing = None
                    return credential
                pairing.guesses += 1
        raise UsageError("That code is wrong, used or out of date. Check it, or make a new one.")

    def mark_seen(self, device_id: str) -> None:
        with self._changing() as contents:
            for device in contents.devices:
                if device.id == device_id:
                    device.last_seen = timestamp()

    def revoke(self, id_or_name: str) -> Device:
        with self._changing() as contents:
            for device in contents.devices:
                if id_or_name.casefold() in (device.id, device.name.casefold()):
                    contents.devices.remove(device)
                    contents.pairing = None  # That device may have made it.
                    return device
            advice = did_you_mean(id_or_name, [it.name for it in contents.devices])
            raise NotFound(f"No paired device is called {id_or_name}.{advice}")

    def _read(self) -> _Contents:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=_Contents)
        except FileNotFoundError:
            return _Contents()
        except (msgspec.DecodeError, UnicodeError):
            raise BylineError(
                f"{self._file} is damaged. Delete it, and pair your devices again."
            ) from None

    @contextmanager
    def _changing(self) -> Iterator[_Contents]:
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        with locked(self._file.with_suffix(".lock")):
            before = msgspec.json.encode(contents := self._read())
            yield contents
            if (after := msgspec.json.encode(contents)) != before:
                write_private(self._file, after)


def _unused_name(wanted: str, devices: list[Device]) -> str:
    printable = "".join(it for it in " ".join(wanted.split()) if it.isprintable())
    name = stem = printable[:LONGEST_NAME] or "Device"
    taken, number = {it.name.casefold() for it in devices}, 1
    while name.casefold() in taken:
        number += 1
        name = f"{stem} {number}"
    return name


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _matches(secret: str, hashed: str) -> bool:
    return hmac.compare_digest(_hash(secret), hashed)
