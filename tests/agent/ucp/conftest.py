from contextlib import AsyncExitStack

import pytest

from byline.agent.accounts.link import Link
from byline.agent.shopping.ucp.client import connect
from byline.agent.shopping.ucp.model import Store
from byline.agent.shopping.ucp.profile import write_profiles
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from tests.doubles.merchant import Merchant


@pytest.fixture
def link(home):
    with Database(home.database) as database, AsyncStore(database) as store:
        yield Link(store, "store", "florist", "s-1")


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def visit(home, link, stack):
    """Starts a merchant, and gives it with a client."""

    async def visit(version="2026-04-08", transport="rest", token=None, timeout=30, **options):
        merchant = await stack.enter_async_context(Merchant(version, (transport,), **options))
        await write_profiles(home, merchant.profiles)
        opening = connect(Store(merchant.url, token), link, home, merchant.profile_url, timeout)
        return merchant, await stack.enter_async_context(opening)

    return visit
