"""The store as an event loop uses it: every call runs in a thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Concatenate, ParamSpec, Self, TypeVar

from byline.core.system.tasks import uninterrupted
from byline.store.db.database import Database

P = ParamSpec("P")
T = TypeVar("T")

_READERS = 16


class AsyncStore:
    """Runs the store's blocking functions, which take a `Database` first, off the event loop.

    Writes go in order through one thread. Reads have threads of their own, so they go on while a
    write waits for a lock.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._readers = ThreadPoolExecutor(_READERS, "store-read")
        self._writer = ThreadPoolExecutor(1, "store-write")

    def __enter__(self) -> Self:
        self.database.loop_thread = threading.get_ident()
        return self

    def __exit__(self, *_: object) -> None:
        self.database.loop_thread = None
        self._readers.shutdown(cancel_futures=True)
        self._writer.shutdown()

    async def read(
        self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.reading(function, self.database, *args, **kwargs)

    async def reading(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """As `read`, for a function that has the database already."""
        work = partial(function, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._readers, work)

    async def write(
        self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A cancelled caller still waits for the write, so it never lands after a clean-up."""
        return await uninterrupted(self.submit(function, *args, **kwargs))

    def submit(
        self, function: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Queues a write without waiting for it."""
        work = partial(function, self.database, *args, **kwargs)
        return asyncio.get_running_loop().run_in_executor(self._writer, work)
