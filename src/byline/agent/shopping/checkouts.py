"""Making and changing checkouts, which buys nothing."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from byline.agent.shopping.orders import Chooser, OrderRecord, Told, list_orders
from byline.agent.shopping.stores import Shopper, StoreRef, find_store
from byline.agent.shopping.terms import Terms, bill_of, joined, shipment_of, terms_of
from byline.agent.shopping.ucp.client import Client
from byline.agent.shopping.ucp.errors import StoreError
from byline.agent.shopping.ucp.model import Cart, Checkout, Item, ShippingOption
from byline.agent.shopping.wallet import SavedAddress, SavedPayment
from byline.agent.shopping_details import CartShown
from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.errors import BylineError

_KEPT_SECONDS = 30 * 86_400  # Stores keep a checkout for hours.


class SavedCheckout(Struct, frozen=True):
    """What Byline's id of a checkout stands for.

    A model never gets the store's own id, with which it could read the address from the store.
    """

    id: str
    origin: str
    store_id: str
    chosen_by: Chooser
    address: str = ""  # Its name, once the store has been given it.
    payment: str = ""
    told: tuple[Told, ...] = ()
    shown: Terms | None = None  # As it last was, to say what has changed.


@dataclass(frozen=True)
class Choices:
    """What to change. Whatever is empty stays as it is."""

    items: Sequence[Item] = ()
    address_name: str = ""
    address: SavedAddress | None = None
    payment: str = ""
    shipping: str = ""  # An option's id or title.
    discount: str = ""


@dataclass(frozen=True)
class OpenCheckout:
    """A checkout as the store has just given it, and Byline's remarks on it."""

    saved: SavedCheckout
    checkout: Checkout
    notes: tuple[str, ...] = ()


def saved_checkouts(home: Home) -> Vault[SavedCheckout]:
    """`owned` is the lock that every change to a checkout takes."""
    return Vault(home, "checkouts", SavedCheckout, "checkout", "byline shop forget")


def store_of(shopper: Shopper, origin: str) -> StoreRef:
    return find_store(shopper.shopping, origin)


def payment_of(shopper: Shopper, saved: SavedCheckout) -> SavedPayment | None:
    return shopper.wallet.payment_for(saved.payment, saved.origin) if saved.payment else None


def terms_now(shopper: Shopper, saved: SavedCheckout, checkout: Checkout) -> Terms:
    payment = payment_of(shopper, saved)
    return terms_of(saved.origin, checkout, payment.shown(saved.payment) if payment else None)


def received(shopper: Shopper, checkout: Checkout) -> Checkout:
    """Every checkout from a store passes here before it is stored or shown."""
    for address in (None, *(it.address for it in checkout.deliveries)):
        shopper.redactor.learn(address, checkout.buyer)
    shopper.redactor.withhold(checkout.id, checkout.continue_url)
    return shopper.redactor.without_tokens(checkout)


async def order_for(shopper: Shopper, saved: SavedCheckout) -> OrderRecord | None:
    """The one that was placed, or may have been."""
    found = await shopper.store.read(list_orders, store=saved.origin, checkout=saved.store_id)
    return found[0] if found else None


async def create(
    shopper: Shopper, store: StoreRef, choices: Choices, chosen_by: Chooser
) -> OpenCheckout | Cart:
    """A cart, if the store leaves checking out to its own page."""
    _forget_old(shopper.home)
    async with shopper.connect(store) as client:
        if "checkout" not in (can := client.merchant.capabilities) and "cart" in can:
            return shopper.redactor.without_tokens(await client.create_cart(choices.items))
        buyer = choices.address.buyer if choices.address else None
        currency = shopper.shopping.currency
        checkout = await client.create_checkout(choices.items, buyer=buyer, currency=currency)
        own_id = hashlib.sha256(f"{store.origin} {checkout.id}".encode()).hexdigest()[:12]
        saved = SavedCheckout(own_id, store.origin, checkout.id, chosen_by)
        async with saved_checkouts(shopper.home).owned(own_id):
            return await _apply(shopper, client, saved, checkout, choices, is_new=True)


async def update(shopper: Shopper, checkout_id: str, choices: Choices) -> OpenCheckout:
    async with saved_checkouts(shopper.home).owned(checkout_id):
        saved = await unordered(shopper, checkout_id)
        async with shopper.connect(store_of(shopper, saved.origin)) as client:
            checkout = await client.get_checkout(saved.store_id)
            return await _apply(shopper, client, saved, checkout, choices, is_new=False)


