"""Products, carts and orders as a terminal shows them: lines, each with its style. No I/O."""

from collections.abc import Iterator

from byline.agent.shopping.terms import bill_rows, joined, shipment_in_words, total_in_words
from byline.agent.shopping_details import Bill, CartShown, OrderShown, ProductsFound, StoreResults
from byline.core.money import money
from byline.core.text import visible
from byline.interfaces.cli.terminal.output import one_line

Line = tuple[str, str]

STATES = {
    "placed": "placed",
    "failed": "not placed",
    "unknown": "OUTCOME UNKNOWN",
    "handed_over": "waiting for you at the store",
}
_STATUSES = {
    "ready_for_complete": "ready, and not yet bought",
    "incomplete": "not ready to buy",
    "requires_escalation": "to be finished at the store",
    "canceled": "cancelled",
}


def shopping_lines(shown: ProductsFound | CartShown | OrderShown) -> list[Line]:
    match shown:
        case ProductsFound():
            lines = [line for store in shown.stores for line in _products(store)]
        case CartShown():
            lines = list(_cart(shown))
        case OrderShown():
            lines = list(_order(shown))
    return [(visible(text), style) for text, style in lines]


def _products(results: StoreResults) -> Iterator[Line]:
    if results.error:
        yield f"{results.store}: {one_line(results.error, 300)}", "red"
        return
    yield f"{results.store}{'' if results.products else ': nothing was found'}", "bold"
    rows = []
    for product in results.products:
        in_stock = [it for it in product.variants if it.available]
        cheapest = min(in_stock or product.variants, key=lambda it: it.price, default=None)
        notes = [f"{len(in_stock)} choices, from this price"] if len(in_stock) > 1 else []
        notes += ["sold out"] if cheapest and not in_stock else []
        price = money(cheapest.price, cheapest.currency) if cheapest else ""
        rows.append((price, joined([one_line(product.title, 80), *notes], " · ")))
    width = max((len(price) for price, _ in rows), default=0)
    yield from ((f"  {price:>{width}}  {words}", "") for price, words in rows)


def _cart(cart: CartShown) -> Iterator[Line]:
    yield f"Cart at {cart.store}: {_STATUSES.get(cart.status, 'closed')}", "bold"
    yield from _bill(cart.bill)
    if names := joined(
        [cart.address and f"address {cart.address}", cart.payment and f"payment {cart.payment}"]
    ):
        yield f"With {names}", "dim"
    yield from ((f"The store says: {one_line(it, 300)}", "yellow") for it in cart.messages[:5])
    if cart.continue_url:
        yield f"To finish it yourself: {cart.continue_url}", "dim"


def _order(order: OrderShown) -> Iterator[Line]:
    is_well = order.state == "placed" and not order.altered
    state = "placed, but ALTERED" if order.altered else STATES[order.state]
    yield f"Order {order.id} at {order.store}: {state}", "green" if is_well else "red"
    yield from _bill(order.bill)
    if order.problem:  # What was altered is in the order's notice.
        yield one_line(order.problem, 300), "red"
    yield from ((one_line(it, 300), "") for it in order.progress)
    yield from ((f"{one_line(it.title)}: {it.url}", "dim") for it in order.tracking)
    if at_store := joined([one_line(order.number), order.url]):
        yield f"At the store: {at_store}", "dim"
    if order.continue_url:
        yield f"To finish it yourself: {order.continue_url}", "bold"


def _bill(bill: Bill) -> Iterator[Line]:
    yield from ((f"  {row[:200]}", "") for row in bill_rows(bill))
    for shipment in bill.shipping:
        yield f"Shipping: {one_line(shipment_in_words(shipment, bill.currency), 200)}", "dim"
    yield f"Total: {total_in_words(bill)}", "bold"
