"""A session as this process runs it: its turn, its runtime and its subscribers."""

import asyncio
import math
import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import cast

from msgspec.structs import replace
from sqlalchemy import Connection

from byline.agent import compaction, situation, transcript, turns, unattended
from byline.agent.camera import Camera
from byline.agent.entries import Entry, Note, TurnHalted, encode
from byline.agent.exposure.indexing import index_family
from byline.agent.loop import Agent
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session, hold, load_entries
from byline.agent.tools import dispatch
from byline.agent.tools.background import BackgroundProcess
from byline.agent.tools.processes import ProcessTools
from byline.core import conversation
from byline.core.config import DISABLE
from byline.core.conversation.approval import Approval, Origin
from byline.core.errors import Conflict, NotFound, UsageError
from byline.core.sandbox_kind import SandboxKind
from byline.server import views
from byline.server.event_bus import EventBus
from byline.server.events import Appended, NoticeEvent, StatusEvent
from byline.server.executor import LocalExecutor, Turn
from byline.server.faults import in_words
from byline.server.schemas import NewMessage, ProcessInfo, Sent
from byline.server.services import Services
from byline.server.sessions.follower import Follower
from byline.server.sessions.messages import compose, dequeue
from byline.server.sessions.notifier import Notifier
from byline.server.sessions.questions import PATIENT_ORIGINS, Questions
from byline.server.sessions.screens import Screens
from byline.store import StoreError
from byline.store.sessions import leaders, worker_queue
from byline.store.sessions.approvals import withdraw_all
from byline.store.sessions.records import (
    SessionInfo,
    deactivate,
    find_session,
    make_private,
    set_fields,
    set_first_title,
    title_of,
)
from byline.store.sessions.transcripts import post

_NOW_PRIVATE = (
    "The user has made this session private. You can now reach private paths, and have no network "
    "or connectors. Files that you write become private, though not their names."
)