async def cancel(shopper: Shopper, checkout_id: str) -> OpenCheckout:
    async with saved_checkouts(shopper.home).owned(checkout_id):
        saved = await unordered(shopper, checkout_id)
        async with shopper.connect(store_of(shopper, saved.origin)) as client:
            checkout = await client.cancel_checkout(saved.store_id)
    return OpenCheckout(saved, received(shopper, checkout))


def cart_shown(store: StoreRef, source: OpenCheckout | Cart) -> CartShown:
    cart = source.checkout if isinstance(source, OpenCheckout) else source
    shown = CartShown(
        store.name,
        store.origin,
        "",
        "requires_escalation",
        bill_of(cart),
        pictures_of(cart),
        messages=tuple(joined([it.content, it.url], " ") for it in cart.messages),
        continue_url=cart.continue_url,
    )
    if isinstance(source, Cart):
        return shown
    saved, checkout = source.saved, source.checkout
    options = tuple(shipment_of(it) for group in checkout.shipping for it in group.options)
    names = {"address": saved.address, "payment": saved.payment}
    return replace(
        shown, checkout=saved.id, status=checkout.status, shipping_options=options, **names
    )


def pictures_of(cart: Checkout | Cart) -> dict[str, str]:
    return {it.item_id: it.picture for it in cart.lines if it.picture}


async def unordered(shopper: Shopper, checkout_id: str) -> SavedCheckout:
    saved = saved_checkouts(shopper.home).named(checkout_id)
    if order := await order_for(shopper, saved):
        raise BylineError(
            f"That checkout has been bought, or may have been, as [order={order.id}]. Only the "
            "store can change or cancel an order."
        )
    return saved


async def _apply(
    shopper: Shopper,
    client: Client,
    saved: SavedCheckout,
    checkout: Checkout,
    choices: Choices,
    is_new: bool,
) -> OpenCheckout:
    """A step that the store refuses costs only that step, and is named in the notes."""
    can, address = client.merchant.capabilities, choices.address
    notes: list[str] = []
    saved = replace(saved, payment=choices.payment or saved.payment)
    try:
        if choices.items and not is_new:
            checkout = await client.update_checkout(checkout, items=choices.items)
        if address:
            saved = replace(saved, address=choices.address_name)
            to = address.address if "fulfillment" in can else None
            if to or not is_new:
                checkout = await client.update_checkout(checkout, buyer=address.buyer, address=to)
        if shipping := _shipping(checkout, choices.shipping, is_new, notes):
            checkout = await client.update_checkout(checkout, shipping=shipping)
        if code := choices.discount:
            codes = list(dict.fromkeys([*checkout.discount_codes, code]))
            checkout = await client.update_checkout(checkout, discount_codes=codes)
            if not any(it.code.lower() == code.lower() for it in checkout.discounts):
                notes.append("The store does not list that code among the discounts it applied.")
    except StoreError as error:
        notes.append(f"Not every choice was made. {error}")
        with suppress(StoreError):  # After a lost reply, it may have been.
            checkout = await client.get_checkout(saved.store_id)
    checkout = received(shopper, checkout)
    told = (*saved.told, *(it for it in shopper.told if not it.action.startswith("get")))
    saved = replace(saved, told=told, shown=terms_now(shopper, saved, checkout))
    saved_checkouts(shopper.home).put(saved.id, saved)
    return OpenCheckout(saved, checkout, tuple(notes))


def _shipping(checkout: Checkout, wanted: str, is_new: bool, notes: list[str]) -> dict[str, str]:
    """The options to select: the one that was named, and the cheapest where nobody has chosen."""
    named = {
        group.id: option.id
        for group in checkout.shipping
        for option in group.options
        if wanted and wanted.lower() in (option.id.lower(), option.title.lower())
    }
    cheapest = {
        group.id: min(group.options, key=_price).id
        for group in checkout.shipping
        if group.options and group.id not in named and (is_new or not group.selected)
    }
    if wanted and not named:
        notes.append("The store has no such shipping option.")
    if cheapest:
        notes.append("Byline chose the cheapest shipping.")
    before = {it.id: it.selected_id for it in checkout.shipping if it.selected_id}
    after = before | cheapest | named
    return {} if after == before else after


def _price(option: ShippingOption) -> int:
    return option.price


def _forget_old(home: Home) -> None:
    for file in (home.vault / "checkouts").glob("*.json"):
        with suppress(FileNotFoundError):  # Another process is doing the same.
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()
                file.with_suffix(".lock").unlink()
