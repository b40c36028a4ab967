"""Matrix's signed JSON: whose a device is, and the bot's own cross-signing keys."""

import base64
import hmac
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from byline.interfaces.channels.matrix.homeserver import Json

_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


class PublishedKeys(Struct):
    """The answer to /keys/query, by user. Nothing in it is believed without a signature."""

    device_keys: dict[str, Json] = {}
    master_keys: Json = {}
    self_signing_keys: Json = {}
    failures: Json = {}


@dataclass(frozen=True)
class Device:
    """A device whose keys signed its description."""

    user: str
    id: str
    ed25519: str
    curve25519: str
    master_key: str | None  # Its owner's, if that vouches for it.

    @property
    def person(self) -> str:
        """Who a pairing from this device is with. A homeserver can forge a user id, not a key."""
        return f"{self.user} {self.master_key or self.ed25519}"

    def belongs_to(self, person: str) -> bool:
        return person in (self.person, f"{self.user} {self.ed25519}")


def user_of(person: str) -> str:
    return person.rpartition(" ")[0]


def devices_of(user: str, published: PublishedKeys) -> Iterator[Device]:
    master = public_key(published.master_keys.get(user))
    signer = public_key(signer_description := published.self_signing_keys.get(user))
    has_signer = _is_signed(signer_description, user, master, master)
    for name, described in published.device_keys.get(user, {}).items():
        try:
            keys = described["keys"]
            ed25519, curve25519 = keys[f"ed25519:{name}"], keys[f"curve25519:{name}"]
            is_as_listed = (described["user_id"], described["device_id"]) == (user, name)
        except _MALFORMED:
            continue
        if is_as_listed and _is_signed(described, user, name, ed25519):
            is_vouched_for = has_signer and _is_signed(described, user, signer, signer)
            yield Device(user, name, ed25519, str(curve25519), master if is_vouched_for else None)


def public_key(described: Any) -> str | None:
    """Of a cross-signing key."""
    try:
        (key,) = described["keys"].values()
    except _MALFORMED:
        return None
    return key if isinstance(key, str) else None


class CrossSigningKeys:
    """A user's identity. Clients warn of a device that it has not signed, or send it no keys."""

    def __init__(self, user: str, seed: bytes) -> None:
        self._user, self._seed = user, seed

    @property
    def master_key(self) -> str:
        return self._public("master")

    def published(self) -> Json:
        """The body of /keys/device_signing/upload."""
        return {
            "master_key": self._described("master"),
            "self_signing_key": self._signed(self._described("self_signing"), "master"),
            "user_signing_key": self._signed(self._described("user_signing"), "master"),
        }

    def sign_device(self, described: Json) -> Json:
        return self._signed(described, "self_signing")

    def _private(self, usage: str) -> Ed25519PrivateKey:
        derived = hmac.digest(self._seed, usage.encode(), "sha256")
        return Ed25519PrivateKey.from_private_bytes(derived)

    def _public(self, usage: str) -> str:
        return _encode(self._private(usage).public_key().public_bytes_raw())

    def _described(self, usage: str) -> Json:
        key = self._public(usage)
        return {"user_id": self._user, "usage": [usage], "keys": {f"ed25519:{key}": key}}

    def _signed(self, value: Json, usage: str) -> Json:
        signature = _encode(self._private(usage).sign(_canonical(value)))
        return value | {"signatures": {self._user: {f"ed25519:{self._public(usage)}": signature}}}


def _is_signed(value: Any, user: str, key_name: str | None, key: Any) -> bool:
    try:
        signature = value["signatures"][user][f"ed25519:{key_name}"]
        verifier = Ed25519PublicKey.from_public_bytes(base64.b64decode(key + "=="))
        verifier.verify(base64.b64decode(signature + "=="), _canonical(value))
    except (InvalidSignature, *_MALFORMED):
        return False
    return True


def _canonical(value: Json) -> bytes:
    signed = {name: it for name, it in value.items() if name not in ("signatures", "unsigned")}
    return json.dumps(signed, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode().rstrip("=")
