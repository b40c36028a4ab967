"""The workers' parent. It serves no call, and runs what a host needs only once."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial

import msgspec

from byline.core.config import Home
from byline.core.errors import BylineError, describe
from byline.core.system.listening import unix_listener
from byline.llm.local.reports import ChildFailed
from byline.llm.local.runtime import LocalRuntime
from byline.llm.routing import Choice
from byline.proxy.attribution.background import keep_attributing
from byline.proxy.attribution.counting import TokenCounter
from byline.proxy.attribution.review import LaneReviewer
from byline.proxy.http import http_session
from byline.proxy.policy import Policy
from byline.proxy.verdicts import examiner_for
from byline.proxy.workers import messages
from byline.proxy.workers.pool import WorkerPool
from byline.store import Database


class Supervisor:
    """Answers the workers' requests."""

    def __init__(
        self, policy: Policy, pool: WorkerPool, local: LocalRuntime, counter: TokenCounter
    ) -> None:
        self.policy, self.drain = policy, pool.drain
        self._pool, self._local, self._counter = pool, local, counter

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The worker may have died, and another proxy's sweep connects and says nothing.
        with closing(writer), suppress(OSError, msgspec.DecodeError):
            match msgspec.json.decode(await reader.readline(), type=messages.Request):
                case messages.ShowMetrics():
                    text = await self._pool.metrics()
                    if not writer.is_closing():
                        writer.write(text)
                case messages.CountTokens(job):
                    self._counter.take(job)
                case messages.ServeModel(choice):
                    await self._serve_model(choice, writer)
                    await reader.read()  # The runtime keeps the model while this task lives.

    async def _serve_model(self, choice: Choice, writer: asyncio.StreamWriter) -> None:
        tell = partial(messages.send, writer)
        try:
            served = await self._local.serve(choice, self.policy.current(), tell)
        except (BylineError, OSError) as error:
            await tell(ChildFailed(describe(error)))
        else:
            await tell(served)


@asynccontextmanager
async def supervising(home: Home, clients: socket.socket, count: int) -> AsyncIterator[Supervisor]:
    async with AsyncExitStack() as stack:
        database = stack.enter_context(Database(home.store))  # So it is upgraded only once.
        local = LocalRuntime(home, await stack.enter_async_context(http_session()))
        stack.push_async_callback(local.stop)
        policy = Policy(home.config)
        reviewer = LaneReviewer(database, policy, examiner_for(home).rules)
        counter = TokenCounter(database, home.cache, reviewer.note)
        keep_attributing(stack, reviewer, counter.run())

        path = home.sockets() / f"{secrets.token_hex(6)}.sock"
        pool = WorkerPool(home, clients, path)
        supervisor = Supervisor(policy, pool, local, counter)
        server = await asyncio.start_unix_server(
            supervisor.answer, sock=unix_listener(path), limit=messages.LONGEST_LINE, backlog=1024
        )
        stack.callback(path.unlink, missing_ok=True)
        stack.callback(server.close)
        stack.push_async_callback(pool.stop)
        await pool.start(count)
        stack.callback(asyncio.create_task(pool.keep_reading()).cancel)
        yield supervisor
