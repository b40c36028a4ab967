"""Counting a sample of replies' tokens after their calls have ended, in another process."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from byline.core.conversation import Receipt
from byline.core.system import children
from byline.llm.fingerprints.tokenizers import has_extra
from byline.proxy.attribution.counter import Result
from byline.proxy.attribution.sampling import Sampler, is_switched_off
from byline.proxy.logs import report
from byline.proxy.outbound import Outbound
from byline.store import Database, StoreError
from byline.store.ledger.measurements import add_measurement

QUEUED = 40
LARGEST_REPLY = 128 * 1024  # So that a full queue holds 6 MB at the most.
LARGEST_REQUEST = 16 * 1024  # It is held for as long as its stream lasts.
START_SECONDS = 3.0  # A proxy that serves one quick command is gone before it loads tokenizers.
IDLE_SECONDS = 60.0
NICENESS = 19
_ANSWER_SECONDS = 300  # At the lowest priority, on a machine that may be busy.
_RETRY_SECONDS = 60


class CountingJob(NamedTuple):
    """A reply to be counted, with its request."""

    receipt: str
    model: str
    exchange: bytes


class TokenCounter:
    """Takes replies without waiting, and drops those that it has no room for."""

    def __init__(self, database: Database, cache: Path, on_stored: Callable[[str], None]) -> None:
        self._database, self._cache, self._on_stored = database, cache, on_stored
        self._is_on = not is_switched_off() and has_extra()
        self._sampler, self._queue = Sampler(), asyncio.Queue[CountingJob](QUEUED)
        self._last_problem: str | None = None

    def request_of(self, outbound: Outbound) -> bytes:
        """What `offer` needs of a request, which is released once it has been sent."""
        return outbound.body if self._is_on and len(outbound.body) <= LARGEST_REQUEST else b"null"

    def offer(self, receipt: Receipt, request: bytes, outbound: Outbound) -> None:
        if self._is_on:
            asyncio.get_running_loop().call_soon(self._enqueue, receipt, request, outbound)

    def _enqueue(self, receipt: Receipt, request: bytes, outbound: Outbound) -> None:
        if self._queue.full() or not self._sampler.takes(receipt.model, time.monotonic()):
            return
        reply = msgspec.json.encode(outbound.reader.body)
        if len(reply) <= LARGEST_REPLY:
            line = b'{"reply":%b,"request":%b}\n' % (reply, request.replace(b"\n", b" "))
            self._queue.put_nowait(CountingJob(receipt.id, receipt.model, line))

    def take(self, job: CountingJob) -> None:
        """From a worker. It is sampled again, so that many workers give no more than one."""
        if not self._queue.full() and self._sampler.takes(job.model, time.monotonic()):
            self._queue.put_nowait(job)

    async def pass_on(self, count: Callable[[CountingJob], Awaitable[None]]) -> None:
        """In place of `run`, where another process counts."""
        while True:
            await count(await self._queue.get())

    async def run(self) -> None:
        while True:
            job = await self._queue.get()
            await asyncio.sleep(START_SECONDS)
            try:
                await self._count_until_idle(job)
            except (OSError, msgspec.DecodeError) as error:  # It died, hung or did not start.
                self._report(f"The counting process stopped ({type(error).__name__}).")
                await asyncio.sleep(_RETRY_SECONDS)

    async def _count_until_idle(self, first: CountingJob) -> None:
        child = await children.spawn(
            "byline.proxy.attribution.counter",
            str(self._cache),
            str(NICENESS),
            env={"TOKENIZERS_PARALLELISM": "false", "HF_HUB_OFFLINE": "1"},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
        )
        try:
            job: CountingJob | None = first
            while job:
                async with asyncio.timeout(_ANSWER_SECONDS):
                    result = await _ask(child, job)
                await self._keep(job, result)
                job = await self._next()
        finally:
            await children.stop(child, patience=0)  # It has nothing to save.

    async def _next(self) -> CountingJob | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(IDLE_SECONDS):
                return await self._queue.get()
        return None

    async def _keep(self, job: CountingJob, result: Result) -> None:
        if result.problem:
            self._report(result.problem)
        if result.measurement:
            with suppress(StoreError):  # Calls meet the same fault, and report it.
                await asyncio.to_thread(
                    add_measurement, self._database, job.receipt, result.measurement
                )
                self._on_stored(job.model)

    def _report(self, problem: str) -> None:
        if problem != self._last_problem:
            report("not_counted", problem=problem)
        self._last_problem = problem


async def _ask(child: asyncio.subprocess.Process, job: CountingJob) -> Result:
    assert child.stdin and child.stdout
    if child.stdin.is_closing():
        raise BrokenPipeError
    child.stdin.write(job.exchange)
    await child.stdin.drain()
    if not (answer := await child.stdout.readline()):
        raise BrokenPipeError
    return msgspec.json.decode(answer, type=Result)
