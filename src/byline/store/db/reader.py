"""Reading for the proxy's calls, without keeping its event loop waiting."""

import asyncio
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, Self, TypeVar

from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.lookups import CachingDriver

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 4  # Each has a connection. A read waits for no lock, so a few are enough.


class Reader:
    """Runs functions that read through `driver`.

    A file answers sooner than a thread could be woken, so it is read at once. A server is read
    in threads.
    """

    def __init__(self, database: Database) -> None:
        self._threads: ThreadPoolExecutor | None = None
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
        work = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)


class _PerThreadDriver(Driver, threading.local):
    """Has a connection for each thread that uses it."""

    def __init__(self, database: Database, loop_thread: int) -> None:
        super().__init__(database)
        self._is_on_loop = threading.get_ident() == loop_thread

    def run(self, statement: str, *values: object) -> list[Any]:
        if self._is_on_loop:  # The tests make this an error.
            warnings.warn("The store was used on the event loop.", RuntimeWarning, stacklevel=2)
        return super().run(statement, *values)
