"""Reading for the proxy's calls, without keeping its event loop waiting."""

import asyncio
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar

from byline.core.system.worker_thread import outcome_of, settle
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.lookups import CachingDriver

P = ParamSpec("P")
T = TypeVar("T")
_Read = tuple[asyncio.Future[Any], Callable[[], Any]]

_THREADS = 4  # Each has a connection. A read waits for no lock, so a few are enough.
_MOST_IN_BATCH = 16  # Its round trips come one after another.


class Reader:
    """Runs functions that read through `driver`.

    A file answers sooner than a thread could be woken, so it is read at once. A server is read
    in threads, by batches of the functions that were given in one turn of the event loop. A batch
    asks each question once. No answer is older than any of them, so each sees all earlier changes.
    """

    def __init__(self, database: Database) -> None:
        self._threads: ThreadPoolExecutor | None = None
        self._batch: list[_Read] = []
        self.driver: Driver
        if database.kind.is_remote:
            self._threads = ThreadPoolExecutor(_THREADS, "store-read")
            self.driver = _PerThreadDriver(database, threading.get_ident())
        else:
            self.driver = CachingDriver(database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._threads:  # As each ends, its connection goes back to the pool.
            self._threads.shutdown(cancel_futures=True)
        self.driver.__exit__()

    async def __call__(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if self._threads is None:
            return function(*args, **kwargs)
        loop = asyncio.get_running_loop()
        if not 0 < len(self._batch) < _MOST_IN_BATCH:
            self._batch = []
            loop.call_soon(self._begin, self._threads, self._batch)
        done: asyncio.Future[T] = loop.create_future()
        self._batch.append((done, partial(function, *args, **kwargs)))
        return await done

    def _begin(self, threads: ThreadPoolExecutor, batch: list[_Read]) -> None:
        self._batch = []  # Whatever is given from now on must not share these answers.
        threads.submit(self._run, batch, asyncio.get_running_loop())

    def _run(self, batch: list[_Read], loop: asyncio.AbstractEventLoop) -> None:
        self.driver.memo = {}
        outcomes = [outcome_of(done, work) for done, work in batch if not done.cancelled()]
        self.driver.memo = None
        loop.call_soon_threadsafe(settle, *outcomes)


class _PerThreadDriver(Driver, threading.local):
    """Has a connection for each thread that uses it."""

    def __init__(self, database: Database, loop_thread: int) -> None:
        super().__init__(database)
        self._is_on_loop = threading.get_ident() == loop_thread

    def run(self, statement: str, *values: object) -> list[Any]:
        if self._is_on_loop:  # The tests make this an error.
            warnings.warn("The store was used on the event loop.", RuntimeWarning, stacklevel=2)
        if self.memo is None:
            return super().run(statement, *values)
        if (rows := self.memo.get((statement, values))) is None:
            rows = self.memo[statement, values] = super().run(statement, *values)
        return rows.copy()
