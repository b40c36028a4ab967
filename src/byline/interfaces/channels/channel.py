"""What the tasks of one running channel share."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from byline.core.config.channels import ChannelSettings
from byline.interfaces.channels.adapter import ChatAdapter, Sender
from byline.server.sessions.manager import SessionManager
from byline.store.channels.state import ChannelState, change_state, state_of
from byline.store.db.async_store import AsyncStore

_LONGEST_BACKOFF = 300  # Seconds.
_LONGEST_RETRY_AFTER = 86_400


@dataclass
class Channel:
    """Its tasks pass work to each other through the store. The events only save them a wait."""

    name: str
    settings: ChannelSettings
    manager: SessionManager
    sender: Sender
    chat: ChatAdapter | None  # The same as `sender`, if it is two-way.
    connected: asyncio.Event = field(default_factory=asyncio.Event)
    received: asyncio.Event = field(default_factory=asyncio.Event)
    queued: asyncio.Event = field(default_factory=asyncio.Event)
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)  # Until the message's id is stored.

    @property
    def store(self) -> AsyncStore:
        return self.manager.store

    async def state(self) -> ChannelState:
        return await self.store.read(state_of, self.name)

    async def change(self, **fields: object) -> None:
        await self.store.write(change_state, self.name, **fields)


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    event.clear()


def backoff(failures: int, retry_after: float | None = None) -> float:
    """Seconds until the next try: 1, 2, 4 and so on, and never less than the service asked for."""
    doubled: float = min(2 ** min(failures - 1, 16), _LONGEST_BACKOFF)
    return max(doubled, min(retry_after or 0, _LONGEST_RETRY_AFTER))
