"""The content of room messages, read and written."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from byline.interfaces.channels.adapter import Attachment, File, Incoming
from byline.interfaces.channels.matrix.homeserver import Json
from byline.interfaces.channels.matrix.questions import Questions

_VOICE = "org.matrix.msc3245.voice"
_TEXTS = ("m.text", "m.location")
_FILES = ("m.file", "m.image", "m.audio", "m.video")
_QUOTED_ORIGINAL = re.compile(r"\A> (\* )?<@.*\n(>.*\n)*\n")


class _Key(Struct):
    k: str


class _Hashes(Struct):
    sha256: str


class EncryptedFile(Struct):
    """Where a file is, and how to decrypt it."""

    url: str
    key: _Key
    iv: str
    hashes: _Hashes


class _Info(Struct):
    mimetype: str | None = None
    size: int | None = None


class _Content(Struct):
    msgtype: str = ""
    body: str = ""
    filename: str | None = None
    geo_uri: str = ""
    file: EncryptedFile | None = None
    info: _Info | None = None
    voice: Json | None = field(default=None, name=_VOICE)
    new_content: Json | None = field(default=None, name="m.new_content")


def read_message(
    envelope: Incoming, decrypted: Json, relation: Any, questions: Questions
) -> Incoming | None:
    """`envelope` with what the message says, or None if it is not for the bot to act on."""
    try:
        content = msgspec.convert(decrypted, _Content)
    except msgspec.ValidationError:
        return replace(envelope, problem="Byline cannot read that kind of message.")
    if content.msgtype not in (*_TEXTS, *_FILES):
        return None  # Such as a notice, which is what other bots send.
    relation = decrypted.get("m.relates_to", relation)
    if content.new_content is not None or _within(relation, "rel_type") == "m.replace":
        return replace(envelope, problem="An edit is not run. Send it as a new message.")
    original = _within(relation, "m.in_reply_to", "event_id")
    if content.msgtype in _FILES:
        return _with_file(replace(envelope, reply_to=original), content)
    text = f"{_QUOTED_ORIGINAL.sub('', content.body)} {content.geo_uri}".strip()
    if answer := questions.answered_by(text):
        return replace(envelope, reply_to=answer[0].event, button=answer[1])
    if question := questions.sent_as(original):
        return replace(envelope, problem=question.instructions)
    return replace(envelope, text=text, reply_to=original)


def _with_file(envelope: Incoming, content: _Content) -> Incoming:
    if not content.file:
        return replace(envelope, problem="That file is not encrypted. Attach it again here.")
    name, info = content.filename or content.body, content.info or _Info()
    attachment = Attachment(
        reference=msgspec.json.encode(content.file).decode(),
        name=name or "file",
        media_type=info.mimetype or "",
        size=info.size,
        is_voice=content.msgtype == "m.audio" and content.voice is not None,
    )
    caption = "" if content.body == name else content.body
    return replace(envelope, text=caption, attachments=(attachment,))


def _within(value: Any, *names: str) -> str | None:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def text_content(text: str) -> Json:
    # Not a notice, for which phones stay silent. With no mentions, "@room" is only text.
    return {"msgtype": "m.text", "body": text, "m.mentions": {}}


def file_content(file: File, encrypted: Json) -> Json:
    kind = f"m.{file.media_type.partition('/')[0]}"
    content = {
        "msgtype": kind if kind in _FILES else "m.file",
        "body": file.name,
        "filename": file.name,
        "file": encrypted,
        "info": {"mimetype": file.media_type, "size": len(file.data)},
        "m.mentions": {},
    }
    if file.media_type.startswith("audio/ogg"):
        content |= {_VOICE: {}, "org.matrix.msc1767.audio": {}}
    return content
