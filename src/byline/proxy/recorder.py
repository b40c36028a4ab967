"""Writing to SQLite for calls, as many to a transaction as are waiting.

The statements are quick, and run on the event loop. Whatever can take long does not: the wait for
the write lock is a sleep, and the commit, which waits for the disk, has a thread of its own.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from byline.core.system.worker_thread import WorkerThread
from byline.store.db.backend import BUSY_SECONDS, StoreBusy, StoreError
from byline.store.db.driver import Driver
from byline.store.ledger.writer import Ledger, LedgerBatch

T = TypeVar("T")
Job = tuple[Callable[[LedgerBatch], Any], asyncio.Future[Any]]


class Recorder:
    """Commits calls' writes to the store, in batches."""

    def __init__(self, driver: Driver, ledger: Ledger) -> None:
        driver.run("PRAGMA busy_timeout = 0")
        self._driver, self._ledger = driver, ledger
        self.has_failed = False  # The store has refused a write since `/healthz` last tried one.
        self._thread = WorkerThread("commit")
        self._waiting: list[Job] = []
        self._has_work, self._is_closing = asyncio.Event(), False
        self._writing = asyncio.create_task(self._drain())

    def commit(
        self, write: Callable[[LedgerBatch], T], locks: Collection[str] = ()
    ) -> asyncio.Future[T]:
        """Gives what `write` returned, once it is on disk. The file's lock covers all `locks`."""
        assert not self._writing.done(), "The recorder has been closed."
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((write, done))
        self._has_work.set()
        return done

    commit_apart = commit  # A file has one writer at a time, however long it takes.

    async def close(self) -> None:
        self._is_closing = True
        self._has_work.set()
        await self._writing
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._waiting or not self._is_closing:
            await self._has_work.wait()
            while self._waiting:
                await self._write(self._take())
            self._has_work.clear()

    def _take(self) -> list[Job]:
        """A variable of `_drain` would hold the last calls, with their histories, while idle."""
        batch, self._waiting = self._waiting, []
        return batch

    async def _write(self, batch: list[Job]) -> None:
        try:
            results = await self._transact([write for write, _ in batch])
        except Exception as error:  # Each caller must hear of it, or wait for ever.
            if isinstance(error, StoreError) and not isinstance(error, StoreBusy):
                self.has_failed = True
            if len(batch) > 1 and not isinstance(error, StoreBusy):
                for job in batch:  # One call's fault must not cost the others their receipts.
                    await self._write([job])
                return
            for _, done in batch:
                if not done.cancelled():
                    done.set_exception(error)
        else:
            for (_, done), result in zip(batch, results, strict=True):
                if not done.cancelled():
                    done.set_result(result)

    async def _transact(self, writes: list[Callable[[LedgerBatch], Any]]) -> list[Any]:
        await self._begin()
        try:
            self._driver.began_write()
            with self._ledger.writing() as batch:
                results = [write(batch) for write in writes]
            await self._thread.run(self._driver.run, "COMMIT")
        finally:
            self._driver.roll_back()
        return results

    async def _begin(self) -> None:
        deadline, pause = time.monotonic() + BUSY_SECONDS, 0.001
        while True:
            try:
                self._driver.run(self._driver.kind.begin_write)
                return
            except StoreBusy:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(pause := min(pause * 2, 0.05))
