"""How a proxy's calls write to the store, whichever kind it is."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from byline.store.db.backend import StoreBusy, StoreError
from byline.store.ledger.writer import LedgerBatch

T = TypeVar("T")


class Recorder(ABC):
    """Commits calls' writes, as many to a transaction as are waiting."""

    has_failed = False  # The store has refused a write since `/healthz` last tried one.

    @abstractmethod
    def commit(
        self, write: Callable[[LedgerBatch], T], locks: Collection[str] = ()
    ) -> asyncio.Future[T]:
        """Gives what `write` returned, once what it wrote is on disk."""

    @abstractmethod
    def commit_apart(self, write: Callable[[LedgerBatch], T]) -> asyncio.Future[T]:
        """For a write that may take long."""

    @abstractmethod
    async def close(self) -> None:
        """Waits for the writes that it has been given."""

    def _succeed(self, done: asyncio.Future[Any], result: object) -> None:
        if not done.cancelled():
            done.set_result(result)

    def _fail(self, done: asyncio.Future[Any], error: BaseException) -> None:
        if isinstance(error, StoreError) and not isinstance(error, StoreBusy):
            self.has_failed = True
        if not done.cancelled():
            done.set_exception(error)
