"""The operations of one store."""

import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from msgspec.structs import replace

from byline.agent.accounts.link import Link
from byline.agent.shopping.ucp import bodies, replies
from byline.agent.shopping.ucp.discovery import discover
from byline.agent.shopping.ucp.errors import NotSent, ReplyLost, Unsupported
from byline.agent.shopping.ucp.fields import Json, Malformed
from byline.agent.shopping.ucp.http import client_for, parse_address
from byline.agent.shopping.ucp.mcp import Mcp
from byline.agent.shopping.ucp.model import (
    Address,
    Buyer,
    Cart,
    Checkout,
    Delivery,
    Instrument,
    Item,
    Order,
    Product,
    ProductPage,
    Store,
)
from byline.agent.shopping.ucp.protocol import APRIL
from byline.agent.shopping.ucp.rest import Rest
from byline.agent.shopping.ucp.sender import REMOVED, Call, Sender
from byline.agent.shopping.ucp.signing import signing_key
from byline.core.config import Home
from byline.core.errors import BylineError, describe
from byline.core.text import is_header_safe

T = TypeVar("T")

TIMEOUT_SECONDS = 30.0

_LACKS = {
    "catalog.search": "has no catalog to search",
    "catalog.lookup": "has no catalog to look in",
    "cart": "has no carts",
    "checkout": "has no checkout for agents",
    "fulfillment": "takes no shipping address from agents",
    "discount": "takes no discount codes from agents",
    "order": "does not report on orders",
}


