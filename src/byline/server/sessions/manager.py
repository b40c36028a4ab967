"""The session service. The API, the page and the scheduler all go through it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from byline.agent.entries import ModeChoice, ModelChoice
from byline.agent.screens import TakeOver
from byline.agent.session import rows
from byline.agent.turns import STOPPED
from byline.core.conversation.approval import Answer, ApprovalDecision, FieldValue, Origin
from byline.core.errors import Conflict, NotFound, UsageError
from byline.core.mode import Mode
from byline.llm.routing import resolve
from byline.sandbox.boundary import Boundary
from byline.server.event_bus import Subscriber
from byline.server.events import Appended
from byline.server.schemas import NewMessage, NewModel, NewSession, Sent
from byline.server.services import Services
from byline.server.sessions.messages import split_private_command
from byline.server.sessions.mode import set_mode
from byline.server.sessions.queries import SessionQueries
from byline.server.sessions.questions import PATIENT_ORIGINS
from byline.server.sessions.runner import SessionRunner
from byline.server.sessions.subscription import Subscription
from byline.store import Database
from byline.store.sessions import approvals, inbox
from byline.store.sessions.records import SessionInfo, add_session, find_session, new_id, root_of
from byline.store.sessions.transcripts import add_entries


class SessionManager:
    """Sends to, subscribes to, decides for and cancels the sessions that this process runs."""

    def __init__(self, services: Services) -> None:
        self.services, self.store = services, services.store
        self.runners: dict[str, SessionRunner] = {}
        self.queries = SessionQueries(services, self.runners)

    async def create(self, new: NewSession) -> SessionInfo:
        """Nothing is stored unless a turn could begin."""
        workspace, settings = str(self.workspace(new.workspace)), self.services.settings()
        if new.model:
            resolve(new.model, settings)
        elif settings.default:
            try:
                resolve(settings.default, settings)
            except UsageError as error:
                raise UsageError(f"{self.services.home.config}: default: {error}") from None
        runner = SessionRunner(self.services, new_id())
        await runner.prepare(workspace, new.private, new.sandbox)

        def add(database: Database) -> None:
            facts = {"private": new.private, "sandbox": new.sandbox}
            with database.write() as connection:
                add_session(connection, runner.id, workspace, "", **facts)
                if (mode := new.mode or settings.mode) != "auto":
                    add_entries(connection, runner.id, 0, rows([ModeChoice(mode)]))

        await self.store.write(add)
        self.runners[runner.id] = runner
        if new.model:
            await runner.add(ModelChoice(new.model, new.by))
        return await self.find(runner.id)

    async def find(self, prefix: str) -> SessionInfo:
        return await self.store.read(find_session, prefix)

    async def send(
        self, info: SessionInfo, message: NewMessage, origin: Origin, patience: float = 0
    ) -> Sent:
        runner = await self.own_runner(info)
        if (rest := split_private_command(message.text)) is not None:
            await runner.go_private()
            if not (rest or message.attachments):
                return Sent(began=False)
            message = replace(message, text=rest)
        return await runner.send(
            message, origin, math.inf if origin in PATIENT_ORIGINS else patience
        )

    @asynccontextmanager
    async def subscribe(
        self, info: SessionInfo, after: int | None, attends: bool
    ) -> AsyncIterator[Subscription]:
        """To its events with ids above `after`, or from now on, and its subagents' as they come."""
        runner = self.runner(await self._root(info))
        bus = runner.bus
        await runner.follower.start()  # So that it is not sent what `after` has passed.
        subscriber, length = Subscriber(info.id, attends), bus.lengths.get(info.id, info.length)
        subscriber.put(Appended(info.id, length, length))  # So that stored events come first.
        with bus.subscribed(subscriber):
            await runner.follower.start()  # So that another daemon knows that it is there.
            yield Subscription(self.services, bus, subscriber, length if after is None else after)

    async def decide(
        self,
        approval: str,
        answer: Answer,
        origin: Origin,
        values: dict[str, FieldValue] | None = None,
    ) -> None:
        """Answers a question, whichever process is waiting for it."""
        decision, liveness = (
            ApprovalDecision(answer, origin, values or None),
            self.services.liveness,
        )
        asked = [it for it in await self.store.reading(self.queries.approvals) if it.id == approval]
        root = await self.store.write(approvals.answer, liveness, approval, decision)
        await self.store.write(inbox.mark_question_read, root, approval)
        if (runner := self.runners.get(root)) and runner.runtime:
            if decision.allows and asked and asked[0].kind == TakeOver.kind:
                with suppress(NotFound):  # To have finished with a screen is to hand it back.
                    await runner.screens.shared(asked[0].subject).hand_back()
            await runner.approvals_changed()

    async def cancel(self, info: SessionInfo) -> None:
        if (runner := await self.own_runner(info)).is_running:
            await runner.cancel()
        elif await runner.follower.stop_turn():
            return
        elif await self.store.reading(self.services.is_running, info):
            raise Conflict(f"Another process is running session {info.id}. Stop it there.")
        elif info.active is not None:
            await runner.give_up(STOPPED)

    async def choose(self, info: SessionInfo, new: NewModel) -> None:
        if new.model is not None:
            resolve(new.model, self.services.settings())
        await (await self.own_runner(info)).add(ModelChoice(new.model, new.by))

    async def set_mode(self, info: SessionInfo, mode: Mode) -> None:
        """It holds from the next tool call, for the session's subagents too."""
        await set_mode(self.services, await self.own_runner(info), mode)

    def runner(self, root: str) -> SessionRunner:
        if root not in self.runners:
            self.runners[root] = SessionRunner(self.services, root)
        self.runners[root].last_used = time.monotonic()
        return self.runners[root]

    async def own_runner(self, info: SessionInfo) -> SessionRunner:
        if (root := await self._root(info)) != info.id:
            raise UsageError(f"Session {info.id} is a subagent of {root}. Name that one.")
        return self.runner(root)

    def workspace(self, folder: str) -> Path:
        if not Path(folder).is_absolute() or "\0" in folder:
            raise UsageError("workspace must be an absolute path.")
        return Boundary.around(Path(folder), self.services.home).workspace

    async def close(self) -> None:
        await asyncio.gather(*(runner.close() for runner in self.runners.values()))

    async def _root(self, info: SessionInfo) -> str:
        return await self.store.read(root_of, info) if info.parent else info.id
