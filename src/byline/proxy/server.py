"""Starting and stopping a proxy: for the agent, for outside clients, or for both."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from aiohttp import web

from byline.core.config import Home
from byline.core.config.settings import NO_OTEL
from byline.core.errors import BylineError
from byline.core.system.listening import listen
from byline.llm.local.runtime import LocalRuntime
from byline.proxy import maintenance
from byline.proxy.agent_calls import agent_app
from byline.proxy.attribution.background import keep_attributing
from byline.proxy.attribution.counting import TokenCounter
from byline.proxy.attribution.review import LaneReviewer
from byline.proxy.health import StoreHealth
from byline.proxy.http import http_session
from byline.proxy.lane_models import LaneModels
from byline.proxy.logs import report, report_call
from byline.proxy.policy import Policy
from byline.proxy.postgres_recorder import PostgresRecorder
from byline.proxy.services import ProxyServices
from byline.proxy.speech_models import SpeechModels
from byline.proxy.sqlite_recorder import SqliteRecorder
from byline.proxy.verdicts import examiner_for
from byline.proxy.workers.link import SharedRuntime, SupervisorLink
from byline.store import Database, StoreError
from byline.store.db.driver import Driver
from byline.store.db.reader import Reader
from byline.store.ledger import retention
from byline.store.ledger.writer import Ledger

_SHADOWS_GRACE_SECONDS = 2  # The answer has been given, but a command is waiting to exit.


class Server:
    """A running proxy."""

    def __init__(self, services: ProxyServices, runners: list[web.AppRunner]) -> None:
        self.services, self.policy, self._runners = services, services.policy, runners

    async def drain(self) -> None:
        """Takes no more calls, and gives those under way some time to end."""
        for site in [site for runner in self._runners for site in runner.sites]:
            await site.stop()
        self.services.draining.set()
        calls = list(self.services.under_way)
        seconds = self.services.policy.current().proxy.shutdown_seconds
        report("draining", calls=len(calls), seconds=seconds)
        if calls:
            await asyncio.wait(calls, timeout=seconds)


@asynccontextmanager
async def serving(
    home: Home,
    clients: socket.socket | None,
    agent: socket.socket | None = None,
    supervisor: SupervisorLink | None = None,
) -> AsyncIterator[Server]:
    """The agent's socket takes no token, so only its owner may be able to reach it."""
    async with AsyncExitStack() as stack:
        database = stack.enter_context(Database(home.store))
        reader, writer = (
            stack.enter_context(Reader(database)),
            stack.enter_context(Driver(database)),
        )
        ledger = Ledger(writer, liveness := stack.enter_context(database.liveness(home.run)))
        is_remote = database.kind.is_remote
        recorder = (
            PostgresRecorder(database, liveness) if is_remote else SqliteRecorder(writer, ledger)
        )
        stack.push_async_callback(recorder.close)
        http = await stack.enter_async_context(http_session())
        local = SharedRuntime(home, http, supervisor) if supervisor else LocalRuntime(home, http)
        stack.push_async_callback(local.stop)
        # A call must not be sent on a connection that a server closed after one of these.
        lane_models = LaneModels(home, await stack.enter_async_context(http_session(reuse=False)))
        policy, speech = Policy(home.config), SpeechModels(home.cache)
        stack.callback(speech.close)
        examiner = examiner_for(home)
        reviewer = LaneReviewer(database, policy, examiner.rules)
        counter = TokenCounter(database, home.cache, reviewer.note)
        services = ProxyServices(
            home, policy, reader, recorder, http, local, examiner, lane_models, speech, counter
        )
        services.observers.append(reviewer.observe)
        counting = counter.pass_on(supervisor.count) if supervisor else counter.run()
        keep_attributing(stack, reviewer, counting)
        _observe(services, stack)
        # Before this clock has dated any row.
        last_active = await reader(retention.last_active, reader.driver)
        await maintenance.recover(services, ledger)

        runners = [await listen(agent_app(services), agent)] if agent else []
        if clients:
            from byline.proxy.clients.app import client_app

            metrics = await _metrics(services, stack, supervisor)
            app = client_app(services, StoreHealth(database, recorder), metrics)
            runners.append(await listen(app, clients))
        background = (
            maintenance.watch(services),
            maintenance.recover_periodically(services, ledger),
            maintenance.release_memory_when_idle(services),
            maintenance.purge_periodically(services, database, last_active),
        )
        for work in background:
            stack.callback(asyncio.create_task(work).cancel)
        try:
            yield Server(services, runners)
        finally:
            if services.shadows and not services.draining.is_set():
                await asyncio.wait(services.shadows, timeout=_SHADOWS_GRACE_SECONDS)
            services.draining.set()
            # The agent's own proxy stops only because the agent has left.
            await _end_calls(services, by_shutdown=bool(clients))
            for runner in runners:
                await runner.cleanup()
            await _end_calls(services, by_shutdown=bool(clients))  # Any that began meanwhile.
            await maintenance.recover(services, ledger)
            if not services.unclosed:
                with suppress(StoreError):
                    await recorder.commit(ledger.retire)


async def _metrics(
    services: ProxyServices, stack: AsyncExitStack, supervisor: SupervisorLink | None
) -> Callable[[], Awaitable[bytes]]:
    """Begins to count, and returns what answers `/metrics`."""
    from byline.proxy.metrics import Metrics

    metrics = Metrics(services)
    services.observers.append(lambda receipt, *_: metrics.count(receipt))
    if supervisor:
        stack.callback((await supervisor.offer_metrics(metrics.exposition)).close)
        return supervisor.all_metrics
    return metrics.exposition


def _observe(services: ProxyServices, stack: AsyncExitStack) -> None:
    services.observers.append(lambda receipt, *_: report_call(receipt))
    collector = None
    with suppress(BylineError):  # Each call reports wrong settings.
        collector = services.policy.current().proxy.traces
    if collector:
        try:
            from byline.proxy.traces import Traces
        except ImportError:  # Spans are not worth a user's calls. `byline doctor` says so too.
            report("no_traces", problem=NO_OTEL)
            return
        traces = Traces(collector)
        stack.callback(traces.close)
        services.observers.append(
            lambda r, choice, origin: traces.record(r, choice.lane.kind, origin.traceparent)
        )


async def _end_calls(services: ProxyServices, by_shutdown: bool) -> None:
    for scope in services.under_way.values():
        scope.abandon(by_shutdown)
    await asyncio.gather(*services.under_way, return_exceptions=True)
