"""A session as this process runs it: its turn, its workshop and its followers."""

import asyncio
import os
import time
from collections.abc import Coroutine, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from sqlalchemy import Connection

from byline.agent import transcript, turns
from byline.agent.entries import Entry, Note, TurnHalted, encode
from byline.agent.loop import STOPPED, Agent
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session, hold, load_entries
from byline.core import conversation
from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError, Conflict, NotFound, UsageError
from byline.llm.routing.switches import DISABLE
from byline.server import views
from byline.server.event_bus import EventBus
from byline.server.events import NoticeEvent, StatusEvent
from byline.server.faults import in_words
from byline.server.schemas import NewMessage, ProcessInfo, SandboxKind, Sent
from byline.server.services import Services
from byline.server.sessions.messages import compose
from byline.store import StoreError
from byline.store.db.driver import Driver
from byline.store.sessions import worker_queue
from byline.store.sessions.records import family_of, find_session, set_fields, title_of
from byline.store.sessions.transcripts import post, posted

_NOW_PRIVATE = (
    "The user has made this session private. You can now reach private paths, and have no network "
    "or connectors. Files that you write become private, though not their names."
)


class SessionRunner:
    def __init__(self, services: Services, session: str) -> None:
        self.id, self.bus = session, EventBus(session)
        self.runtime: SessionRuntime | None = None
        self.fault: str | None = None  # What ended the last turn, if the store could not be told.
        self.last_used = time.monotonic()
        self._services = services
        self._turn: asyncio.Task[None] | None = None
        self._changing, self._stopping = asyncio.Lock(), asyncio.Event()

    @property
    def is_running(self) -> bool:
        return self._turn is not None

    @property
    def processes(self) -> list[ProcessInfo]:
        alive = self.runtime.background.alive if self.runtime else {}
        return [ProcessInfo(number, it.command, it.url) for number, it in alive.items()]

    @property
    def is_in_use(self) -> bool:
        return bool(self._turn or self._changing.locked() or self.bus.subscribers or self.processes)

    async def furnish(self, workspace: Path, private: bool, kind: SandboxKind) -> SessionRuntime:
        shared = self._services
        if self.runtime and self.runtime.private != private:
            await self._clear_out()
        self.runtime = self.runtime or SessionRuntime(
            shared.home, shared.database, self.id, workspace, private, self
        )
        await self.runtime.prepare(shared.settings(), kind)
        return self.runtime

    async def send(self, message: NewMessage, unasked: bool = False) -> Sent:
        """Begins a turn, takes one up, or steers the one that is under way.

        `unasked` takes up only a turn that was cut short, never one that has been stopped.
        """
        if message.attachments and message.text is None:
            raise UsageError("Attachments need a text to go with.")
        async with self._changing:
            if self.is_running:
                if message.text is None:
                    return Sent(began=False)
                runtime = self.runtime or await self._furnish_as_stored()
                steering = await compose(message, runtime, steers=True)
                if self.is_running:
                    post(self._services.database, self.id, encode(steering))
                    return Sent(began=False)
            with ExitStack() as stack:
                session = stack.enter_context(self.hold(self.id))
                if unasked and transcript.is_over(session.entries):
                    session.append(also=self._deactivate)
                    return Sent(began=False)
                runtime = await self._begin(session, message)
                if self._services.workers:
                    if not unasked:  # A daemon that died may have left a "stop" behind.
                        self._clear_mail()
                    self.follow_workers()
                else:
                    self._start(self._run(session, runtime, stack.pop_all()))
            await asyncio.sleep(0)  # A task that is cancelled before it starts never cleans up.
            return Sent(began=True)

    def follow_workers(self) -> None:
        self._start(self._hand_over())

    async def stop_process(self, number: int) -> None:
        if not self.runtime or not (running := self.runtime.background.alive.get(number)):
            raise NotFound(f"Session {self.id} has no process {number} running.")
        await self.runtime.background.stop(running, "the user stopped it")

    def leave(self) -> None:
        """Drops the turn as it stands, for the next daemon to take up."""
        if self.runtime:
            self.runtime.is_closing = True
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def cancel(self) -> None:
        if turn := self._turn:
            if self._services.workers:
                self._stopping.set()
            elif not turn.cancelling():
                turn.cancel()
            await asyncio.wait([turn])

    def add(self, entry: Entry) -> None:
        """At once, or as soon as the turn that is under way has a place for it."""
        post(self._services.database, self.id, encode(entry))
        with suppress(Conflict), self.hold(self.id) as session:
            if not transcript.pending_calls(session.entries):
                session.take_post()

    async def go_private(self) -> None:
        database = self._services.database
        async with self._changing:
            if find_session(database, self.id).private:
                return
            if self.is_running:
                raise Conflict("A turn is under way. Stop it first.")
            with self.hold(self.id):
                if stopped := len(self.processes):
                    self.warn(f"Background processes stopped: {stopped}.")
                await self._clear_out()
                family = family_of(database, self.id)
                with database.write() as connection:
                    set_fields(connection, *family, private=True)
            self.add(Note(_NOW_PRIVATE))

    async def close(self) -> None:
        async with self._changing:
            self.leave()
            await self.cancel()
            await self._clear_out()

    def give_up(self, reason: str, by_user: bool = False) -> None:
        """On a turn that was cut short."""
        with self.hold(self.id) as session:
            halted = (
                [] if transcript.is_over(session.entries) else [TurnHalted(reason, by_user=by_user)]
            )
            session.append(*halted, also=self._deactivate)

    # What the agent needs of it:

    def hold(self, session: str) -> AbstractContextManager[Session]:
        return hold(self._services.database, self._services.liveness, session, self._appended)

    def observe(self, session: str, event: conversation.Event | conversation.ToolCall) -> None:
        if shown := views.passing(session, event):
            self.bus.publish(shown)

    def warn(self, text: str) -> None:
        self.bus.publish(NoticeEvent(self.id, text, is_warning=True))

    async def ask(self, approval: Approval) -> Answer | None:
        return await self.bus.ask(approval)

    def _appended(self, session: Session, start: int) -> None:
        for number, event in views.lasting(session.id, session.entries, start):
            self.bus.publish(event, number)

    async def _begin(self, session: Session, message: NewMessage) -> SessionRuntime:
        database = self._services.database
        info = find_session(database, self.id)
        if message.text is None and transcript.is_answered(session.entries):
            raise UsageError(f"Session {self.id} has nothing unfinished. Give it a task.")
        kind = message.sandbox or cast(SandboxKind, info.sandbox)
        runtime = await self.furnish(Path(info.workspace), info.private, kind)
        if objection := runtime.objection():
            raise UsageError(objection)
        fields = {"sandbox": kind, "active": os.environ.get(DISABLE, "").strip()}
        if not info.title:
            fields["title"] = title_of(message.text or "")

        def activate(connection: Connection) -> None:
            set_fields(connection, self.id, **fields)

        if message.text is None:
            turns.resume(session, activate)
        else:
            turns.ask(session, await compose(message, runtime, steers=False), activate)
        runtime.begin_turn(session.entries)
        return runtime

    async def _furnish_as_stored(self) -> SessionRuntime:
        info = find_session(self._services.database, self.id)
        kind = cast(SandboxKind, info.sandbox)
        return await self.furnish(Path(info.workspace), info.private, kind)

    def _start(self, turn: Coroutine[None, None, None]) -> None:
        self.fault = None
        self._stopping.clear()
        self.bus.publish(StatusEvent(self.id, running=True))
        self._turn = asyncio.create_task(turn)

    def _end(self) -> None:
        self._turn, self.last_used = None, time.monotonic()
        self.bus.publish(StatusEvent(self.id, running=False))

    async def _hand_over(self) -> None:
        """If this is cancelled, the workers go on, and the next daemon follows them."""
        workers, database = self._services.workers, self._services.database
        assert workers is not None
        try:
            reason = STOPPED
            try:
                await workers.run(self.id, self.bus, self._stopping)
                while posted(database, self.id)[0] and not self._is_halted():  # Late steering.
                    await workers.run(self.id, self.bus, self._stopping)
            except StoreError:
                raise
            except BylineError as error:
                reason = str(error)
            self.give_up(reason, by_user=reason == STOPPED)  # Which adds nothing if it is over.
            self._clear_mail()  # Only now, since a worker that still has it must find the "stop".
        except (StoreError, Conflict) as error:
            self.fault = str(error)
            self.warn(self.fault)
        finally:
            self._end()

    def _clear_mail(self) -> None:
        with Driver(self._services.database) as driver:
            worker_queue.clear(driver, self.id)

    def _is_halted(self) -> bool:
        entries = load_entries(self._services.database, self.id)
        return self._stopping.is_set() or isinstance(transcript.latest(entries), TurnHalted)

    async def _run(self, session: Session, runtime: SessionRuntime, holding: ExitStack) -> None:
        # Nothing is awaited after the last step, so no steering can slip in and go unread.
        with holding:
            try:
                with self._faults_recorded(session), suppress(asyncio.CancelledError):
                    await (agent := Agent(self._services.proxy, runtime)).run(session)
                    await runtime.end_turn()
                    await agent.run(session)  # For any steering that came meanwhile.
                if not runtime.is_closing:
                    session.append(also=self._deactivate)
            except StoreError as error:
                self.fault = self.fault or str(error)
                self.warn(self.fault)
        self._end()

    @contextmanager
    def _faults_recorded(self, session: Session) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.fault = in_words(error, self.id)
            session.append(TurnHalted(self.fault))

    def _deactivate(self, connection: Connection) -> None:
        set_fields(connection, self.id, active=None)

    async def _clear_out(self) -> None:
        if runtime := self.runtime:
            self.runtime = None
            await runtime.close()
