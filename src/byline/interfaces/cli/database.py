"""How a command opens the store."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from byline.core.config import Home

if TYPE_CHECKING:
    from byline.store import Database
    from byline.store.db.async_store import AsyncStore

T = TypeVar("T")


@contextmanager
def open_store(home: Home | None = None) -> Iterator["Database"]:
    from byline.store import Database  # It is slow to import, and not every command needs it.

    with Database((home or Home.locate()).store) as database:
        yield database


def with_store(work: Callable[["AsyncStore"], Awaitable[T]]) -> T:
    """Runs a command's async work on the store."""
    import asyncio

    from byline.store.db.async_store import AsyncStore

    async def run(database: "Database") -> T:
        with AsyncStore(database) as store:
            return await work(store)

    with open_store() as database:
        return asyncio.run(run(database))
