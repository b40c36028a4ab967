"""The bot's device: Olm and Megolm by matrix-nio, with keys for trusted devices only."""

import hashlib
import logging
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import peewee
import vodozemac
from msgspec import Struct
from nio.crypto import DeviceStore, Olm, OlmDevice
from nio.events import OlmEvent
from nio.responses import KeysClaimResponse, KeysUploadResponse
from nio.store import SqliteStore

from byline.interfaces.channels.adapter import ChannelError
from byline.interfaces.channels.matrix.homeserver import Homeserver, Json, endpoint
from byline.interfaces.channels.matrix.signing import Device, PublishedKeys
from byline.interfaces.channels.matrix.state import damaged

_ONE_TIME_KEY = "signed_curve25519"

# nio logs the events that it cannot parse, and these may hold keys.
logging.getLogger("nio").setLevel(logging.CRITICAL)


class Undecryptable(Exception):
    """The key has not come, or does not fit."""


@dataclass(frozen=True)
class Decrypted:
    """A room event, and the device that gave its key."""

    session: str
    index: int  # Unlike the event's id, a homeserver cannot change it to replay the message.
    type: str
    content: Json
    ed25519: str
    curve25519: str

    def is_from(self, device: Device) -> bool:
        return (self.ed25519, self.curve25519) == (device.ed25519, device.curve25519)


class _Plaintext(Struct):
    room_id: str
    type: str
    content: Json


class _Claimed(Struct):
    one_time_keys: dict[str, dict[str, dict[str, Json]]] = {}


class _Olm(Olm):  # type: ignore[misc]
    """nio knows nothing of cross-signing, so it is told of trusted devices alone."""

    def is_device_verified(self, device: OlmDevice) -> bool:
        return True


class Encryption:
    """Its keys must be open in one process at a time."""

    def __init__(self, server: Homeserver, folder: Path, user: str, device: str) -> None:
        self._server = server
        name = f"keys-{hashlib.sha256(f'{user} {device}'.encode()).hexdigest()[:16]}.db"
        (folder / name).touch(mode=0o600)
        try:
            self._store = SqliteStore(user, device, str(folder), database_name=name)
            self._olm = _Olm(user, device, self._store)
        except (peewee.DatabaseError, vodozemac.PickleException, vodozemac.LibolmPickleException):
            raise damaged() from None
        self._readers: dict[str, set[Device]] = {}  # Who has each room's current key.

    @property
    def ed25519(self) -> str:
        return str(self._olm.account.identity_keys["ed25519"])

    def close(self) -> None:
        self._store.database.close()

    async def published_keys(self, user: str) -> PublishedKeys:
        body: Json = {"device_keys": {user: []}}
        return await self._server.post(endpoint("keys", "query"), body, PublishedKeys)

    async def publish_keys(self, counts: dict[str, int] | None = None) -> None:
        """The device's own the first time, and one-time keys when the homeserver runs low."""
        account, left = self._olm.account, (counts or {}).get(_ONE_TIME_KEY, 0)
        if account.shared and (counts is None or left > account.max_one_time_keys // 2):
            return
        self._olm.uploaded_key_count = left
        body = self._olm.share_keys()
        self._olm.save_account()  # First, or a crash would leave public keys with no private half.
        await self._server.post(endpoint("keys", "upload"), body, Json)
        self._olm.handle_response(KeysUploadResponse(0, account.max_one_time_keys))

    def accept_keys(self, events: Sequence[Json]) -> None:
        """In one transaction, since an Olm message decrypts only once."""
        if not events:
            return
        with self._store.database.atomic():
            for event in events:
                try:
                    self._olm.decrypt_event(OlmEvent.from_dict(event))
                except peewee.PeeweeException as error:
                    raise ChannelError(f"A key could not be stored: {error}") from None
                except Exception:  # nio raises many kinds. One bad event must not stop the rest.
                    continue
            self._olm.save_account()

    def decrypt(self, room: str, content: Json) -> Decrypted:
        name, ciphertext = content.get("session_id"), content.get("ciphertext")
        by_device = self._olm.inbound_group_store[room].values()
        session = next((it[name] for it in by_device if str(name) in it), None)
        if not session or not isinstance(ciphertext, str):
            raise Undecryptable
        try:
            text, index = session.decrypt(ciphertext)
            plain = msgspec.json.decode(text, type=_Plaintext)
        except (ValueError, RecursionError, vodozemac.MegolmDecryptionException):
            raise Undecryptable from None
        if plain.room_id != room:
            raise Undecryptable
        return Decrypted(
            session.id, index, plain.type, plain.content, session.ed25519, session.sender_key
        )

    async def renew_sessions(self, devices: Sequence[Device]) -> None:
        """A new Olm session makes a device stop using one that was lost, as by a restore."""
        for device in await self._start_sessions(devices):
            self._olm._queue_dummy_message(self._olm.session_store.get(device.curve25519), device)
            message = self._olm.outgoing_to_device_messages.pop()
            await self._send_to_devices(message.as_dict())

    async def encrypt(self, room: str, readers: Sequence[Device], content: Json) -> Json:
        """A message for `readers`, who are one user's devices. One call may run at a time."""
        sessions = self._olm.session_store
        await self._start_sessions([it for it in readers if not sessions.get(it.curve25519)])
        reached = {it for it in readers if sessions.get(it.curve25519)}
        if not reached:
            raise ChannelError("None of your devices has a key to spare. Open your Matrix app.")
        if self._readers.get(room) != reached or self._olm.should_share_group_session(room):
            self._olm.create_outbound_group_session(room)
            self._tell_nio_of(list(reached))
            for _, body in list(self._olm.share_group_session_parallel(room, [readers[0].user])):
                await self._send_to_devices(body)
            self._olm.outbound_group_sessions[room].mark_as_shared()
            self._readers[room] = reached
        return dict(self._olm.group_encrypt(room, {"type": "m.room.message", "content": content}))

    async def _start_sessions(self, devices: Sequence[Device]) -> list[OlmDevice]:
        """Returns those that have a session."""
        if not devices:
            return []
        wanted = {devices[0].user: {it.id: _ONE_TIME_KEY for it in devices}}
        path = endpoint("keys", "claim")
        claimed = await self._server.post(path, {"one_time_keys": wanted}, _Claimed)
        known = self._tell_nio_of(devices)
        for user, keys in claimed.one_time_keys.items():
            for name, key in keys.items():
                with suppress(KeyError, StopIteration, TypeError, ValueError):  # A malformed key.
                    self._olm.handle_response(KeysClaimResponse({user: {name: key}}, {}))
        return [it for it in known if self._olm.session_store.get(it.curve25519)]

    def _tell_nio_of(self, devices: Sequence[Device]) -> list[OlmDevice]:
        self._olm.device_store = DeviceStore()
        for it in devices:
            keys = {"ed25519": it.ed25519, "curve25519": it.curve25519}
            self._olm.device_store.add(OlmDevice(it.user, it.id, keys))
        return list(self._olm.device_store)

    async def _send_to_devices(self, body: Json) -> None:
        path = endpoint("sendToDevice", "m.room.encrypted", uuid.uuid4().hex)
        await self._server.put(path, body, Json)
