"""A turn as one worker has it: its workshop, and its line to the daemon."""

import asyncio
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import cast

import msgspec

from byline.agent import transcript
from byline.agent.entries import TurnHalted
from byline.agent.loop import STOPPED, Agent
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session, hold, load_entries
from byline.core import conversation
from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import Conflict
from byline.llm.providers.wire import dumps
from byline.server import views
from byline.server.events import NoticeEvent, SessionEvent
from byline.server.faults import in_words
from byline.server.schemas import SandboxKind
from byline.server.services import Services
from byline.store import StoreError
from byline.store.db.driver import Driver
from byline.store.sessions import worker_queue
from byline.store.sessions.records import SessionInfo

POLL_SECONDS = 0.15
_PATIENCE_SECONDS = 360  # For a daemon that is away. One that is there answers sooner.


class WorkerSession:
    def __init__(self, services: Services, root: SessionInfo, turn: str) -> None:
        """`turn` is the id of the workflow's run."""
        self.turn, self.steps, self.last_used = turn, 0, time.monotonic()
        self._services, self._root = services, root
        self._news: list[
            tuple[int | None, SessionEvent]
        ] = []  # Those that last have their numbers.
        self._preparing, self._is_ready = asyncio.Lock(), False
        self.runtime = SessionRuntime(
            services.home, services.database, root.id, Path(root.workspace), root.private, self
        )

    async def step(self, session: str) -> list[str] | None:
        """The subagents that it now waits for, or None if it is over."""
        with self.hold(session) as held:
            try:
                return await self._step(held)
            except (StoreError, Conflict):
                raise  # The step is tried again.
            except Exception as error:
                held.append(TurnHalted(in_words(error, session)))
                return None
            finally:
                with suppress(StoreError):
                    self._send_news()

    async def close(self) -> None:
        await self.runtime.close()

    async def _step(self, session: Session) -> list[str] | None:
        if not self._is_stopped():
            work = asyncio.create_task(self._advance(session))
            try:
                while not (await asyncio.wait([work], timeout=POLL_SECONDS))[0]:
                    with suppress(StoreError):  # A command is not cut short for that.
                        self._send_news()
                        if self._is_stopped():
                            break
                else:
                    return work.result()
            finally:
                work.cancel()
                await asyncio.wait([work])
        if not transcript.is_over(session.entries):
            session.append(TurnHalted(STOPPED, by_user=True))
        return None

    async def _advance(self, session: Session) -> list[str] | None:
        agent = Agent(self._services.proxy, self.runtime)
        async with self._preparing:
            if not self._is_ready:
                kind = cast(SandboxKind, self._root.sandbox)
                await self.runtime.prepare(self._services.settings(), kind)
                self.runtime.begin_turn(load_entries(session.database, self._root.id))
                self._is_ready = True
        state = await agent.step(session)
        if state == "over" and session.id == self._root.id:
            await self.runtime.end_turn()
        if state == "waiting":
            return agent.wake_subagents(session)
        return None if state == "over" else []

    def _is_stopped(self) -> bool:
        with Driver(self._services.database) as driver:
            return bool(worker_queue.read(driver, self._root.id, ["stop"]))

    def _send_news(self) -> None:
        if self._news:
            with Driver(self._services.database) as driver:
                worker_queue.send(driver, self._root.id, "events", dumps(self._news))
            self._news = []

    # What the agent needs of it:

    def hold(self, session: str) -> AbstractContextManager[Session]:
        return hold(self._services.database, self._services.liveness, session, self._appended)

    def _appended(self, session: Session, start: int) -> None:
        self._news += views.lasting(session.id, session.entries, start)

    def observe(self, session: str, event: conversation.Event | conversation.ToolCall) -> None:
        if shown := views.passing(session, event):
            self._news.append((None, shown))

    def warn(self, text: str) -> None:
        self._news.append((None, NoticeEvent(self._root.id, text, is_warning=True)))

    async def ask(self, approval: Approval) -> Answer | None:
        self._send_news()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with Driver(self._services.database) as driver:
            worker_queue.send(driver, self._root.id, "question", dumps(approval))
            while time.monotonic() < deadline:
                await asyncio.sleep(POLL_SECONDS)
                for letter in worker_queue.read(driver, self._root.id, ["answer"]):
                    asked, answer = msgspec.json.decode(letter.body, type=tuple[str, Answer | None])
                    if asked == approval.id:
                        return answer
        return None