class Client:
    """Every method raises `NotSent`, `Rejected` or `ReplyLost`, and records what it sends."""

    def __init__(self, sender: Sender, link: Link) -> None:
        self.merchant = sender.merchant
        self._sender, self._link = sender, link
        self._transport = Rest(sender) if self.merchant.transport == "rest" else Mcp(sender)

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
        self._require("catalog.search")
        body = bodies.search(query, min_price, max_price, currency, categories, limit, cursor)
        return await self._call(Call("search_catalog", body=body), replies.product_page)

    async def lookup(self, ids: Sequence[str]) -> tuple[Product, ...]:
        """By the ids of products or variants. Unknown ones are left out."""
        self._require("catalog.lookup")
        return await self._call(Call("lookup_catalog", body={"ids": list(ids)}), replies.products)

    async def create_cart(self, items: Sequence[Item]) -> Cart:
        """For a store that has carts and leaves the checkout to its own page."""
        self._require("cart")
        body = bodies.cart(self.merchant.version, items)
        return await self._call(Call("create_cart", None, body, _new_id()), replies.cart)

    async def create_checkout(
        self, items: Sequence[Item], *, buyer: Buyer | None = None, currency: str = "USD"
    ) -> Checkout:
        """Only the first version is told the currency. Go by the one in the reply."""
        self._require("checkout")
        body = bodies.new_checkout(self.merchant.version, items, buyer, currency)
        return await self._call(Call("create_checkout", None, body, _new_id()), replies.checkout)

    async def get_checkout(self, checkout_id: str) -> Checkout:
        return await self._call(Call("get_checkout", checkout_id), replies.checkout)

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
        so choosing takes a second call. New `items` or a new `address` may undo the choice.
        """
        if address:
            self._require("fulfillment")
        if discount_codes:
            self._require("discount")
        if shipping:
            checkout = _with_shipping(checkout, shipping)
        if discount_codes is not None:
            checkout = replace(checkout, discount_codes=tuple(discount_codes))
        checkout = replace(checkout, buyer=buyer or checkout.buyer)
        if items is not None:  # First, since a delivery names its lines by the store's ids.
            address = address or checkout.address
            checkout = await self._put(replace(checkout, deliveries=()), replies.checkout, items)
        if address:
            return await self._ship_to(checkout, address)
        return checkout if items is not None else await self._put(checkout, replies.checkout)

    async def complete_checkout(
        self, checkout_id: str, instrument: Instrument, key: str
    ) -> Checkout:
        """Places the order at whatever the checkout now costs. `key` is a UUID, stored beforehand.

        Only the status `completed` means an order: a declined payment may be `Rejected`, or a
        checkout with an error among its messages. The same arguments send the same body.
        """
        if not is_header_safe(key):
            raise NotSent("An idempotency key is one word of ASCII.")
        self._sender.hide([instrument.token])
        version = self.merchant.version
        call = Call("complete_checkout", checkout_id, bodies.completion(version, instrument), key)
        shown = bodies.completion(version, replace(instrument, token=REMOVED))
        return await self._call(call, replies.checkout, shown)

    async def cancel_checkout(self, checkout_id: str) -> Checkout:
        call = Call("cancel_checkout", checkout_id, key=_new_id())
        return await self._call(call, replies.checkout)

    async def get_order(self, order_id: str) -> Order:
        """Before 2026-04-08 there is no such operation, though REST stores may have it."""
        self._require("order")
        if self.merchant.transport == "mcp" and self.merchant.version < APRIL:
            raise Unsupported(f"{self.merchant.origin} {_LACKS['order']}.")
        return await self._call(Call("get_order", order_id), replies.order)

    async def _ship_to(self, checkout: Checkout, address: Address) -> Checkout:
        def read(reply: Json) -> tuple[Checkout, str | None]:
            return replies.checkout(reply), replies.destination_id(reply, address)

        checkout, listed = await self._put(_with_address(checkout, address, _new_id()), read)
        if checkout.address is None and listed:  # The store knew it, and keeps its own id for it.
            return await self._put(_with_address(checkout, address, listed), replies.checkout)
        return checkout

    async def _put(
        self, checkout: Checkout, read: Callable[[Json], T], items: Sequence[Item] | None = None
    ) -> T:
        with_codes = "discount" in self.merchant.capabilities
        body = bodies.replacement(self.merchant.version, checkout, items, with_codes)
        return await self._call(Call("update_checkout", checkout.id, body, _new_id()), read)

    async def _call(self, call: Call, read: Callable[[Json], T], shown: Json | None = None) -> T:
        sent = ({"id": call.id} if call.id else {}) | (shown or call.body or {})
        await self._link.record(call.operation, sent)
        reply = await self._transport.call(call)
        try:
            if call.id is not None and reply.get("id") != call.id:
                raise Malformed("`id` is not the one that was asked for")
            return read(reply)
        except Malformed as error:
            raise ReplyLost(
                f"The reply of {self.merchant.origin} cannot be read: {error}."
            ) from None

    def _require(self, capability: str) -> None:
        if capability not in self.merchant.capabilities:
            raise Unsupported(f"{self.merchant.origin} {_LACKS[capability]}.")


@asynccontextmanager
async def connect(
    store: Store,
    link: Link,
    home: Home,
    profile_url: str,
    timeout: float = TIMEOUT_SECONDS,
    secrets: Iterable[str] = (),
) -> AsyncIterator[Client]:
    """Discovers the store, which fails only with `NotSent`, such as `NoUcp`.

    `profile_url` is the folder where the user hosts the agent profile; discovery does without it.
    `home` has the signing key. `timeout` is for each request. `secrets` are removed from every
    reply, as are the tokens that this client sends: give those that an earlier one may have sent.
    """
    written = parse_address(store.url if "://" in store.url else f"https://{store.url.strip()}")
    try:
        key = await signing_key(home)
    except (BylineError, OSError) as error:
        raise NotSent(describe(error)) from None
    async with client_for(link, written) as http:
        merchant = await discover(http, written, store.transport, timeout)
        sender = Sender(http, store, merchant, key, profile_url, timeout)
        sender.hide(secrets)
        yield Client(sender, link)


def _with_address(checkout: Checkout, address: Address, destination_id: str) -> Checkout:
    delivery = Delivery(
        id=next((it.id for it in checkout.deliveries if it.type == "shipping"), ""),
        line_ids=tuple(it.id for it in checkout.lines),
        destination_id=destination_id,
        address=address,
    )
    return replace(checkout, deliveries=(delivery,))


def _with_shipping(checkout: Checkout, choices: Mapping[str, str]) -> Checkout:
    offered = {(group.id, it.id) for group in checkout.shipping for it in group.options}
    if not offered.issuperset(choices.items()):
        raise NotSent("The store does not offer that shipping option for this checkout.")

    def chosen(delivery: Delivery) -> Delivery:
        groups = (
            replace(it, selected_id=choices.get(it.id, it.selected_id)) for it in delivery.groups
        )
        return replace(delivery, groups=tuple(groups))

    return replace(checkout, deliveries=tuple(map(chosen, checkout.deliveries)))


def _new_id() -> str:
    return str(uuid.uuid4())
