"""Where a turn's steps are taken: in this process, or on workers."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from typing import Protocol

from byline.agent.loop import Agent
from byline.agent.proxy_client import ModelClient
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.server.event_bus import EventBus
from byline.store.sessions.records import SessionInfo


@dataclass
class Turn:
    """A turn that has begun, as an executor is given it."""

    id: str  # Its session's.
    bus: EventBus
    hold: Callable[[], AbstractAsyncContextManager[Session]]
    show_approvals: Callable[[], Awaitable[None]]
    runtime: SessionRuntime | None = None  # None if it is joined while workers run it.
    executor: "Executor | None" = None  # In place of the usual one.
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    _held: Session | None = None
    _holding: AsyncExitStack = field(default_factory=AsyncExitStack)

    async def session(self) -> Session:
        """Takes hold of it, if need be, until `release`."""
        self._held = self._held or await self._holding.enter_async_context(self.hold())
        return self._held

    async def release(self) -> None:
        self._held = None
        await self._holding.aclose()


class Executor(Protocol):
    """Takes a turn's steps."""

    async def run(self, turn: Turn) -> None:
        """Until it is over or `stopping` is set. If cancelled, it leaves the turn as it stands."""

    def is_running_unheld(self, info: SessionInfo) -> bool:
        """Whether its turn goes on even at a moment when no process holds the session."""

    def can_join(self, info: SessionInfo) -> bool:
        """Whether `run` can follow its turn while another process holds the session."""


class LocalExecutor:
    """Takes steps in this process, holding the session throughout."""

    def __init__(
        self, model: ModelClient, work: Callable[[Agent, Session], Awaitable[None]] = Agent.run
    ) -> None:
        self._model, self._work = model, work

    async def run(self, turn: Turn) -> None:
        assert turn.runtime is not None
        work = asyncio.create_task(self._run(await turn.session(), turn.runtime))
        stop = asyncio.create_task(turn.stopping.wait())
        stop.add_done_callback(lambda _: work.cancel())
        try:
            await work
        except asyncio.CancelledError:
            if turn.runtime.is_closing or not turn.stopping.is_set():
                raise
        finally:
            stop.cancel()

    def is_running_unheld(self, info: SessionInfo) -> bool:
        return False

    def can_join(self, info: SessionInfo) -> bool:
        return False

    async def _run(self, session: Session, runtime: SessionRuntime) -> None:
        await self._work(Agent(self._model, runtime), session)
        runtime.end_turn()
