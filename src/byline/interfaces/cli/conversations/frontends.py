"""Choosing the front end that suits where the output goes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from byline.interfaces.cli.conversations.client import ChatClient
from byline.interfaces.cli.conversations.frontend import Frontend
from byline.interfaces.cli.conversations.plain import PlainFrontend
from byline.interfaces.cli.terminal.output import can_redraw


@asynccontextmanager
async def open_frontend(chat: ChatClient, as_json: bool = False) -> AsyncIterator[Frontend]:
    if as_json or not can_redraw():
        yield PlainFrontend(chat, stream_answer=not as_json)
        return
    from byline.interfaces.cli.conversations.live import LiveFrontend  # Scripts never load it.

    async with LiveFrontend(chat).running() as frontend:
        yield frontend
