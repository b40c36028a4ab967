"""From room events to messages: decrypting each, and finding out whose it is."""

import time
from dataclasses import dataclass, field

from msgspec.structs import replace

from byline.interfaces.channels.adapter import ChannelError, Incoming, Pairing
from byline.interfaces.channels.matrix.content import read_message
from byline.interfaces.channels.matrix.encryption import Decrypted, Encryption, Undecryptable
from byline.interfaces.channels.matrix.questions import Questions
from byline.interfaces.channels.matrix.rooms import Rooms
from byline.interfaces.channels.matrix.signing import Device, devices_of, user_of
from byline.interfaces.channels.matrix.sync import Event, Seen, Waiting

KEY_WAIT_SECONDS = 120
_MAX_WAITING = 100

_NOT_ENCRYPTED = (
    "A message was not run, since it was not encrypted and could be from anyone. "
    "Turn on encryption in this room."
)
_NO_KEY = (
    "A message was not run, since the key to decrypt it did not come. Send it again. "
    "If that fails too, pair again in a new room."
)
_NOT_TRUSTED = (
    "A message was not run, since it came from a device that Byline does not trust. If that is "
    "yours, verify it in your Matrix app or pair again from it, then send the message again."
)
_NOT_ALONE = "A message was not run, since someone else was in this room. Send it again."


async def trusted_devices(encryption: Encryption, person: str) -> list[Device]:
    published = await encryption.published_keys(user_of(person))
    devices = [it for it in devices_of(user_of(person), published) if it.belongs_to(person)]
    if published.failures and not devices:
        raise ChannelError("The bot's homeserver cannot reach yours.")
    return devices


@dataclass
class Receiver:
    """Reads one batch."""

    encryption: Encryption
    rooms: Rooms
    pairing: Pairing
    questions: Questions
    seen: dict[str, Seen]
    messages: list[Incoming] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    has_lost_key: bool = False
    _members: dict[str, set[str]] = field(default_factory=dict)
    _devices: dict[str, list[Device]] = field(default_factory=dict)

    async def read(self, room: str, event: Event, since: float) -> None:
        """`since` is when it was first seen."""
        person = self.pairing.person or ""
        is_paired = room == self.pairing.chat and event.sender == user_of(person)
        if not event.content or not (is_paired or self.pairing.is_open):
            return  # A deleted message has no content.
        envelope = Incoming(
            id=event.event_id, chat=room, sender=person, sender_name=event.sender, is_direct=True
        )
        try:
            message = await self._open(envelope, event)
        except Undecryptable:
            if time.time() - since < KEY_WAIT_SECONDS and len(self.waiting) < _MAX_WAITING:
                self.waiting.append(Waiting(room, event, since))
                return
            self.has_lost_key |= is_paired
            message = replace(envelope, problem=_NO_KEY)
        if message and (is_paired or not message.problem):
            self.messages.append(message)

    async def _open(self, envelope: Incoming, event: Event) -> Incoming | None:
        if event.type != "m.room.encrypted":
            is_notice = event.content.get("msgtype") == "m.notice"
            return None if is_notice else replace(envelope, problem=_NOT_ENCRYPTED)
        decrypted = self.encryption.decrypt(envelope.chat, event.content)
        if decrypted.type != "m.room.message":
            return None
        envelope = replace(envelope, id=f"{decrypted.session}:{decrypted.index}")
        device = await self._device(event.sender, decrypted)
        if not device or not device.belongs_to(envelope.sender):
            if not device or not self.pairing.is_open:
                return replace(envelope, problem=_NOT_TRUSTED)
            envelope = replace(envelope, sender=device.person)  # A stranger, who may have the code.
        elif not self.seen.setdefault(decrypted.session, Seen()).add(decrypted.index):
            return None
        if envelope.chat not in self._members:
            self._members[envelope.chat] = await self.rooms.others_in(envelope.chat)
        if self._members[envelope.chat] - {event.sender}:
            return replace(envelope, problem=_NOT_ALONE)
        relation = event.content.get("m.relates_to")
        return read_message(envelope, decrypted.content, relation, self.questions)

    async def _device(self, user: str, decrypted: Decrypted) -> Device | None:
        if user not in self._devices:
            published = await self.encryption.published_keys(user)
            self._devices[user] = list(devices_of(user, published))
        return next(filter(decrypted.is_from, self._devices[user]), None)
