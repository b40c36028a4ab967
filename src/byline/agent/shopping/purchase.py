"""Buying: the question, and then completing exactly what was approved, at most once."""

import secrets
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from byline.agent.shopping import settlement
from byline.agent.shopping.caps import check_caps, month_start
from byline.agent.shopping.checkouts import (
    OpenCheckout,
    SavedCheckout,
    pictures_of,
    received,
    saved_checkouts,
    store_of,
    terms_now,
    unordered,
)
from byline.agent.shopping.deeds import Purchase
from byline.agent.shopping.orders import UNSETTLED, Chooser, OrderRecord, Told, list_orders
from byline.agent.shopping.stores import Shopper
from byline.agent.shopping.terms import (
    Terms,
    address_in_words,
    changed_parts,
    changes,
    fault_in_totals,
    is_like,
    total_in_words,
)
from byline.agent.shopping.ucp.client import Client
from byline.agent.shopping.ucp.model import Address, Checkout
from byline.core.conversation import timestamp
from byline.core.conversation.approval import Approval, ApprovalDecision
from byline.core.errors import BylineError
from byline.core.money import money
from byline.store.sessions.orders import add_order, spent_since

_SEEN_ON = ("terminal", "page", "api", "editor", "channel")  # Not a rule, a schedule or a voice.
_MOST_TO_READ = 100_000  # In bytes: some 500 lines of a cart.
_RECENT = timedelta(days=1)
_NOT_READY = {
    "incomplete": "The store needs more before it can be bought.",
    "requires_escalation": "The store wants the user to finish on its own page.",
    "complete_in_progress": "That checkout is being completed, and not by Byline.",
    "completed": "That checkout has been completed, and not by Byline.",
    "canceled": "That checkout is cancelled. Make a new one.",
}


class NotReady(BylineError):
    """Byline cannot complete the checkout as it stands, though the user may be able to."""

    def __init__(self, why: str, current: OpenCheckout) -> None:
        super().__init__(f"Byline bought nothing. {why}")
        self.current = current


@dataclass(frozen=True)
class Consent:
    """The user's yes to a purchase."""

    deed: Purchase
    approval: Approval
    decision: ApprovalDecision


async def propose(shopper: Shopper, saved: SavedCheckout, last: Purchase | None) -> Purchase:
    """What to ask, from the store's own word just now. `last` is what was last asked about it."""
    async with shopper.connect(store_of(shopper, saved.origin)) as client:
        checkout = await _buyable(shopper, client, saved)
    terms, now = terms_now(shopper, saved, checkout), datetime.now(UTC)
    currency = terms.bill.currency
    spent = await shopper.store.read(spent_since, currency, month_start(shopper.settings, now))
    check_caps(shopper.shopping, terms.bill.total or 0, currency, spent)
    earlier = await shopper.store.read(list_orders, store=saved.origin)
    warnings = (*_repeats(terms, earlier, now), *_other_address(shopper, saved, checkout))
    if last and last.terms == terms:
        return Purchase(terms, last.changes, warnings)
    before = last.terms if last else saved.shown
    return Purchase(terms, changes(before, terms) if before else (), warnings)


async def buy(shopper: Shopper, checkout_id: str, consent: Consent, by: Chooser) -> OrderRecord:
    """If it raises a `BylineError` and has added no order, nothing was bought."""
    if consent.decision.answer != "once" or consent.decision.by not in _SEEN_ON:
        raise BylineError("Nothing was bought: the user must approve a purchase on a screen.")
    approved, checkouts = consent.deed.terms, saved_checkouts(shopper.home)
    async with checkouts.owned(checkout_id):
        saved = await unordered(shopper, checkout_id)
        async with shopper.connect(store := store_of(shopper, saved.origin)) as client:
            checkout = await _buyable(shopper, client, saved)
            if changed := changes(approved, terms_now(shopper, saved, checkout)):
                raise BylineError(
                    f"Nothing was bought: the cart changed after the user approved it "
                    f"({changed_parts(changed)}). Call `buy` again, and they are shown the change."
                )
            if consent.approval.expires <= timestamp():
                raise BylineError("Nothing was bought: the approval has expired.")
            order = _new_order(shopper, store.name, saved, checkout, consent, by)
            await shopper.store.write(
                add_order,
                order.row,
                month_start(shopper.settings, datetime.now(UTC)),
                lambda spent: check_caps(shopper.shopping, order.total, order.currency, spent),
            )
            return await settlement.complete(shopper, client, order, checkout)


async def _buyable(shopper: Shopper, client: Client, saved: SavedCheckout) -> Checkout:
    checkout = received(shopper, await client.get_checkout(saved.store_id))
    why = _NOT_READY.get(checkout.status) or fault_in_totals(checkout)
    if not why and any(it.options and not it.selected for it in checkout.shipping):
        why = "No shipping is chosen."  # Some stores call such a checkout ready.
    if not why and len(msgspec.json.encode(terms_now(shopper, saved, checkout))) > _MOST_TO_READ:
        why = "Its terms are too long to be put in a question."
    if why:
        raise NotReady(why, OpenCheckout(saved, checkout))
    return checkout


def _new_order(
    shopper: Shopper,
    store: str,
    saved: SavedCheckout,
    checkout: Checkout,
    consent: Consent,
    by: Chooser,
) -> OrderRecord:
    terms = consent.deed.terms
    paid_with = f"the token of {terms.payment.in_words}" if terms.payment else "nothing"
    completing = Told(
        "complete_checkout", {"payment": paid_with, "profile": shopper.shopping.profile}
    )
    return OrderRecord(
        id=secrets.token_hex(6),
        created=timestamp(),
        session=shopper.session,
        store=store,
        origin=saved.origin,
        checkout=saved.id,
        state="unknown",
        currency=terms.bill.currency,
        total=terms.bill.total or 0,
        terms=terms,
        approval=consent.approval,
        decision=consent.decision,
        chosen_by=saved.chosen_by,
        bought_by=by,
        told=(*saved.told, completing),
        key=str(uuid.uuid4()),
        pictures=pictures_of(checkout),
    )


def _repeats(terms: Terms, earlier: Sequence[OrderRecord], now: datetime) -> Iterator[str]:
    alike = [it for it in earlier if is_like(it.terms, terms)]
    for order in (it for it in alike if it.state in UNSETTLED):
        yield (
            "WARNING: you may have bought some of this already. It is not known what came of "
            f"order {order.id}, for {total_in_words(order.terms.bill)}."
        )
    latest = next((it for it in alike if it.state == "placed"), None)
    if latest and latest.created > timestamp(now - _RECENT):
        cost = money(latest.total, latest.currency)
        yield f"You bought some of this within the last day: order {latest.id}, for {cost}."


def _other_address(shopper: Shopper, saved: SavedCheckout, checkout: Checkout) -> Iterator[str]:
    own = shopper.wallet.addresses.get(saved.address)
    places = {_place(it.address) for it in checkout.deliveries if it.address}
    if own and places - {_place(own.address)}:
        yield f"WARNING: the delivery address differs from your address {saved.address}."


def _place(address: Address) -> str:
    """Stores often leave the name and the phone number out."""
    place = replace(address, first_name="", last_name="", phone_number="")
    return "".join(filter(str.isalnum, address_in_words(place).casefold()))
