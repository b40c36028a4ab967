"""Completing an order that is on record, and finding out what came of one whose reply was lost.

A completion that got no reply may still be on its way. So an order fails only when the store has
refused its one attempt, or has cancelled the checkout.
"""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from byline.agent.shopping.checkouts import received, saved_checkouts, store_of
from byline.agent.shopping.orders import UNSETTLED, OrderRecord, find_order, list_orders, save_order
from byline.agent.shopping.stores import Shopper
from byline.agent.shopping.terms import as_completed, changes, joined, terms_of
from byline.agent.shopping.ucp.client import Client
from byline.agent.shopping.ucp.errors import NotSent, Rejected, ReplyLost, StoreError
from byline.agent.shopping.ucp.model import Checkout, Instrument, Order
from byline.agent.shopping_details import StoreLink
from byline.core.conversation import timestamp
from byline.core.errors import BylineError, UsageError

PAUSES = (0, 0.5, 2, 5)  # In seconds, before each look at the checkout.
_LISTING_SECONDS = 10


async def complete(
    shopper: Shopper, client: Client, order: OrderRecord, checkout: Checkout
) -> OrderRecord:
    """The first attempt. The caller holds the checkout's lock, and has just compared it."""
    try:
        instrument = _instrument(shopper, client, order, checkout)
    except BylineError as error:
        return await _save(shopper, _failed(order, str(error)))
    try:
        reply = await client.complete_checkout(order.terms.checkout, instrument, order.key)
    except NotSent as error:
        return await _save(shopper, _failed(order, str(error)))
    except Rejected as error:
        outcome = _failed(order, str(error), error.continue_url or checkout.continue_url)
        with suppress(StoreError):  # An error may have come after the order was made.
            now = await _read(shopper, client, order)
            outcome = _concluded(order, now) or (order if _is_under_way(now) else outcome)
    except ReplyLost:
        outcome = order
    else:
        outcome = _answered(order, received(shopper, reply), checkout.continue_url)
    if outcome.state == "unknown":
        outcome = await _find_out(shopper, client, order, may_repeat=True, pauses=PAUSES)
    return await _save(shopper, outcome)


async def settle(shopper: Shopper, order: OrderRecord, may_repeat: bool = False) -> OrderRecord:
    """Only the call that was approved `may_repeat`. Any other cancels a checkout that is open."""
    if order.state not in UNSETTLED:
        return order
    async with saved_checkouts(shopper.home).owned(order.checkout):
        order = await shopper.store.read(find_order, order.id)
        if order.state not in UNSETTLED:
            return order
        try:
            async with shopper.connect(store_of(shopper, order.origin)) as client:
                pauses = PAUSES if may_repeat else PAUSES[:1]
                outcome = await _find_out(shopper, client, order, may_repeat, pauses)
        except BylineError as error:
            outcome = replace(order, problem=str(error))
        return await _save(shopper, outcome)


async def settle_all(shopper: Shopper) -> list[OrderRecord]:
    """Asks stores about each order that is unsettled. Returns those, as they now stand."""

    async def settle_soon(order: OrderRecord) -> OrderRecord:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LISTING_SECONDS):
                return await settle(shopper, order)
        return order

    found = [it for state in UNSETTLED for it in await shopper.store.read(list_orders, state=state)]
    return await asyncio.gather(*map(settle_soon, found))


async def settle_by_hand(shopper: Shopper, order: OrderRecord, was_placed: bool) -> OrderRecord:
    """For when the user has learnt what the store can no longer say."""
    async with saved_checkouts(shopper.home).owned(order.checkout):
        order = await shopper.store.read(find_order, order.id)
        if order.state not in UNSETTLED:
            raise UsageError(f"The outcome of order {order.id} is known already.")
        outcome = replace(order, state="placed" if was_placed else "failed")
        return await _save(shopper, replace(outcome, problem="The user settled it by hand."))


async def follow(shopper: Shopper, order: OrderRecord) -> OrderRecord:
    """The order, with the store's latest word on its delivery."""
    order = await settle(shopper, order)
    if order.state != "placed" or not order.number:
        return order
    try:
        async with shopper.connect(store_of(shopper, order.origin)) as client:
            latest = await client.get_order(order.number)
    except BylineError as error:
        problem = f"The store gave no news of it. {error}"
        return replace(order, problem=shopper.redactor.without_tokens(problem))
    return await _save(shopper, _with_progress(order, shopper.redactor.without_tokens(latest)))


