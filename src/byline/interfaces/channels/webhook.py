"""JSON to an address of the user's, signed as the Standard Webhooks specification says."""

import hmac
import secrets
import time
from base64 import b64decode, b64encode

import msgspec

from byline.core.errors import UsageError
from byline.interfaces.channels.adapter import AdapterContext, Outgoing
from byline.interfaces.channels.http import Server

_PREFIX = "whsec_"


class Webhook:
    """A `Sender`."""

    def __init__(self, context: AdapterContext) -> None:
        self._url, self._key = context.secrets.url, key_of(context.secrets.secret)
        self._server = Server(context.link, self._url)

    async def send(self, message: Outgoing) -> str:
        data = {
            "title": message.title,
            "text": message.text,
            "session": message.session,
            "link": message.link,
        }
        body = msgspec.json.encode({"type": message.kind, "timestamp": message.time, "data": data})
        now = str(int(time.time()))
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": now,
        }
        if self._key:
            headers["webhook-signature"] = signature(self._key, message.id, now, body)
        (await self._server.request("POST", self._url, headers=headers, content=body)).check()
        return message.id

    async def aclose(self) -> None:
        await self._server.aclose()


def new_secret() -> str:
    return _PREFIX + b64encode(secrets.token_bytes(32)).decode()


def key_of(secret: str) -> bytes:
    """A secret that is not in the specification's form is the key as it stands."""
    if not secret.startswith(_PREFIX):
        return secret.encode(errors="surrogateescape")
    encoded = secret.removeprefix(_PREFIX).rstrip("=")
    try:
        return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise UsageError(f"A signing secret that begins {_PREFIX} must go on in base64.") from None


def signature(key: bytes, message_id: str, sent_at: str, body: bytes) -> str:
    signed = f"{message_id}.{sent_at}.".encode() + body
    return f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
