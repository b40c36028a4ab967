"""What a model is told. Every text of a store's passes through the redactor. No I/O."""

from collections.abc import Iterable, Iterator

from byline.agent.shopping.orders import OrderRecord
from byline.agent.shopping.redaction import Redactor
from byline.agent.shopping.terms import changed_parts, joined, shipment_of, total_in_words
from byline.agent.shopping.ucp.model import ShippingGroup
from byline.agent.shopping_details import Bill, CartShown, ProductCard, StoreResults
from byline.core.money import money
from byline.core.text import clipped

_LONGEST_TEXT = 300
_BRIEF_VARIANTS = 5
_LINK_GIVEN = "The user has been given a link to finish it on the store's own page."
_NO_ADDRESS = "none. If one is needed, the user saves it with `byline shop addresses add`."
_NO_PAYMENT = "none is saved for this store, so the user may have to pay on its page."
_NEXT = {
    "ready_for_complete": "Nothing is bought yet: `buy` asks the user.",
    "incomplete": "The store needs more before it can be bought.",
    "requires_escalation": "Byline cannot complete it: the user must, at the store.",
    "canceled": "It is cancelled.",
}
_OUTCOMES = {
    "placed": "The order was placed.",
    "failed": "Nothing was bought.",
    "handed_over": "It is not placed yet: the store wants the user to confirm the payment.",
    "unknown": (
        "It is NOT KNOWN whether the order was placed. Do not buy it again. Tell the user, and "
        "ask with `order` later."
    ),
}


class Report:
    """Words for the model."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def products(self, found: Iterable[StoreResults], in_full: bool, room: int) -> str:
        """Each store gets an equal share of `room`, so that none crowds out another."""
        found = list(found)
        return "\n\n".join(self._store(it, in_full, room // len(found)) for it in found)

    def cart(
        self,
        cart: CartShown,
        groups: Iterable[ShippingGroup] = (),
        notes: Iterable[str] = (),
        is_refused: bool = False,
    ) -> str:
        """`is_refused` says that `buy` has just turned it down, whatever its status."""
        lines = [f"[checkout={cart.checkout}] at {cart.store}" if cart.checkout else cart.store]
        lines += self._bill(cart.bill)
        for group in groups:
            for option in group.options:
                words = self._text(joined([option.title, shipment_of(option).note]))
                price = money(option.price, cart.bill.currency)
                chosen = " (chosen)" if option.id == group.selected_id else ""
                lines.append(f"Shipping option {self._id(option.id)}: {words}, {price}{chosen}")
        if cart.checkout:
            lines.append(f"Address: {cart.address or _NO_ADDRESS}")
            lines.append(f"Payment: {cart.payment or _NO_PAYMENT}")
        lines += (f"The store says: {self._text(it)}" for it in cart.messages[:10])
        lines += (self._text(it, 1000) for it in notes)
        # Told of the link to a cart that it can buy, a model might send the user there.
        is_buyable = cart.status == "ready_for_complete" and cart.payment and not is_refused
        is_linked = cart.continue_url and not is_buyable
        step = "" if is_refused else _NEXT.get(cart.status, "")
        lines += [step, _LINK_GIVEN if is_linked else ""]
        return joined(lines, "\n")

    def order(self, order: OrderRecord) -> str:
        # With any of these, a store may give out the address.
        self._redactor.withhold(order.terms.checkout, order.number, order.url, order.continue_url)
        lines = [f"[order={order.id}] at {order.store}. {_OUTCOMES[order.state]}"]
        if order.altered:
            lines.append(
                f"The store ALTERED it ({changed_parts(order.altered)}) after the user approved "
                f"{total_in_words(order.terms.bill)}. Byline has told them."
            )
        if order.number:
            lines.append("The user has been shown the store's own number for it.")
        lines += [*self._bill(order.shown.bill), self._text(order.problem, 1000)]
        lines += (f"Delivery: {self._text(it)}" for it in order.progress[-20:])
        return joined([*lines, _LINK_GIVEN if order.continue_url else ""], "\n")

    def orders(self, orders: Iterable[OrderRecord]) -> str:
        lines = (
            f"[order={it.id}] {it.created[:10]}, {it.store}, {money(it.total, it.currency)}, "
            f"{it.state}: {self._text(joined(line.title for line in it.terms.bill.lines))}"
            for it in orders
        )
        return "\n".join(lines) or "There are no orders."

    def _store(self, results: StoreResults, in_full: bool, room: int) -> str:
        if results.error:
            return f"{results.store} could not be searched. {self._text(results.error, 1000)}"
        if not results.products:
            return f"{results.store}: nothing was found."
        lines = [f"{results.store}, in the store's own order:"]
        for number, product in enumerate(results.products):
            text = "\n".join(self._product(product, in_full))
            if (room := room - len(text)) < 0 and number:
                lines.append(f"[{len(results.products) - number} more did not fit.]")
                break
            lines.append(text if room >= 0 else clipped(text, len(text) + room))
        if results.cursor:
            lines.append(f"For more, give this store and cursor={self._id(results.cursor, 2000)}")
        return "\n".join(lines)

    def _product(self, product: ProductCard, in_full: bool) -> Iterator[str]:
        description = self._text(product.description, 4000 if in_full else _LONGEST_TEXT)
        yield joined([f"- {self._text(product.title)}", description], ": ")
        shown = product.variants if in_full else product.variants[:_BRIEF_VARIANTS]
        for it in shown:
            title = "" if it.title == product.title else self._text(it.title)
            facts = [title, money(it.price, it.currency), "" if it.available else "sold out"]
            yield f"  id={self._id(it.id)} {joined(facts)}"
        if not in_full and (len(shown) < len(product.variants) or not shown):
            yield f"  `product` with id={self._id(product.id)} lists all its variants."

    def _bill(self, bill: Bill) -> Iterator[str]:
        for line in bill.lines:
            what = f"{line.quantity} x {self._text(line.title)} (id={self._id(line.item)})"
            yield f"{what}: {money(line.total, bill.currency)}"
        for charge in bill.charges:
            yield f"{self._text(charge.label)}: {money(charge.amount, bill.currency)}"
        yield f"Total: {total_in_words(bill)}"

    def _text(self, text: str, longest: int = _LONGEST_TEXT) -> str:
        # Cut only afterwards, since half an address would not be recognised.
        return clipped(self._redactor.for_model(" ".join(text.split())), longest)

    def _id(self, text: str, longest: int = _LONGEST_TEXT) -> str:
        return clipped(self._redactor.id_for_model(" ".join(text.split())), longest)
