"""Changing a session's mode."""

from byline.agent.entries import ModeChoice
from byline.agent.modes import ModeReader
from byline.core.mode import Mode
from byline.server.sessions.runner import SessionRunner
from byline.store.db.async_store import AsyncStore


async def set_mode(store: AsyncStore, runner: SessionRunner, mode: Mode) -> None:
    if await store.read(ModeReader(runner.id).read) != mode:
        await runner.add(ModeChoice(mode))
