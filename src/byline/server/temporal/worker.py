"""A process that takes steps from Temporal."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from byline.agent.proxy_client import ProxyClient
from byline.core.config import Home
from byline.core.config.temporal import Temporal
from byline.core.errors import NotFound
from byline.proxy.launch import OwnProxy
from byline.server.services import Services, open_services
from byline.server.temporal import WORKER
from byline.server.temporal.connection import connect
from byline.server.temporal.worker_session import WorkerSession
from byline.server.temporal.workflow import StepResult, TurnWorkflow
from byline.store.sessions.records import find_session, root_of

_BEAT_SECONDS = 1
_IDLE_SECONDS = 60  # A turn that takes no step here for so long has gone to another worker.

log = logging.getLogger(__name__)


class StepActivities:
    """Temporal's `step` activity, and the turns that this worker has in hand."""

    def __init__(self, services: Services, queue: str) -> None:
        self._services, self._queue = services, queue
        self._sessions: dict[str, WorkerSession] = {}

    @activity.defn(name="step")
    async def step(self, session: str) -> StepResult:
        work = asyncio.create_task(self._step(session, activity.info().workflow_run_id or ""))
        try:
            while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
                activity.heartbeat()
            waiting = work.result()
        except asyncio.CancelledError:
            # Temporal has given this worker up, or it is stopping. Another goes on from here.
            for held in self._sessions.values():
                held.runtime.is_closing |= held.turn == activity.info().workflow_run_id
            work.cancel()
            await asyncio.wait([work])
            raise
        except NotFound:  # It has been deleted.
            waiting = None
        except Exception as error:  # Its text stays here, since it could quote the conversation.
            log.warning("A step of %s will be tried again. %s", session, error)
            raise ApplicationError(type(error).__name__) from None
        return StepResult(waiting is None, self._queue, waiting or [])

    async def sweep(self, idle: float) -> None:
        for root, held in list(self._sessions.items()):
            if not held.steps and time.monotonic() - held.last_used >= idle:
                await self._clear(root, held)

    async def _step(self, session: str, turn: str) -> list[str] | None:
        store = self._services.store
        root = await store.read(find_session, session)
        if root.parent:
            root = await store.read(find_session, await store.read(root_of, root))
        while (held := self._sessions.get(root.id)) and (
            held.turn != turn or held.runtime.is_closing
        ):
            await self._clear(root.id, held)
        held = self._sessions[root.id] = held or WorkerSession(self._services, root, turn)
        held.steps += 1
        try:
            waiting = await held.step(session)
        finally:
            held.steps, held.last_used = held.steps - 1, time.monotonic()
        if waiting is None and session == root.id:
            await self._clear(root.id, held)
        return waiting

    async def _clear(self, root: str, held: WorkerSession) -> None:
        if self._sessions.get(root) is held:
            del self._sessions[root]
            await held.runtime.close()


async def work(home: Home, temporal: Temporal, most: int, ready: Callable[[], None]) -> None:
    """Until a signal comes. A step that is under way is left for another worker."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        proxy = ProxyClient(OwnProxy(home).address, home.log)
        services = stack.enter_context(open_services(home, proxy, WORKER))
        client, own = await connect(temporal), f"{temporal.queue}-{services.liveness.name}"
        steps = StepActivities(services, own)
        stack.push_async_callback(steps.sweep, 0)
        for queue, workflows in ((temporal.queue, [TurnWorkflow]), (own, [])):
            worker = Worker(
                client,
                task_queue=queue,
                workflows=workflows,
                activities=[steps.step],
                max_concurrent_activities=most,
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
                max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_SECONDS),
            )
            await stack.enter_async_context(worker)
        ready()
        while not stop.is_set():
            try:
                async with asyncio.timeout(_IDLE_SECONDS):
                    await stop.wait()
            except TimeoutError:
                await steps.sweep(_IDLE_SECONDS)
