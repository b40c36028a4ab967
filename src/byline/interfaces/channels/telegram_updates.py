"""Reading the Telegram Bot API's updates. No I/O."""

from typing import Any

import msgspec
from msgspec import Struct, field

from byline.interfaces.channels.adapter import Attachment, Incoming

_UNREADABLE = "Byline can read text, pictures, documents and voice notes, but not that."


class User(Struct):
    """A person or a bot."""

    id: int
    is_bot: bool = False
    first_name: str = ""
    username: str = ""


class _Chat(Struct):
    id: int
    type: str


class _File(Struct):
    file_id: str
    file_name: str = ""
    mime_type: str = ""
    file_size: int | None = None


class MessageId(Struct):
    """Any message, by its number in its chat."""

    message_id: int


class _Message(MessageId):
    chat: _Chat
    sender: User | None = field(name="from", default=None)
    text: str = ""
    caption: str = ""
    reply_to_message: MessageId | None = None
    forward_origin: Any = None
    via_bot: Any = None
    photo: list[_File] = []  # One picture in several sizes, the largest last.
    document: _File | None = None
    audio: _File | None = None
    voice: _File | None = None


class _Press(Struct):
    id: str
    sender: User = field(name="from")
    message: _Message | None = None
    data: str = ""


class _Update(Struct):
    update_id: int
    message: _Message | None = None
    callback_query: _Press | None = None


def incoming(raw: object) -> Incoming | None:
    """None for what is neither a message nor a press. An edit is not run again."""
    try:
        update = msgspec.convert(raw, _Update)
    except msgspec.ValidationError:
        return None
    if (press := update.callback_query) and press.message:
        return Incoming(
            id=press.id,
            reply_to=str(press.message.message_id),
            button=press.data,
            is_forwarded=press.message.forward_origin is not None,
            **_who(press.sender, press.message.chat),
        )
    if not (message := update.message) or not message.sender:
        return None
    text, attachments = message.text or message.caption, _attachments(message)
    return Incoming(
        id=str(update.update_id),
        text=text,
        attachments=attachments,
        reply_to=str(message.reply_to_message.message_id) if message.reply_to_message else None,
        is_forwarded=bool(message.forward_origin or message.via_bot),
        problem=None if message.text or attachments else _UNREADABLE,
        **_who(message.sender, message.chat),
    )


def _who(sender: User, chat: _Chat) -> dict[str, Any]:
    handle = f" (@{sender.username})" if sender.username else ""
    return {
        "chat": str(chat.id),
        "sender": str(sender.id),
        "sender_name": sender.first_name + handle,
        "is_direct": chat.type == "private" and chat.id == sender.id and not sender.is_bot,
    }


def _attachments(message: _Message) -> tuple[Attachment, ...]:
    named = (
        (message.photo[-1] if message.photo else None, "photo.jpg"),
        (message.document, "document"),
        (message.audio, "audio.mp3"),
        (message.voice, "voice.ogg"),
    )
    return tuple(
        Attachment(
            reference=file.file_id,
            name=file.file_name or name,
            media_type=file.mime_type,
            size=file.file_size,
            is_voice=file is message.voice,
        )
        for file, name in named
        if file
    )