async def _find_out(
    shopper: Shopper,
    client: Client,
    order: OrderRecord,
    may_repeat: bool,
    pauses: tuple[float, ...],
) -> OrderRecord:
    """Reads the checkout before each thing that it does."""
    for pause in pauses:
        await asyncio.sleep(pause)
        try:
            checkout = await _read(shopper, client, order)
            if outcome := _concluded(order, checkout):
                return outcome
            if order.state == "handed_over":
                return order  # The user may be on the store's page.
            if _is_under_way(checkout):
                continue
            if may_repeat and _still_stands(order, checkout):
                outcome = await _repeat(shopper, client, order, checkout)
                if outcome.state == "unknown":
                    continue
                if outcome.state != "failed":
                    return outcome
                order, may_repeat = replace(order, problem=outcome.problem), False
            cancelled = received(shopper, await client.cancel_checkout(order.terms.checkout))
            if outcome := _concluded(order, cancelled):
                return outcome
        except BylineError as error:
            order = replace(order, problem=str(error))
    return order


async def _repeat(
    shopper: Shopper, client: Client, order: OrderRecord, checkout: Checkout
) -> OrderRecord:
    """With the same key. A refusal of this attempt says nothing of the first."""
    instrument = _instrument(shopper, client, order, checkout)
    try:
        reply = await client.complete_checkout(order.terms.checkout, instrument, order.key)
    except Rejected as error:
        return _failed(order, str(error))
    return _answered(order, received(shopper, reply), checkout.continue_url)


async def _read(shopper: Shopper, client: Client, order: OrderRecord) -> Checkout:
    return received(shopper, await client.get_checkout(order.terms.checkout))


async def _save(shopper: Shopper, order: OrderRecord) -> OrderRecord:
    order = replace(order, problem=shopper.redactor.without_tokens(order.problem))
    order = replace(order, continue_url=shopper.redactor.without_tokens(order.continue_url))
    return await shopper.store.write(save_order, order)


def _instrument(
    shopper: Shopper, client: Client, order: OrderRecord, checkout: Checkout
) -> Instrument:
    handlers = (*checkout.payment_handlers, *client.merchant.payment_handlers)
    if not (approved := order.terms.payment):  # The protocol wants an instrument all the same.
        return Instrument(handler_id=handlers[0].id if handlers else "none", token="")
    payment = shopper.wallet.payment_for(approved.name, order.origin)
    if payment.shown(approved.name) != approved:
        raise BylineError("The means of payment has been replaced since it was approved.")
    return replace(payment.instrument, handler_id=payment.handler_among(handlers))


def _still_stands(order: OrderRecord, checkout: Checkout) -> bool:
    is_same = terms_of(order.origin, checkout, order.terms.payment) == order.terms
    is_ready = checkout.status == "ready_for_complete"
    return is_same and is_ready and timestamp() < order.approval.expires


def _is_under_way(checkout: Checkout) -> bool:
    return checkout.status == "complete_in_progress"


def _concluded(order: OrderRecord, checkout: Checkout) -> OrderRecord | None:
    """The outcome, if the checkout can change no more."""
    if checkout.status == "canceled":
        return _failed(order, joined([order.problem, "The checkout is cancelled."], " "))
    if checkout.status != "completed":
        return None
    final = as_completed(order.terms, checkout)
    return replace(
        order,
        state="placed",
        final=final,
        altered=changes(order.terms, final),
        currency=final.bill.currency,
        total=order.total if final.bill.total is None else final.bill.total,
        number=checkout.order.id if checkout.order else "",
        url=checkout.order.url if checkout.order else "",
        problem="",
        continue_url="",
    )


def _answered(order: OrderRecord, reply: Checkout, continue_url: str) -> OrderRecord:
    """By the store's reply to a completion."""
    if outcome := _concluded(order, reply):
        return outcome
    if _is_under_way(reply):
        return order
    said = joined((it.content for it in reply.messages), " ") or "The store did not complete it."
    outcome = _failed(order, said, reply.continue_url or continue_url)
    if reply.status == "requires_escalation" and order.terms.payment:
        return replace(outcome, state="handed_over")
    return outcome


def _failed(order: OrderRecord, problem: str, continue_url: str = "") -> OrderRecord:
    return replace(order, state="failed", problem=problem, continue_url=continue_url)


def _with_progress(order: OrderRecord, latest: Order) -> OrderRecord:
    events = (*latest.events, *latest.adjustments)
    steps = (
        joined([it.time[:10], it.type, it.description, it.carrier, it.tracking_number])
        for it in events
    )
    links = (
        StoreLink(it.carrier or "Tracking", it.tracking_url) for it in events if it.tracking_url
    )
    progress, url = (*latest.expected, *steps), latest.url or order.url
    return replace(order, progress=progress, tracking=tuple(dict.fromkeys(links)), url=url)
