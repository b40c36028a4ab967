"""Telegram, by its Bot API. It polls, so it needs no public address."""

import re
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from byline.core.errors import UsageError
from byline.interfaces.channels.adapter import (
    AdapterContext,
    Attachment,
    Batch,
    Bot,
    ChannelError,
    Contested,
    Incoming,
    Outgoing,
    Rejected,
)
from byline.interfaces.channels.http import Server
from byline.interfaces.channels.telegram_updates import MessageId, User, incoming

T = TypeVar("T")

_API = "https://api.telegram.org"
_LARGEST_DOWNLOAD = 20 * 2**20
_FILE_SECONDS = 300
_NOT_THE_API = "The server does not answer as Telegram's Bot API does."
_BAD_TOKEN = "Telegram does not accept the bot's token. @BotFather can give you a new one."
_CONTESTED = (
    "Another program is reading this bot's messages, or it has a webhook set. Stop that one, or "
    "give Byline a bot of its own."
)


class _Parameters(Struct):
    retry_after: float | None = None


class _Envelope(Struct):
    ok: bool
    result: Any = None
    description: str = ""
    parameters: _Parameters | None = None


class _FileInfo(Struct):
    file_path: str


class Telegram:
    """A `ChatAdapter`."""

    max_text = 4096
    max_file = 50 * 10**6

    def __init__(self, context: AdapterContext) -> None:
        self._url, self._token = context.settings.url or _API, context.secrets.token
        if not re.fullmatch(r"\d+:[\w-]+", self._token, re.ASCII):
            raise UsageError("A bot's token is some digits, a colon and letters, from @BotFather.")
        self._server = Server(context.link, self._url)

    async def connect(self) -> Bot:
        me = await self._call("getMe", User, json={})
        return Bot(str(me.id), f"@{me.username}", f"https://t.me/{me.username}?start={{code}}")

    async def receive(self, cursor: str | None, wait: float) -> Batch:
        asked = {"timeout": int(wait), "allowed_updates": ["message", "callback_query"]}
        asked |= {"offset": int(cursor)} if cursor else {}
        updates = await self._call("getUpdates", list[dict[str, Any]], wait + 15, json=asked)
        # With nothing left to acknowledge the offset is dropped: after a quiet week, Telegram
        # numbers updates afresh, and an old offset could pass over them.
        after = str(updates[-1]["update_id"] + 1) if updates else None
        return Batch(tuple(filter(None, map(incoming, updates))), after)

    async def send(self, message: Outgoing) -> str:
        if file := message.file:
            sent = await self._call(
                "sendDocument",
                MessageId,
                _FILE_SECONDS,
                data={"chat_id": message.chat},
                files={"document": (file.name, file.data, file.media_type)},
            )
            return str(sent.message_id)
        body: dict[str, object] = {
            "chat_id": message.chat,
            "text": message.text,
            # For a preview, Telegram would fetch an address that a model wrote.
            "link_preview_options": {"is_disabled": True},
        }
        if message.buttons:
            keys = [{"text": it.label, "callback_data": it.data} for it in message.buttons]
            body["reply_markup"] = {"inline_keyboard": [[key] for key in keys]}
        if message.reply_to:
            body["reply_parameters"] = {
                "message_id": int(message.reply_to),
                "allow_sending_without_reply": True,
            }
        return str((await self._call("sendMessage", MessageId, json=body)).message_id)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        limit = min(limit, _LARGEST_DOWNLOAD)
        too_large = Rejected(f"It is over {limit >> 20} MB, the most that a bot is given.")
        if (attachment.size or 0) > limit:
            raise too_large
        info = await self._call("getFile", _FileInfo, json={"file_id": attachment.reference})
        url = f"{self._url}/file/bot{self._token}/{quote(info.file_path)}"
        reply = await self._server.request("GET", url, _FILE_SECONDS, limit)
        reply.check()
        if len(reply.body) > limit:
            raise too_large
        return reply.body

    async def acknowledge_press(self, press: Incoming) -> None:
        await self._call("answerCallbackQuery", bool, 10, json={"callback_query_id": press.id})

    async def remove_buttons(self, chat: str, message: str) -> None:
        which = {"chat_id": chat, "message_id": int(message)}
        await self._call("editMessageReplyMarkup", object, json=which)

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _call(self, method: str, result: type[T], seconds: float = 30, **sent: Any) -> T:
        url = f"{self._url}/bot{self._token}/{method}"
        reply = await self._server.request("POST", url, seconds, **sent)
        try:
            answer = msgspec.json.decode(reply.body, type=_Envelope)
            if answer.ok:
                return msgspec.convert(answer.result, result)
        except (msgspec.DecodeError, UnicodeDecodeError):
            reply.check()
            raise ChannelError(_NOT_THE_API) from None
        if reply.status in (401, 404):
            raise ChannelError(_BAD_TOKEN)
        if reply.status == 409:
            raise Contested(_CONTESTED)
        if answer.parameters and answer.parameters.retry_after:
            reply = reply._replace(retry_after=answer.parameters.retry_after)
        reply.check(answer.description.replace(self._token.partition(":")[2], "[withheld]")[:200])
        raise ChannelError(_NOT_THE_API)
