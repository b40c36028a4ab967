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
from byline.agent.entries import Entry, Halted, Noted, encode
from byline.agent.loop import STOPPED, Agent
from byline.agent.runtime import Workshop
from byline.agent.session import Session, hold, load_entries
from byline.core import conversation
from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import BylineError, Conflict, NotFound, UsageError
from byline.llm.routing.switches import DISABLE
from byline.server import views
from byline.server.event_bus import Feed
from byline.server.events import Notice, Status
from byline.server.faults import in_words
from byline.server.schemas import NewMessage, Process, SandboxKind, Sent
from byline.server.services import Facilities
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


class Room:
    def __init__(self, facilities: Facilities, session: str) -> None:
        self.id, self.feed = session, Feed(session)
        self.workshop: Workshop | None = None
        self.fault: str | None = None  # What ended the last turn, if the store could not be told.
        self.last_used = time.monotonic()
        self._facilities = facilities
        self._turn: asyncio.Task[None] | None = None
        self._changing, self._stopping = asyncio.Lock(), asyncio.Event()

    @property
    def is_running(self) -> bool:
        return self._turn is not None

    @property
    def processes(self) -> list[Process]:
        alive = self.workshop.background.alive if self.workshop else {}
        return [Process(number, it.command, it.url) for number, it in alive.items()]

    @property
    def is_in_use(self) -> bool:
        return bool(self._turn or self._changing.locked() or self.feed.followers or self.processes)

    async def furnish(self, workspace: Path, private: bool, kind: SandboxKind) -> Workshop:
        shared = self._facilities
        if self.workshop and self.workshop.private != private:
            await self._clear_out()
        self.workshop = self.workshop or Workshop(
            shared.home, shared.database, self.id, workspace, private, self
        )
        await self.workshop.prepare(shared.settings(), kind)
        return self.workshop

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
                workshop = self.workshop or await self._furnish_as_stored()
                steering = await compose(message, workshop, steers=True)
                if self.is_running:
                    post(self._facilities.database, self.id, encode(steering))
                    return Sent(began=False)
            with ExitStack() as stack:
                session = stack.enter_context(self.hold(self.id))
                if unasked and transcript.is_over(session.entries):
                    session.append(also=self._deactivate)
                    return Sent(began=False)
                workshop = await self._begin(session, message)
                if self._facilities.workers:
                    if not unasked:  # A daemon that died may have left a "stop" behind.
                        self._clear_mail()
                    self.follow_workers()
                else:
                    self._start(self._run(session, workshop, stack.pop_all()))
            await asyncio.sleep(0)  # A task that is cancelled before it starts never cleans up.
            return Sent(began=True)

    def follow_workers(self) -> None:
        self._start(self._hand_over())

    async def stop_process(self, number: int) -> None:
        if not self.workshop or not (running := self.workshop.background.alive.get(number)):
            raise NotFound(f"Session {self.id} has no process {number} running.")
        await self.workshop.background.stop(running, "the user stopped it")

    def leave(self) -> None:
        """Drops the turn as it stands, for the next daemon to take up."""
        if self.workshop:
            self.workshop.is_closing = True
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def cancel(self) -> None:
        if turn := self._turn:
            if self._facilities.workers:
                self._stopping.set()
            elif not turn.cancelling():
                turn.cancel()
            await asyncio.wait([turn])

    def add(self, entry: Entry) -> None:
        """At once, or as soon as the turn that is under way has a place for it."""
        post(self._facilities.database, self.id, encode(entry))
        with suppress(Conflict), self.hold(self.id) as session:
            if not transcript.pending_calls(session.entries):
                session.take_post()

    async def go_private(self) -> None:
        database = self._facilities.database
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
            self.add(Noted(_NOW_PRIVATE))

    async def close(self) -> None:
        async with self._changing:
            self.leave()
            await self.cancel()
            await self._clear_out()

    def give_up(self, reason: str, by_user: bool = False) -> None:
        """On a turn that was cut short."""
        with self.hold(self.id) as session:
            halted = (
                [] if transcript.is_over(session.entries) else [Halted(reason, by_user=by_user)]
            )
            session.append(*halted, also=self._deactivate)

    # What the agent needs of it:

    def hold(self, session: str) -> AbstractContextManager[Session]:
        return hold(self._facilities.database, self._facilities.presence, session, self._appended)

    def observe(self, session: str, event: conversation.Event | conversation.ToolCall) -> None:
        if shown := views.passing(session, event):
            self.feed.publish(shown)

    def warn(self, text: str) -> None:
        self.feed.publish(Notice(self.id, text, is_warning=True))

    async def ask(self, approval: Approval) -> Answer | None:
        return await self.feed.ask(approval)

    def _appended(self, session: Session, start: int) -> None:
        for number, event in views.lasting(session.id, session.entries, start):
            self.feed.publish(event, number)

    async def _begin(self, session: Session, message: NewMessage) -> Workshop:
        database = self._facilities.database
        info = find_session(database, self.id)
        if message.text is None and transcript.is_answered(session.entries):
            raise UsageError(f"Session {self.id} has nothing unfinished. Give it a task.")
        kind = message.sandbox or cast(SandboxKind, info.sandbox)
        workshop = await self.furnish(Path(info.workspace), info.private, kind)
        if objection := workshop.objection():
            raise UsageError(objection)
        fields = {"sandbox": kind, "active": os.environ.get(DISABLE, "").strip()}
        if not info.title:
            fields["title"] = title_of(message.text or "")

        def activate(connection: Connection) -> None:
            set_fields(connection, self.id, **fields)

        if message.text is None:
            turns.resume(session, activate)
        else:
            turns.ask(session, await compose(message, workshop, steers=False), activate)
        workshop.begin_turn(session.entries)
        return workshop

    async def _furnish_as_stored(self) -> Workshop:
        info = find_session(self._facilities.database, self.id)
        kind = cast(SandboxKind, info.sandbox)
        return await self.furnish(Path(info.workspace), info.private, kind)

    def _start(self, turn: Coroutine[None, None, None]) -> None:
        self.fault = None
        self._stopping.clear()
        self.feed.publish(Status(self.id, running=True))
        self._turn = asyncio.create_task(turn)

    def _end(self) -> None:
        self._turn, self.last_used = None, time.monotonic()
        self.feed.publish(Status(self.id, running=False))

    async def _hand_over(self) -> None:
        """If this is cancelled, the workers go on, and the next daemon follows them."""
        workers, database = self._facilities.workers, self._facilities.database
        assert workers is not None
        try:
            reason = STOPPED
            try:
                await workers.run(self.id, self.feed, self._stopping)
                while posted(database, self.id)[0] and not self._is_halted():  # Late steering.
                    await workers.run(self.id, self.feed, self._stopping)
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
        with Driver(self._facilities.database) as driver:
            worker_queue.clear(driver, self.id)

    def _is_halted(self) -> bool:
        entries = load_entries(self._facilities.database, self.id)
        return self._stopping.is_set() or isinstance(transcript.latest(entries), Halted)

    async def _run(self, session: Session, workshop: Workshop, holding: ExitStack) -> None:
        # Nothing is awaited after the last step, so no steering can slip in and go unread.
        with holding:
            try:
                with self._faults_recorded(session), suppress(asyncio.CancelledError):
                    await (agent := Agent(self._facilities.proxy, workshop)).run(session)
                    await workshop.end_turn()
                    await agent.run(session)  # For any steering that came meanwhile.
                if not workshop.is_closing:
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
            session.append(Halted(self.fault))

    def _deactivate(self, connection: Connection) -> None:
        set_fields(connection, self.id, active=None)

    async def _clear_out(self) -> None:
        if workshop := self.workshop:
            self.workshop = None
            await workshop.close()
