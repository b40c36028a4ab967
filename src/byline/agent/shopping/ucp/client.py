"""The operations of one store."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from byline.agent.accounts.link import Link
from byline.agent.shopping.ucp.model import (
    Address,
    Buyer,
    Cart,
    Checkout,
    Instrument,
    Item,
    Merchant,
    Order,
    Product,
    ProductPage,
    Store,
)
from byline.core.config import Home

TIMEOUT_SECONDS = 30.0


class Client:
    """Every method raises `NotSent`, `Rejected` or `ReplyLost`, and records what it sends."""

    merchant: Merchant

    async def search(
        self,
        query: str,
        *,
        min_price: int | None = None,
        max_price: int | None = None,
        currency: str | None = None,
        categories: Sequence[str] = (),
        limit: int = 10,
        cursor: str | None = None,
    ) -> ProductPage:
        """The prices are in `currency`. A store may ignore a filter."""
        raise NotImplementedError

    async def lookup(self, ids: Sequence[str]) -> tuple[Product, ...]:
        """By the ids of products or variants. Unknown ones are left out."""
        raise NotImplementedError

    async def create_cart(self, items: Sequence[Item]) -> Cart:
        """For a store that has carts and leaves the checkout to its own page."""
        raise NotImplementedError

    async def create_checkout(
        self, items: Sequence[Item], *, buyer: Buyer | None = None, currency: str = "USD"
    ) -> Checkout:
        """Only the first version is told the currency. Go by the one in the reply."""
        raise NotImplementedError

    async def get_checkout(self, checkout_id: str) -> Checkout:
        raise NotImplementedError

    async def update_checkout(
        self,
        checkout: Checkout,
        *,
        items: Sequence[Item] | None = None,
        buyer: Buyer | None = None,
        address: Address | None = None,
        shipping: Mapping[str, str] | None = None,
        discount_codes: Sequence[str] | None = None,
    ) -> Checkout:
        """Changes what is given, and keeps the rest as it is in `checkout`.

        `shipping` maps groups' ids to options' ids. The groups come in the reply to an `address`,
        so choosing takes a second call.
        """
        raise NotImplementedError

    async def complete_checkout(
        self, checkout_id: str, instrument: Instrument, key: str
    ) -> Checkout:
        """Places the order at whatever the checkout now costs. `key` is a UUID, stored beforehand.

        Only the status `completed` means an order: a declined payment may be `Rejected`, or a
        checkout with an error among its messages. The same arguments send the same body.
        """
        raise NotImplementedError

    async def cancel_checkout(self, checkout_id: str) -> Checkout:
        raise NotImplementedError

    async def get_order(self, order_id: str) -> Order:
        raise NotImplementedError


@asynccontextmanager
async def connect(
    store: Store, link: Link, home: Home, profile_url: str, timeout: float = TIMEOUT_SECONDS
) -> AsyncIterator[Client]:
    """Discovers the store, which fails only with `NotSent`, such as `NoUcp`.

    `profile_url` is where the user hosts the agent profile. `home` has the signing key.
    `timeout` is for each request.
    """
    yield Client()
