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
from byline.core.config.settings import Temporal
from byline.core.errors import NotFound
from byline.proxy.launch import OwnProxy
from byline.server.services import Facilities
from byline.server.temporal import WORKER
from byline.server.temporal.worker_session import Bench
from byline.server.temporal.workflow import Stepped, Turn, connect
from byline.store import Database
from byline.store.sessions.records import find_session

_BEAT_SECONDS = 1
_IDLE_SECONDS = 60  # A turn that takes no step here for so long has gone to another worker.

log = logging.getLogger(__name__)


class Steps:
    def __init__(self, facilities: Facilities, queue: str) -> None:
        self._facilities, self._queue = facilities, queue
        self._benches: dict[str, Bench] = {}

    @activity.defn(name="step")
    async def step(self, session: str) -> Stepped:
        work = asyncio.create_task(self._step(session, activity.info().workflow_run_id or ""))
        try:
            while not (await asyncio.wait([work], timeout=_BEAT_SECONDS))[0]:
                activity.heartbeat()
            waiting = work.result()
        except asyncio.CancelledError:
            # Temporal has given this worker up, or it is stopping. Another goes on from here.
            for bench in self._benches.values():
                bench.workshop.is_closing |= bench.turn == activity.info().workflow_run_id
            work.cancel()
            await asyncio.wait([work])
            raise
        except NotFound:  # It has been deleted.
            waiting = None
        except Exception as error:  # Its text stays here, since it could quote the conversation.
            log.warning("A step of %s will be tried again. %s", session, error)
            raise ApplicationError(type(error).__name__) from None
        return Stepped(waiting is None, self._queue, waiting or [])

    async def sweep(self, idle: float) -> None:
        for root, bench in list(self._benches.items()):
            if not bench.steps and time.monotonic() - bench.last_used >= idle:
                await self._clear(root, bench)

    async def _step(self, session: str, turn: str) -> list[str] | None:
        root = find_session(self._facilities.database, session)
        while root.parent:
            root = find_session(self._facilities.database, root.parent)
        while (bench := self._benches.get(root.id)) and (
            bench.turn != turn or bench.workshop.is_closing
        ):
            await self._clear(root.id, bench)
        bench = self._benches[root.id] = bench or Bench(self._facilities, root, turn)
        bench.steps += 1
        try:
            waiting = await bench.step(session)
        finally:
            bench.steps, bench.last_used = bench.steps - 1, time.monotonic()
        if waiting is None and session == root.id:
            await self._clear(root.id, bench)
        return waiting

    async def _clear(self, root: str, bench: Bench) -> None:
        if self._benches.get(root) is bench:
            del self._benches[root]
            await bench.close()


async def work(home: Home, temporal: Temporal, most: int, ready: Callable[[], None]) -> None:
    """Until a signal comes. A step that is under way is left for another worker."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        database = stack.enter_context(Database(home.store))
        presence = stack.enter_context(database.presence(home.run, WORKER))
        proxy = ProxyClient(OwnProxy(home).address, home.log)
        client, own = await connect(temporal), f"{temporal.queue}-{presence.name}"
        steps = Steps(Facilities(home, database, presence, proxy), own)
        stack.push_async_callback(steps.sweep, 0)
        for queue, workflows in ((temporal.queue, [Turn]), (own, [])):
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
                await asyncio.wait_for(stop.wait(), _IDLE_SECONDS)
            except TimeoutError:
                await steps.sweep(_IDLE_SECONDS)
