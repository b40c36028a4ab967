"""A turn as one worker has it: its runtime, and its news for the daemon."""

import asyncio
import time
from contextlib import suppress
from typing import cast

from byline.agent import turns
from byline.agent.entries import TurnHalted
from byline.agent.loop import Agent
from byline.agent.projections import Transcript
from byline.agent.session import Session, load_entries
from byline.core import conversation
from byline.core.errors import Conflict
from byline.core.sandbox_kind import SandboxKind
from byline.llm.providers.wire import dumps
from byline.server import views
from byline.server.events import Appended, NoticeEvent, SessionEvent
from byline.server.faults import in_words
from byline.server.services import Services
from byline.server.sessions.news import POLL_SECONDS
from byline.server.sessions.notifier import Notifier
from byline.store import StoreError
from byline.store.sessions import worker_queue
from byline.store.sessions.records import SessionInfo


class WorkerSession:
    """Takes single steps for a session and its subagents, for one run of the workflow."""

    def __init__(self, services: Services, root: SessionInfo, turn: str) -> None:
        """`turn` is the id of the workflow's run."""
        self.turn, self.steps, self.last_used = turn, 0, time.monotonic()
        self.runtime = services.runtime(root.id, root.workspace, root.private, self)
        self._services, self._store, self._root = services, services.store, root
        self._agent = Agent(services.proxy, self.runtime)
        self._news: list[SessionEvent | Appended] = []
        self._transcripts: dict[str, Transcript] = {}  # Kept between steps, though no lease is.
        self._preparing, self._sending, self._is_ready = asyncio.Lock(), asyncio.Lock(), False

    async def step(self, session: str) -> list[str] | None:
        """The subagents that it now waits for, or None if it is over."""
        async with self.runtime.hold(session, self._transcripts.pop(session, None)) as held:
            try:
                if (waiting := await self._step(held)) is not None:
                    self._transcripts[session] = held.entries
                return waiting
            except (StoreError, Conflict):
                raise  # The step is tried again.
            except Exception as error:
                await held.append(TurnHalted(in_words(error, session)))
                return None
            finally:
                with suppress(StoreError):
                    await self._send_news()

    async def _step(self, session: Session) -> list[str] | None:
        if not await self._is_stopped():
            work = asyncio.create_task(self._advance(session))
            try:
                while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                    with suppress(StoreError):  # A command is not cut short for that.
                        await self._send_news()
                        if await self._is_stopped():
                            break
                else:
                    return work.result()
            finally:
                work.cancel()
                await asyncio.wait([work])
        await turns.halt(session)
        return None

    async def _advance(self, session: Session) -> list[str] | None:
        async with self._preparing:
            if not self._is_ready:
                kind = cast(SandboxKind, self._root.sandbox)
                await self.runtime.prepare(self._services.settings(), kind)
                entries = await self._store.read(load_entries, self._root.id)
                self.runtime.begin_turn(entries)
                # Only the daemon knows who is looking. It adds the questions that depend on that.
                notifier = Notifier(self._root.id, entries, is_watched=lambda: True)
                self.runtime.approvals.on_stored = notifier.asked
                self._is_ready = True
        state = await self._agent.step(session)
        if state == "over" and session.id == self._root.id:
            self.runtime.end_turn()
        if state == "waiting":
            return await self._agent.wait(session)
        return None if state == "over" else []

    async def _is_stopped(self) -> bool:
        return bool(await self._store.read(worker_queue.read, self._root.id, "stop"))

    async def _send_news(self) -> None:
        async with self._sending:
            if count := len(self._news):
                body = dumps(self._news)
                await self._store.write(worker_queue.send, self._root.id, "events", body)
                del self._news[:count]

    # The agent's hooks:

    def appended(self, session: Session, start: int) -> None:
        self._news.append(views.appended(session, start))

    def observe(self, session: str, event: conversation.Event | conversation.ToolCall) -> None:
        if shown := views.live_event(session, event):
            self._news.append(shown)

    def warn(self, text: str) -> None:
        self._news.append(NoticeEvent(self._root.id, text, is_warning=True))

    async def approvals_changed(self) -> None:
        """The daemon finds the question in the store, and should have what led up to it."""
        with suppress(StoreError):
            await self._send_news()
