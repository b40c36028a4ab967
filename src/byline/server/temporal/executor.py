"""The daemon's end: it hands a turn to the workers, and follows it through the store."""

import asyncio
import time
from contextlib import suppress

from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from byline.core.config.temporal import Temporal
from byline.core.errors import BylineError
from byline.core.system.liveness import role_of
from byline.server.events import NoticeEvent
from byline.server.executor import Turn
from byline.server.services import Services
from byline.server.sessions.news import POLL_SECONDS, publish_news
from byline.server.temporal import WORKER
from byline.server.temporal.connection import REFUSALS, refused
from byline.server.temporal.workflow import SILENCE, TurnWorkflow
from byline.store import StoreError
from byline.store.sessions import worker_queue
from byline.store.sessions.records import SessionInfo

_UNTAKEN = "No worker has taken this turn up yet. Is `byline worker` running?"
_KEEP_SECONDS = 5  # For other daemons to read the news too.


class TemporalExecutor:
    """Has workers take a turn's steps. If the daemon stops, they go on."""

    def __init__(self, client: Client, temporal: Temporal, services: Services) -> None:
        self._client, self._temporal = client, temporal
        self._services, self._store = services, services.store
        self._discarding: set[asyncio.Task[None]] = set()

    async def run(self, turn: Turn) -> None:
        """It joins a workflow that is under way, and ends one in which nobody heeds a stop."""
        await turn.release()
        ending = asyncio.create_task(self._see_through(turn.id))
        warn_at: float | None = time.monotonic() + SILENCE.total_seconds()
        end_at = None
        try:
            while not ending.done():
                await asyncio.wait([ending], timeout=POLL_SECONDS)
                with suppress(StoreError):  # The workers wait for it too.
                    if await self._pass_on(turn):
                        warn_at = None
                    if turn.stopping.is_set() and end_at is None:
                        await self._store.write(worker_queue.send, turn.id, "stop")
                        end_at = time.monotonic() + SILENCE.total_seconds()
                if end_at and time.monotonic() > end_at:
                    with suppress(RPCError):
                        await self._client.get_workflow_handle(_id_of(turn.id)).terminate()
                    return
                if warn_at and time.monotonic() > warn_at:
                    turn.bus.publish(NoticeEvent(turn.id, _UNTAKEN, is_warning=True))
                    warn_at = None
            with suppress(StoreError):  # What came while the last of it was being read.
                await self._pass_on(turn)
            ending.result()
        finally:
            ending.cancel()

    def is_running_unheld(self, info: SessionInfo) -> bool:
        return info.active is not None  # Workers let go of a session between its steps.

    def can_join(self, info: SessionInfo) -> bool:
        return role_of(info.holder or "") == WORKER

    def close(self) -> None:
        for task in self._discarding:
            task.cancel()

    async def _pass_on(self, turn: Turn) -> bool:
        """Whether the workers had any news."""
        store, bus = self._store, turn.bus
        messages = await store.read(worker_queue.read, turn.id, "events", bus.last_news)
        if messages and self._services.is_replica:
            bus.last_news = max(messages)
            self._discarding.add(task := asyncio.create_task(self._discard(turn.id, bus.last_news)))
            task.add_done_callback(self._discarding.discard)
        elif messages:  # SQLite uses ids again, so no place can be kept by them.
            await store.write(worker_queue.discard, turn.id, max(messages))
        publish_news(bus, messages)
        if self._services.is_replica:  # Another daemon may have been asked to stop it.
            stops = await store.read(worker_queue.read, turn.id, "stop")
            if stops:
                turn.stopping.set()
        await turn.show_approvals()
        return bool(messages)

    async def _discard(self, session: str, up_to: int) -> None:
        await asyncio.sleep(_KEEP_SECONDS)
        with suppress(StoreError):  # They go with later ones, or when the next turn begins.
            await self._store.write(worker_queue.discard, session, up_to)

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
            except RPCError as error:
                if error.status in REFUSALS:
                    raise refused(self._temporal) from None
                await asyncio.sleep(1)  # It is away. A turn that has ended just ends again.


def _id_of(session: str) -> str:
    return f"turn-{session}"
