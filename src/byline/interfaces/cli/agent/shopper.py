"""How `byline shop` and `byline orders` reach stores."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from byline.core.config import Home, load_settings
from byline.interfaces.cli.database import open_store

if TYPE_CHECKING:
    from byline.agent.shopping.stores import Shopper

T = TypeVar("T")


def with_shopper(work: Callable[["Shopper"], Awaitable[T]]) -> T:
    import asyncio

    from byline.agent.shopping.stores import Shopper
    from byline.store.db.async_store import AsyncStore

    home = Home.locate()
    settings = load_settings(home.config)

    async def run() -> T:
        with AsyncStore(database) as store:
            return await work(Shopper(home, store, settings))

    with open_store(home) as database:
        return asyncio.run(run())
