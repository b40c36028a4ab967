"""Writing to PostgreSQL for calls, as many to a transaction as are waiting.

That transaction waits for no lock. A write whose budget is locked is left for a later one. A write
that meets a locked row, and any upkeep, goes to a second connection.
"""

import asyncio
import random
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from byline.core.system.liveness import Liveness
from byline.core.system.worker_thread import WorkerThread
from byline.proxy.recorder import Recorder
from byline.store.db.backend import BUSY_SECONDS, StoreBusy
from byline.store.db.database import Database
from byline.store.db.pipeline import PipelinedDriver
from byline.store.ledger.postgres_writer import LOCKED, Job, PostgresLedger
from byline.store.ledger.writer import LedgerBatch

T = TypeVar("T")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05


class _Waiting(NamedTuple):
    job: Job
    done: asyncio.Future[Any]
    since: float

    def pause(self) -> float:
        """It grows with the wait. It varies, so that two proxies do not keep meeting."""
        seconds = min(max((time.monotonic() - self.since) / 8, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return seconds * random.uniform(0.5, 1.5)


class _Connection:
    """A connection with a thread of its own."""

    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._driver, self._thread = PipelinedDriver(database), WorkerThread("commit")
        self._ledger = PostgresLedger(self._driver, liveness)

    def transact(self, batch: list[_Waiting]) -> asyncio.Future[list[Any]]:
        return self._thread.run(self._ledger.transact, [it.job for it in batch])

    def close(self) -> None:
        self._thread.shutdown()
        self._driver.__exit__()


class PostgresRecorder(Recorder):
    """For a database that other proxies write to at the same time."""

    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._name = database.kind.name
        self._main, self._second = (_Connection(database, liveness) for _ in range(2))
        self._waiting: list[_Waiting] = []
        self._arrived = asyncio.Event()
        self._writing: asyncio.Task[None] | None = None
        self._apart: set[asyncio.Task[None]] = set()

    def commit(
        self, write: Callable[[LedgerBatch], T], locks: Collection[str] = ()
    ) -> asyncio.Future[T]:
        self._waiting.append(waiting := _waiting(Job(write, locks)))
        self._arrived.set()
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._drain())
        return waiting.done

    def commit_apart(self, write: Callable[[LedgerBatch], T]) -> asyncio.Future[T]:
        self._set_apart(waiting := _waiting(Job(write)))
        return waiting.done

    async def close(self) -> None:
        if self._writing:
            await self._writing
        await asyncio.gather(*self._apart)
        self._main.close()
        self._second.close()

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            self._arrived.clear()
            if left_out := await self._write(batch):
                self._waiting[:0] = left_out
                with suppress(TimeoutError):
                    async with asyncio.timeout(left_out[-1].pause()):
                        await self._arrived.wait()

    async def _write(self, batch: list[_Waiting]) -> list[_Waiting]:
        """Returns those whose locks could not be had."""
        try:
            results = await self._main.transact(batch)
        except Exception as error:  # Each caller must hear of it, or wait for ever.
            if half := len(batch) // 2:  # One call's fault must not cost the others their receipts.
                return await self._write(batch[:half]) + await self._write(batch[half:])
            if isinstance(error, StoreBusy):
                self._set_apart(batch[0])
            else:
                self._fail(batch[0].done, error)
            return []
        return [it for it, got in zip(batch, results, strict=True) if not self._finish(it, got)]

    def _set_apart(self, waiting: _Waiting) -> None:
        self._apart.add(task := asyncio.create_task(self._write_apart(waiting)))
        task.add_done_callback(self._apart.discard)

    async def _write_apart(self, waiting: _Waiting) -> None:
        while True:
            try:
                (result,) = await self._second.transact([waiting])
            except StoreBusy:
                result = LOCKED
            except Exception as error:
                return self._fail(waiting.done, error)
            if self._finish(waiting, result):
                return None
            await asyncio.sleep(waiting.pause())

    def _finish(self, waiting: _Waiting, result: object) -> bool:
        """False if it is to be tried again."""
        if result is not LOCKED:
            self._succeed(waiting.done, result)
        elif time.monotonic() - waiting.since > BUSY_SECONDS:
            problem = f"another process has held a lock for {BUSY_SECONDS} seconds"
            busy = StoreBusy(f"Cannot use the database {self._name}: {problem}.")
            self._fail(waiting.done, busy)
        else:
            return False
        return True


def _waiting(job: Job) -> _Waiting:
    return _Waiting(job, asyncio.get_running_loop().create_future(), time.monotonic())
