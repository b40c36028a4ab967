"""From what the user sent to an entry of the transcript."""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

from byline.agent.context.attachments import attach
from byline.agent.entries import UserMessage
from byline.agent.runtime import SessionRuntime
from byline.agent.tools.base import from_files
from byline.core.conversation import Content, Message, Text
from byline.core.conversation.approval import Origin
from byline.core.errors import BylineError, UsageError, describe
from byline.sandbox.files import read_file
from byline.server.schemas import Attachment, NewMessage

_LONGEST_TEXT = 400_000  # Bytes of one attachment.


async def compose(
    message: NewMessage, runtime: SessionRuntime, origin: Origin | None, steers: bool = False
) -> UserMessage:
    if not (message.text or "").strip():
        raise UsageError("Say what to do.")
    parts: list[Content] = [Text(message.text or "")]
    paths, names = [], []
    for attachment in message.attachments:
        try:
            name, data, path = await _read(attachment, runtime)
            parts += await asyncio.to_thread(attach, name, data, budget=_LONGEST_TEXT)
        except (BylineError, OSError) as error:
            which = attachment.path or attachment.name
            raise UsageError(f"Cannot attach {which}: {describe(error)}") from None
        names.append(name)
        if path:
            paths.append(path)
    return UserMessage(
        Message("user", tuple(parts)), from_files(*paths), steers, tuple(names), origin
    )


async def _read(attachment: Attachment, runtime: SessionRuntime) -> tuple[str, bytes, Path | None]:
    if attachment.path is None:
        if attachment.data is None:
            raise UsageError("It needs a path, or else data.")
        return attachment.name, attachment.data, None
    if "\0" in attachment.path:
        raise UsageError("A path cannot hold a NUL character.")
    path = Path(os.path.realpath(runtime.workspace / attachment.path))
    if runtime.privacy.boundary.hides(path):
        raise UsageError("It is among Byline's own files, which hold keys.")
    async with AsyncExitStack() as stack:
        if not runtime.private:  # A private command may be writing it just now.
            stack.push_async_callback((await runtime.privacy.claim(path)).release)
        if await asyncio.to_thread(runtime.is_withheld, path):
            raise UsageError("It is private. Use --private, or type /private.")
        try:
            data = await asyncio.to_thread(read_file, path.parent, path)
        except OSError as error:
            raise UsageError(f"{error.strerror}.") from None
    return Path(attachment.path).name, data, path
