"""Writing to SQLite for calls, as many to a transaction as are waiting.

The statements are quick, and run on the event loop. Whatever can take long does not: the wait for
the write lock is a timer, and the commit, which waits for the disk, has a thread of its own. The
steps are callbacks, since a task would add a turn of the loop to each commit.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from byline.core.system.worker_thread import WorkerThread
from byline.proxy.recorder import Recorder
from byline.store.db.backend import BUSY_SECONDS, StoreBusy, StoreError
from byline.store.db.driver import Driver
from byline.store.ledger.writer import Ledger, LedgerBatch

T = TypeVar("T")
_Job = tuple[Callable[[LedgerBatch], Any], asyncio.Future[Any]]

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.002, 0.05


class SqliteRecorder(Recorder):
    """Has one transaction at a time. The file's lock covers all that a write may ask for."""

    def __init__(self, driver: Driver, ledger: Ledger) -> None:
        driver.run("PRAGMA busy_timeout = 0")
        self._driver, self._ledger = driver, ledger
        self._loop, self._thread = asyncio.get_running_loop(), WorkerThread("commit")
        self._waiting: list[_Job] = []
        self._suspects: list[_Job] = []  # Of a batch that failed. Each is tried again alone.
        self._is_idle, self._is_closed = True, False

    def commit(
        self, write: Callable[[LedgerBatch], T], locks: Collection[str] = ()
    ) -> asyncio.Future[T]:
        assert not self._is_closed, "The recorder has been closed."
        self._waiting.append((write, done := self._loop.create_future()))
        if self._is_idle:
            self._is_idle = False
            self._loop.call_soon(self._write_next)  # Other calls of this turn can still join.
        return done

    def commit_apart(self, write: Callable[[LedgerBatch], T]) -> asyncio.Future[T]:
        return self.commit(write)

    async def close(self) -> None:
        while not self._is_idle:
            await asyncio.sleep(_SHORTEST_PAUSE)
        self._is_closed = True
        self._thread.shutdown()

    def _write_next(self) -> None:
        if self._suspects:
            jobs = [self._suspects.pop(0)]
        else:
            jobs, self._waiting = self._waiting, []
        if jobs:
            self._write(jobs, time.monotonic() + BUSY_SECONDS, _SHORTEST_PAUSE)
        else:
            self._is_idle = True

    def _write(self, jobs: list[_Job], deadline: float, pause: float) -> None:
        try:
            self._driver.run(self._driver.kind.begin_write)
            self._driver.began_write()
            with self._ledger.writing() as batch:
                # A generator makes a RuntimeError of StopIteration, which no future can hold.
                results = tuple(write(batch) for write, _ in jobs)
        except Exception as error:  # Each caller must hear of it, or wait for ever.
            is_locked_out = isinstance(error, StoreBusy) and not self._driver.in_transaction
            if is_locked_out and time.monotonic() < deadline:
                longer = min(pause * 2, _LONGEST_PAUSE)
                self._loop.call_later(pause, self._write, jobs, deadline, longer)
            else:
                self._give_up(jobs, error)
        else:
            committing = self._thread.run(self._driver.commit)
            committing.add_done_callback(partial(self._committed, jobs, results))

    def _committed(
        self, jobs: list[_Job], results: tuple[Any, ...], committing: asyncio.Future[None]
    ) -> None:
        if error := committing.exception():
            self._give_up(jobs, error)
            return
        for (_, done), result in zip(jobs, results, strict=True):
            self._succeed(done, result)
        self._write_next()

    def _give_up(self, jobs: list[_Job], error: BaseException) -> None:
        with suppress(StoreError):  # The next transaction meets the same fault.
            self._driver.roll_back()
        if len(jobs) > 1 and not isinstance(error, StoreBusy):
            self._suspects = jobs  # One call's fault must not cost the others their receipts.
        else:
            for _, done in jobs:
                self._fail(done, error)
        self._loop.call_soon(self._write_next)
