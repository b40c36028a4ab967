"""Keeping a number of workers alive. They all accept from one listening socket."""

import asyncio
import os
import secrets
import socket
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.core.system import children
from byline.core.system.listening import unix_listener
from byline.proxy.logs import report
from byline.proxy.workers.merging import merged
from byline.proxy.workers.messages import NO_METRICS
from byline.proxy.workers.refusal import Refusal

_RESTART_SECONDS = 1  # The least time between two starts in one place.
_READ_SECONDS = 2  # Between readings of the metrics, and the longest wait for one.
_STOP_SECONDS = 10


@dataclass(eq=False)
class _Worker:
    process: asyncio.subprocess.Process
    path: Path
    is_serving: bool = False  # Known once it has answered a reading of its metrics.
    metrics: bytes = b""  # As last read.
    reading: asyncio.Task[None] | None = None


class WorkerPool:
    """Starts workers, replaces those that die, and keeps their counts."""

    def __init__(self, home: Home, listener: socket.socket, supervisor: Path) -> None:
        self._home, self._listener, self._supervisor = home, listener, supervisor
        self._workers: set[_Worker] = set()
        self._places: list[asyncio.Task[None]] = []
        self._of_the_dead, self._is_stopping = b"", False
        self._refusal = Refusal(listener)

    async def start(self, count: int) -> None:
        """Returns when they all serve."""
        first = [await self._spawn() for _ in range(count)]
        self._places = [asyncio.create_task(self._keep_filled(worker)) for worker in first]
        for worker in first:
            await self._read(worker)
            if not worker.is_serving:
                raise BylineError("A worker did not start. Its own words are above.")

    async def metrics(self) -> bytes:
        await self._read_all()
        return merged([self._of_the_dead, *(worker.metrics for worker in self._workers)])

    async def keep_reading(self) -> None:
        """So that a worker's death takes few counts with it."""
        while True:
            await asyncio.sleep(_READ_SECONDS)
            await self._read_all()

    async def drain(self) -> None:
        """Takes no more calls, and waits while the workers let theirs end."""
        self._is_stopping = True
        self._listener.close()
        for worker in self._workers:
            with suppress(ProcessLookupError):
                worker.process.terminate()
        await self._refusal.end()
        await asyncio.gather(*(worker.process.wait() for worker in self._workers))

    async def stop(self) -> None:
        """Cuts the calls that are under way. The workers still close their receipts."""
        self._is_stopping = True
        for place in self._places:
            place.cancel()
        await self._refusal.end()
        await asyncio.gather(*(children.stop(it.process, _STOP_SECONDS) for it in self._workers))
        for worker in self._workers:
            worker.path.unlink(missing_ok=True)

    async def _spawn(self) -> _Worker:
        home, clients = self._home, self._listener.fileno()
        path = home.sockets() / f"{secrets.token_hex(6)}.sock"
        with unix_listener(path) as metrics:
            process = await children.spawn(
                "byline.proxy",
                f"clients={clients}",
                f"metrics={metrics.fileno()}",
                f"supervisor={self._supervisor}",
                env=os.environ | {"BYLINE_HOME": str(home.root), "BYLINE_CACHE": str(home.cache)},
                pass_fds=[clients, metrics.fileno()],
            )
        self._workers.add(worker := _Worker(process, path))
        return worker

    async def _keep_filled(self, worker: _Worker | None) -> None:
        """A new worker closes the receipts that the dead one left open, as any proxy does."""
        while True:
            began = time.monotonic()
            if worker:
                await self._read(worker)
                await self._bury_when_dead(worker)
            # After a mere death, a short wait for the next worker is better than a refusal.
            has_started = worker and worker.is_serving
            if not (has_started or self._is_stopping or any(it.is_serving for it in self._workers)):
                with suppress(OSError):  # Descriptors may have run out.
                    await self._refusal.begin()
            await asyncio.sleep(max(0, began + _RESTART_SECONDS - time.monotonic()))
            if self._is_stopping:
                return
            try:
                worker = await self._spawn()
            except OSError as error:
                report("worker_not_started", problem=str(error))
                worker = None

    async def _bury_when_dead(self, worker: _Worker) -> None:
        status = await worker.process.wait()
        self._workers.remove(worker)
        self._of_the_dead = merged([self._of_the_dead, worker.metrics], gauges=False)
        worker.path.unlink(missing_ok=True)
        if not self._is_stopping:
            report("worker_died", process=worker.process.pid, status=status)

    async def _read_all(self) -> None:
        """One that is slow to answer keeps its last reading."""
        for worker in self._workers:
            if not worker.reading or worker.reading.done():
                worker.reading = asyncio.create_task(self._read(worker))
        if readings := [it.reading for it in self._workers if it.reading]:
            await asyncio.wait(readings, timeout=_READ_SECONDS)

    async def _read(self, worker: _Worker) -> None:
        with suppress(OSError):
            reader, writer = await asyncio.open_unix_connection(str(worker.path))
            with closing(writer):
                text = await reader.read()
            if text.endswith(b"\n"):
                worker.is_serving = True
                if text != NO_METRICS:
                    worker.metrics = text
                await self._refusal.end()
