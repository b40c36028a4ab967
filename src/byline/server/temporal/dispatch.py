"""The daemon's end: it hands a turn to the workers, and follows it through the store."""

import asyncio
import time
from contextlib import suppress

import msgspec
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from byline.core.config.settings import Temporal
from byline.core.conversation.approval import Approval
from byline.core.errors import BylineError
from byline.llm.providers.wire import dumps
from byline.server.event_bus import EventBus
from byline.server.events import NoticeEvent, SessionEvent
from byline.server.temporal.worker_session import POLL_SECONDS
from byline.server.temporal.workflow import SILENCE, TurnWorkflow
from byline.store import Database, StoreError
from byline.store.db.driver import Driver
from byline.store.sessions import worker_queue

_UNTAKEN = "No worker has taken this turn up yet. Is `byline worker` running?"
_events = msgspec.json.Decoder(list[tuple[int | None, SessionEvent]])


class Dispatcher:
    def __init__(self, client: Client, temporal: Temporal, database: Database) -> None:
        self._client, self._temporal, self._database = client, temporal, database

    async def run(self, session: str, bus: EventBus, stopping: asyncio.Event) -> None:
        """Until the turn is over, or nobody has heeded `stopping`. It joins one under way."""
        relay = _Relay(self._database, session, bus)
        ending = asyncio.create_task(self._see_through(session))
        began, stopped_at, has_warned = time.monotonic(), None, False
        try:
            while not ending.done():
                await asyncio.wait([ending], timeout=POLL_SECONDS)
                with suppress(StoreError):  # The workers wait for it too.
                    relay.pass_on()
                    if stopping.is_set() and stopped_at is None:
                        relay.send("stop")
                        stopped_at = time.monotonic()
                if stopped_at and time.monotonic() - stopped_at > SILENCE.total_seconds():
                    with suppress(RPCError):
                        await self._client.get_workflow_handle(_id_of(session)).terminate()
                    return
                if (
                    not (relay.has_news or has_warned)
                    and time.monotonic() - began > SILENCE.total_seconds()
                ):
                    bus.publish(NoticeEvent(session, _UNTAKEN, is_warning=True))
                    has_warned = True
            ending.result()
        finally:
            ending.cancel()
            relay.close()

    async def _see_through(self, session: str) -> None:
        while True:
            try:
                return await self._client.execute_workflow(
                    TurnWorkflow.run,
                    session,
                    id=_id_of(session),
                    task_queue=self._temporal.queue,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                )
            except WorkflowFailureError:
                raise BylineError("The turn's workflow was ended in Temporal.") from None
            except RPCError:  # It is away. A turn that has ended meanwhile just ends again.
                await asyncio.sleep(1)


def _id_of(session: str) -> str:
    return f"turn-{session}"


class _Relay:
    def __init__(self, database: Database, session: str, bus: EventBus) -> None:
        self.has_news = False
        self._database, self._session, self._feed = database, session, bus
        self._asking: dict[str, asyncio.Task[None]] = {}

    def pass_on(self) -> None:
        with Driver(self._database) as driver:
            letters = worker_queue.read(driver, self._session, ["events", "question"])
            worker_queue.discard(driver, [it for it in letters if it.topic == "events"])
        self.has_news |= bool(letters)
        for letter in letters:
            if letter.topic == "events":
                for number, event in _events.decode(letter.body):
                    self._feed.publish(event, number)
            elif letter.body not in self._asking:
                self._asking[letter.body] = asyncio.create_task(self._ask(letter))

    async def _ask(self, letter: worker_queue.WorkerMessage) -> None:
        """The question stays until it is answered, for a daemon that is started afresh."""
        approval = msgspec.json.decode(letter.body, type=Approval)
        answer = await self._feed.ask(approval)
        with suppress(StoreError), Driver(self._database) as driver:
            worker_queue.send(driver, self._session, "answer", dumps((approval.id, answer)))
            worker_queue.discard(driver, [letter])

    def send(self, topic: worker_queue.Topic, body: str = "") -> None:
        with Driver(self._database) as driver:
            worker_queue.send(driver, self._session, topic, body)

    def close(self) -> None:
        for asking in self._asking.values():
            asking.cancel()