class SessionRunner:
    """Begins, steers and stops the turns of one session and its subagents."""

    def __init__(self, services: Services, session: str) -> None:
        self.id, self.bus = session, EventBus(session)
        self.questions = Questions(services, session, self.bus)
        self.runtime: SessionRuntime | None = None
        self.screens = Screens(lambda: self.runtime.screens if self.runtime else {})
        self.camera: Camera | None = None  # While a call is under way.
        self.fault: str | None = None  # What ended the last turn, if the store could not be told.
        self.last_used = time.monotonic()
        self._services, self._store = services, services.store
        self._running: tuple[Turn, asyncio.Task[None]] | None = None
        self._changing = asyncio.Lock()
        self._ending = asyncio.Lock()  # So that no steering slips in as a turn ends.
        self.follower = Follower(
            services, session, self.bus, self.questions, self._changing, lambda: self.is_running
        )

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def is_working(self) -> bool:
        is_busy = self.runtime and (self.runtime.is_busy or self.screens.is_taken)
        return bool(self._running or self._changing.locked() or is_busy)

    @property
    def is_in_use(self) -> bool:
        return self.is_working or self.follower.is_following or bool(self.bus.subscribers)

    @property
    def processes(self) -> list[ProcessInfo]:
        return [ProcessInfo(number, it.command, it.url) for number, it in self._alive().items()]

    @property
    def _summarising(self) -> asyncio.Task[None] | None:
        return self._running[1] if self._running and self._running[0].executor else None

    async def prepare(self, workspace: str, private: bool, kind: str) -> SessionRuntime:
        if self.runtime and self.runtime.private != private:
            await self._close_runtime()
        self.runtime = self.runtime or self._services.runtime(self.id, workspace, private, self)
        self.runtime.camera = lambda: self.camera
        self.runtime.approvals.on_stored = self._notify_of_question
        await self.runtime.prepare(self._services.settings(), cast(SandboxKind, kind))
        return self.runtime

    async def send(self, message: NewMessage, origin: Origin, patience: float) -> Sent:
        """Begins a turn, takes up one that was stopped, or steers the one that is under way."""
        if message.attachments and message.text is None:
            raise UsageError("Attachments need a text to go with.")
        if message.detached and self._services.settings().channels:
            patience = math.inf
        while True:
            async with self._changing:
                if not (summarising := self._summarising):
                    return await self._steer_or_begin(message, origin, patience)
            await asyncio.wait([summarising])  # It would read no steering.

    async def take_up(self, info: SessionInfo, patience: float) -> bool:
        """Goes on with a turn that was cut short, never with one that has been stopped."""
        async with self._changing:
            if self.is_running:
                return False
            entries = await self._store.read(load_entries, self.id, 0, info.length)
            request = unattended.request_of(entries)
            waits = unattended.approval_wait(request, self._services.settings())
            if waits or (request and request.origin in PATIENT_ORIGINS):
                patience = math.inf
            if not info.schedule:
                await self.questions.keep_open()
            if await self.follower.catch_up() or self._services.executor.can_join(info):
                if self._services.is_replica:
                    await self._store.write(leaders.take_over, self._services.liveness, self.id)
                await self._start(self._new_turn(), entries, patience)
            else:
                await self._begin(NewMessage(), None, patience)
            return self.is_running

    async def compact(self) -> None:
        """Begins to summarise the conversation, which subscribers follow as they do a turn."""
        async with self._changing:
            if self.is_running:
                raise Conflict("A turn is under way. Stop it first, or wait for it.")
            turn = self._new_turn()
            try:
                if not compaction.on_request(entries := (await turn.session()).entries):
                    raise UsageError("There is nothing new to summarise.")
                info = await self._store.read(find_session, self.id)
                turn.runtime = await self.prepare(info.workspace, info.private, info.sandbox)
                turn.executor = LocalExecutor(self._services.proxy, Agent.compact)
                await self._start(turn, entries, 0)
            finally:
                if not self.is_running:
                    await turn.release()

    async def cancel(self) -> None:
        if self._running:
            turn, task = self._running
            turn.stopping.set()
            await asyncio.wait([task])

    async def refuse_if_led_elsewhere(self) -> None:
        if self._services.is_replica:
            await self._store.read(leaders.refuse_if_led, self._services.liveness, self.id)

    def leave(self) -> None:
        """Drops the turn as it stands, for the next daemon to take up."""
        self.questions.close()
        self.follower.close()
        if self.runtime:
            self.runtime.is_closing = True
        if self._running and not self._running[1].cancelling():
            self._running[1].cancel()

    async def give_up(self, reason: str) -> None:
        """On a turn that was cut short."""
        async with self._hold() as session:
            await turns.halt(session, reason)
            await self._deactivate(session)

    async def add(self, entry: Entry) -> None:
        """At once, or as soon as the turn that is under way has a place for it."""
        await self._store.write(post, self.id, encode(entry))
        async with self._changing, self._ending:
            await self._read_inbox()

    async def stop_process(self, number: int) -> None:
        if not self.runtime or not (process := self._alive().get(number)):
            raise NotFound(f"Session {self.id} has no process {number} running.")
        await self.runtime.get(ProcessTools).processes.stop(process, "the user stopped it")

    async def go_private(self) -> None:
        async with self._changing:
            if (await self._store.read(find_session, self.id)).private:
                return
            if self.is_running:
                raise Conflict("A turn is under way. Stop it first.")
            async with self._hold():
                if stopped := len(self.processes):
                    self.warn(f"Background processes stopped: {stopped}.")
                await self._close_runtime()
                await self._store.write(make_private, self.id)
            await self._store.write(post, self.id, encode(Note(_NOW_PRIVATE)))
            await self._read_inbox()

    async def close_runtime_if_idle(self) -> None:
        """The next turn makes a new one."""
        if not self.is_working:
            async with self._changing:
                await self._close_runtime()

    async def close(self) -> None:
        async with self._changing:
            self.leave()
            if self._running:
                await asyncio.wait([self._running[1]])
            await self._close_runtime()

    # The agent's hooks:

    def appended(self, session: Session, start: int) -> None:
        self.bus.publish(views.appended(session, start))

    def observe(self, session: str, event: conversation.Event | conversation.ToolCall) -> None:
        if shown := views.live_event(session, event):
            self.bus.publish(shown)

    def warn(self, text: str) -> None:
        self.bus.publish(NoticeEvent(self.id, text, is_warning=True))

    async def approvals_changed(self) -> None:
        await self.questions.refresh()
        if self.runtime:
            self.runtime.approvals.notify()

    async def _steer_or_begin(self, message: NewMessage, origin: Origin, patience: float) -> Sent:
        is_led_elsewhere = await self.follower.catch_up()
        if (self.is_running or is_led_elsewhere) and await self._steer(message, origin):
            self.questions.expect(patience)
            return Sent(began=False)
        if is_led_elsewhere:
            await self.follower.catch_up()  # Its end comes before the next one's beginning.
        self.questions.expect(0)
        await self._begin(message, origin, patience)
        return Sent(began=True)

    async def _steer(self, message: NewMessage, origin: Origin) -> bool:
        """False if the turn ended first."""
        if message.text is None:
            return True
        if not (runtime := self.runtime):
            info = await self._store.read(find_session, self.id)
            runtime = await self.prepare(info.workspace, info.private, info.sandbox)
        steering = await compose(message, runtime, self._services.proxy, origin, steers=True)

        def also(connection: Connection) -> None:
            if self.follower.is_following:
                leaders.require_turn(connection, self.id)
            dequeue(message, connection)

        async with self._ending:
            with suppress(leaders.TurnEnded):
                if self.is_running or self.follower.is_following:
                    await self._store.write(post, self.id, encode(steering), also=also)
                    return True
            return False

    async def _begin(self, message: NewMessage, origin: Origin | None, patience: float) -> None:
        """With no origin, nobody asked: the turn is one that was cut short."""
        turn = self._new_turn()
        try:
            session = await turn.session()
            if not origin and transcript.is_answered(session.entries):
                await session.read_inbox()  # Steering may have come just before the crash.
            if not origin and transcript.is_over(session.entries):
                return await self._deactivate(session)
            info = await self._store.read(find_session, self.id)
            if info.active is not None and transcript.is_over(session.entries):
                await self._deactivate(session)  # A crash came between its answer and its end.
            if message.text is None and transcript.is_answered(session.entries):
                raise UsageError(f"Session {self.id} has nothing unfinished. Give it a task.")
            kind = message.sandbox or info.sandbox
            turn.runtime = runtime = await self.prepare(info.workspace, info.private, kind)
            if objection := await self._store.reading(runtime.objection, session.entries):
                raise UsageError(objection)
            title = info.title or title_of(message.text or "")
            activate = partial(self._activate, title, kind, message, origin)
            if message.text is None:
                await turns.resume(session, activate)
            else:
                request = await compose(message, runtime, self._services.proxy, origin)
                attended = not message.detached and (self.bus.is_attended or patience > 0)
                request = replace(request, attended=attended, detached=message.detached)
                notes = situation.time_passed(info.updated, runtime.settings) if info.length else []
                await dispatch.recover_abandoned(session, runtime)
                await turns.begin(session, request, activate, notes)
            runtime.begin_turn(session.entries)
            await self._start(turn, session.entries, patience)
        finally:
            if not self.is_running:
                await turn.release()

    def _new_turn(self) -> Turn:
        return Turn(self.id, self.bus, self._hold, self.approvals_changed)

    async def _start(self, turn: Turn, entries: Sequence[Entry], patience: float) -> None:
        self.fault, self.questions.patience = None, patience
        self.questions.notifier, self.questions.is_led_elsewhere = self._notifier(entries), False
        self.bus.publish(StatusEvent(self.id, running=True))
        self.bus.publish(Appended(self.id, len(entries), len(entries)))
        self._running = turn, asyncio.create_task(self._run(turn))
        await asyncio.sleep(0)  # A task that is cancelled before it starts never cleans up.

    async def _run(self, turn: Turn) -> None:
        try:
            while self._running and self._running[0] is turn:
                await self._execute(turn)
                async with self._ending:
                    if await self._finish(turn):
                        await self._end(turn)
        except (StoreError, Conflict) as error:
            self.fault = self.fault or str(error)
            self.warn(self.fault)
        finally:
            await self._end(turn)
        with suppress(StoreError):  # Whatever is left, `seen` indexes when it is asked.
            await asyncio.to_thread(index_family, self._store.database, self.id)

    async def _execute(self, turn: Turn) -> None:
        try:
            await self.questions.refresh()  # Some may be open from before.
            await (turn.executor or self._services.executor).run(turn)
        except Exception as error:
            self.fault = in_words(error, self.id)
            if turn.executor:  # No `halt` event will tell of it.
                self.warn(self.fault)

    async def _finish(self, turn: Turn) -> bool:
        """False if steering came after the last step, so that the turn must go on."""
        session = await turn.session()
        if self.fault or turn.stopping.is_set():
            await turns.halt(session, self.fault or turns.STOPPED)
        is_halted = isinstance(transcript.latest(session.entries), TurnHalted)
        if self._summarising and not transcript.pending_calls(session.entries):
            await session.read_inbox()  # All that can have come is a mode, a model or a note.
        is_cut = bool(self._summarising or is_halted or self.fault or turn.stopping.is_set())
        try:
            await self._deactivate(session, unless_steered=not is_cut)
        except leaders.Steered:
            return False
        await self.questions.refresh()
        return True

    async def _end(self, turn: Turn) -> None:
        try:
            await turn.release()
        finally:
            if self._running and self._running[0] is turn:
                self._running, self.last_used, self.questions.patience = None, time.monotonic(), 0
                self.bus.publish(StatusEvent(self.id, running=False))

    def _activate(
        self,
        title: str,
        kind: str,
        message: NewMessage,
        origin: Origin | None,
        connection: Connection,
    ) -> None:
        active = os.environ.get(DISABLE, "").strip()
        set_fields(connection, self.id, sandbox=kind, active=active)
        set_first_title(connection, self.id, title)
        dequeue(message, connection)
        if origin:  # A daemon that died may have left a "stop" behind.
            worker_queue.clear(connection, self.id, "events", "stop")
        if self._services.is_replica:
            leaders.claim(connection, self._services.liveness, self.id)
        else:
            worker_queue.clear(connection, self.id, "leader")
        if message.text is not None:  # Or its subagents, their questions.
            withdraw_all(connection, self.id)

    async def _deactivate(self, session: Session, unless_steered: bool = False) -> None:
        """Of all who may come to end a turn, the first tells of it in the inbox."""
        notifier = self._notifier(session.entries)

        def end(connection: Connection) -> None:
            if unless_steered:
                leaders.require_no_steering(connection, self.id)
            if deactivate(connection, self.id):
                notifier.ended(connection, session.entries)
            worker_queue.clear(connection, self.id, "stop", "leader")
            if not self._services.is_replica:  # Or another daemon may yet have to read them.
                worker_queue.clear(connection, self.id, "events")
            withdraw_all(connection, self.id)

        await session.append(also=end)

    def _notifier(self, entries: Sequence[Entry]) -> Notifier:
        return Notifier(self.id, entries, lambda: self.bus.is_watched)

    def _notify_of_question(self, connection: Connection, approval: Approval) -> None:
        self.questions.notifier.asked(connection, approval)

    @asynccontextmanager
    async def _hold(self) -> AsyncIterator[Session]:
        await self.refuse_if_led_elsewhere()  # Workers let go of it between steps.
        async with hold(self._store, self._services.liveness, self.id, self.appended) as session:
            await self.refuse_if_led_elsewhere()  # A turn may have begun meanwhile.
            yield session

    async def _read_inbox(self) -> None:
        if self.is_running:
            return
        with suppress(Conflict):
            async with self._hold() as session:
                if not transcript.pending_calls(session.entries):
                    await session.read_inbox()

    def _alive(self) -> dict[int, BackgroundProcess]:
        return self.runtime.get(ProcessTools).processes.alive if self.runtime else {}

    async def _close_runtime(self) -> None:
        if runtime := self.runtime:
            self.runtime = None
            await runtime.close()
