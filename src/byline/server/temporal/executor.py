"""The daemon's end: it hands a turn to the workers, and follows it through the store."""

import asyncio
import time
from contextlib import suppress

import msgspec
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from byline.core.config.settings import Temporal
from byline.core.errors import BylineError
from byline.core.system.liveness import role_of
from byline.server.events import Appended, NoticeEvent, SessionEvent
from byline.server.executor import Turn
from byline.server.temporal import WORKER
from byline.server.temporal.worker_session import POLL_SECONDS
from byline.server.temporal.workflow import SILENCE, TurnWorkflow
from byline.store import StoreError
from byline.store.db.async_store import AsyncStore
from byline.store.sessions import worker_queue
from byline.store.sessions.records import SessionInfo

_UNTAKEN = "No worker has taken this turn up yet. Is `byline worker` running?"
_news = msgspec.json.Decoder(list[SessionEvent | Appended])


class TemporalExecutor:
    """Has workers take a turn's steps. If the daemon stops, they go on."""

    def __init__(self, client: Client, temporal: Temporal, store: AsyncStore) -> None:
        self._client, self._temporal, self._store = client, temporal, store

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

    async def _pass_on(self, turn: Turn) -> bool:
        """Whether the workers had any news."""
        if messages := await self._store.read(worker_queue.read, turn.id, "events"):
            await self._store.write(worker_queue.discard, list(messages))
        for body in messages.values():
            for item in _news.decode(body):
                turn.bus.publish(item)
        await turn.show_approvals()
        return bool(messages)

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
