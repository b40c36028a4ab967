"""The Matrix channel's adapter."""

import asyncio
import re
import time
from contextlib import suppress
from urllib.parse import quote

import msgspec
from msgspec import Struct, field
from nio.crypto.attachments import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError

from byline.interfaces.channels.adapter import (
    AdapterContext,
    Attachment,
    Batch,
    Bot,
    ChannelError,
    File,
    Incoming,
    Outgoing,
    Rejected,
)
from byline.interfaces.channels.matrix.content import EncryptedFile, file_content, text_content
from byline.interfaces.channels.matrix.encryption import Encryption
from byline.interfaces.channels.matrix.homeserver import Homeserver, HomeserverError, Json, endpoint
from byline.interfaces.channels.matrix.login import sign_in
from byline.interfaces.channels.matrix.questions import Questions
from byline.interfaces.channels.matrix.receiver import Receiver, trusted_devices
from byline.interfaces.channels.matrix.rooms import Rooms
from byline.interfaces.channels.matrix.signing import Device, user_of
from byline.interfaces.channels.matrix.state import StateFile, make_state_folder, state_folder
from byline.interfaces.channels.matrix.sync import Cursor, backfilled, sync


class _Sent(Struct):
    event_id: str


class _Uploaded(Struct):
    content_uri: str


class _MediaLimits(Struct):
    upload: int | None = field(default=None, name="m.upload.size")


class MatrixAdapter:
    """A `ChatAdapter` for one encrypted room of two."""

    # An event has at most 65,536 bytes, and a UTF-16 unit up to 8 once escaped and encrypted.
    max_text = 7000
    max_file = 50 * 2**20

    def __init__(self, context: AdapterContext) -> None:
        self._context, self._user = context, context.settings.user
        self._server = Homeserver(context.settings.url, context.link)
        folder = state_folder(context.home, context.name)
        self._rooms = Rooms(self._server, self._user, folder)
        self._questions = StateFile(folder / "questions.json", Questions)
        self._opened: Encryption | None = None
        self._sending = asyncio.Lock()

    async def connect(self) -> Bot:
        async with self._sending:
            self._close_keys()
            folder = make_state_folder(self._context.home, self._context.name)
            self._opened = await sign_in(self._server, self._context, folder)
        with suppress(HomeserverError):
            limits = await self._server.get(endpoint("media", "config", version="v1"), _MediaLimits)
            self.max_file = limits.upload or self.max_file
        link = f"https://matrix.to/#/{quote(self._user, safe='@:')}"
        return Bot(self._user, self._user, link)

    async def receive(self, cursor: str | None, wait: float) -> Batch:
        before, encryption = Cursor.parse(cursor), self._encryption
        await self._rooms.update((), await self._context.pairing())
        news = await sync(self._server, self._user, before.since, wait)
        pairing = await self._context.pairing()
        paired_user = user_of(pairing.person or "")
        keys = news.to_device.events
        encryption.accept_keys(
            [it for it in keys if pairing.is_open or it.get("sender") == paired_user]
        )
        await encryption.publish_keys(news.device_one_time_keys_count)
        await self._rooms.update(news.rooms.invite, pairing)

        receiver = Receiver(encryption, self._rooms, pairing, self._questions.read(), before.seen)
        for waiting in before.waiting:
            await receiver.read(waiting.room, waiting.event, waiting.since)
        for room, joined in news.rooms.join.items():
            events = joined.timeline.events
            if before.since and room == pairing.chat:
                events = await backfilled(self._server, room, joined.timeline, before.since)
            for event in events:
                if event.sender != self._user:
                    await receiver.read(room, event, time.time())
        if receiver.has_lost_key and pairing.person:
            async with self._sending:
                await encryption.renew_sessions(await trusted_devices(encryption, pairing.person))
        after = Cursor(news.next_batch, receiver.waiting, receiver.seen)
        return Batch(tuple(receiver.messages), str(after))

    async def send(self, message: Outgoing) -> str:
        async with self._sending:
            try:
                return await self._send(message)
            except HomeserverError as error:
                if error.status in (400, 413):
                    raise Rejected(str(error)) from None
                raise

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        file = msgspec.json.decode(attachment.reference, type=EncryptedFile)
        if not (address := re.fullmatch(r"mxc://([\w\[][\w.:\[\]-]*)/([\w-]+)", file.url)):
            raise Rejected("The file's address is not a Matrix address.")
        try:
            data = await self._server.download(address[1], address[2], limit)
            secret = file.key.k, file.hashes.sha256, file.iv
            return bytes(await asyncio.to_thread(decrypt_attachment, data, *secret))
        except HomeserverError as error:
            if error.is_permanent:
                raise Rejected(str(error)) from None
            raise
        except (EncryptionError, ValueError):
            raise Rejected("The file was changed on its way, or its key is wrong.") from None

    async def acknowledge_press(self, press: Incoming) -> None:
        """An answer is a message, which the person's app already shows as sent."""

    async def remove_buttons(self, chat: str, message: str) -> None:
        """There are none. The number is kept, so a late answer is told that it is late."""

    async def aclose(self) -> None:
        self._close_keys()
        await self._server.aclose()

    @property
    def _encryption(self) -> Encryption:
        if not self._opened:
            raise ChannelError("The bot is not signed in to its homeserver.")
        return self._opened

    def _close_keys(self) -> None:
        if self._opened:
            self._opened.close()
        self._opened = None

    async def _send(self, message: Outgoing) -> str:
        readers = await self._readers(message.chat)
        questions, question, text = self._questions.read(), None, message.text
        if message.buttons:
            question = questions.add(message.id, message.buttons)
            self._questions.write(questions)  # First, so that a crash cannot free its number.
            text = f"{text}\n\n{question.instructions}"
        content = await self._upload(message.file) if message.file else text_content(text)
        encrypted = await self._encryption.encrypt(message.chat, readers, content)
        if message.reply_to:
            encrypted["m.relates_to"] = {"m.in_reply_to": {"event_id": message.reply_to}}
        path = endpoint("rooms", message.chat, "send", "m.room.encrypted", message.id)
        sent = await self._server.put(path, encrypted, _Sent)
        if question:
            question.event = sent.event_id
            self._questions.write(questions)
        return sent.event_id

    async def _readers(self, room: str) -> list[Device]:
        encryption, pairing = self._encryption, await self._context.pairing()
        if not pairing.person or room != pairing.chat:
            raise Rejected("That room is not the paired one.")
        user, others = user_of(pairing.person), await self._rooms.others_in(room)
        if user not in others:
            raise ChannelError("You or the bot have left the paired room. Pair again.")
        if others != {user}:
            raise ChannelError("Someone else is in the paired room. Remove them, or pair again.")
        if not (devices := await trusted_devices(encryption, pairing.person)):
            raise ChannelError(f"{user} has no device that Byline trusts. Pair again.")
        return devices

    async def _upload(self, file: File) -> Json:
        if len(file.data) > self.max_file:
            raise Rejected(f"The homeserver takes files of up to {self.max_file:,} bytes.")
        data, secret = await asyncio.to_thread(encrypt_attachment, file.data)
        uploaded = await self._server.upload(data, _Uploaded)
        return file_content(file, secret | {"url": uploaded.content_uri})
