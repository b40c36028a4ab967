"""The agent's key, and the ES256 signatures by which stores know its requests."""

import asyncio
import base64
import hashlib
import time
from typing import TYPE_CHECKING

import msgspec
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.errors import BylineError

if TYPE_CHECKING:
    import httpx2

_NAME = "agent"
_COVERED = ("ucp-agent", "idempotency-key", "content-digest", "content-type")


class _StoredKey(msgspec.Struct, frozen=True):
    private: bytes  # The P-256 scalar.


class SigningKey:
    def __init__(self, private: ec.EllipticCurvePrivateKey) -> None:
        self._private = private
        point = private.public_key().public_numbers()
        x, y = (_base64url(it.to_bytes(32)) for it in (point.x, point.y))
        members = {"crv": "P-256", "kty": "EC", "x": x, "y": y}  # In RFC 7638's order.
        self.id = _base64url(hashlib.sha256(msgspec.json.encode(members)).digest())
        self.public_jwk = {"kid": self.id, **members, "use": "sig", "alg": "ES256"}

    def message_signature(self, request: "httpx2.Request") -> dict[str, str]:
        """The headers of RFC 9421 and RFC 9530."""
        added = {}
        if request.content:
            digest = base64.b64encode(hashlib.sha256(request.content).digest()).decode()
            added["content-digest"] = f"sha-256=:{digest}:"
        path, _, query = request.url.raw_path.decode().partition("?")
        covered = {"@method": request.method, "@authority": request.headers["host"], "@path": path}
        if query:
            covered["@query"] = f"?{query}"
        headers = {**request.headers, **added}
        covered |= {name: headers[name] for name in _COVERED if name in headers}
        names = " ".join(f'"{name}"' for name in covered)
        parameters = f'({names});created={int(time.time())};keyid="{self.id}"'
        covered["@signature-params"] = parameters
        base = "\n".join(f'"{name}": {value}' for name, value in covered.items())
        signature = base64.b64encode(self._sign(base.encode())).decode()
        return added | {"signature-input": f"sig1={parameters}", "signature": f"sig1=:{signature}:"}

    def body_signature(self, body: bytes) -> dict[str, str]:
        """The earlier versions' header: a detached JWS (RFC 7797), as they define for webhooks."""
        about = {"alg": "ES256", "kid": self.id, "b64": False, "crit": ["b64"]}
        header = _base64url(msgspec.json.encode(about))
        signature = _base64url(self._sign(f"{header}.".encode() + body))
        return {"request-signature": f"{header}..{signature}"}

    def _sign(self, data: bytes) -> bytes:
        r, s = decode_dss_signature(self._private.sign(data, ec.ECDSA(hashes.SHA256())))
        return r.to_bytes(32) + s.to_bytes(32)


async def signing_key(home: Home) -> SigningKey:
    """It is made at first need."""
    vault = Vault(home, "ucp", _StoredKey, "signing key", "rm")
    try:
        if (stored := vault.get(_NAME)) is None:
            async with vault.owned(_NAME):
                stored = vault.get(_NAME) or await asyncio.to_thread(_make, vault)
        return SigningKey(ec.derive_private_key(int.from_bytes(stored.private), ec.SECP256R1()))
    except (BylineError, ValueError):
        raise BylineError(
            f"The signing key is damaged. Delete {home.vault / vault.folder / _NAME}.json, "
            "then write and host the agent profile again."
        ) from None


def _make(vault: Vault[_StoredKey]) -> _StoredKey:
    scalar = ec.generate_private_key(ec.SECP256R1()).private_numbers().private_value
    vault.put(_NAME, made := _StoredKey(scalar.to_bytes(32)))
    return made


def _base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
