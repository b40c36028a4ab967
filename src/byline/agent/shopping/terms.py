"""The facts of a checkout that the user approves, and how two sets of them differ. No I/O."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from byline.agent.shopping.ucp.model import Address, Buyer, Cart, Checkout, ShippingOption
from byline.agent.shopping_details import Bill, BillLine, Charge, Shipment, StoreLink
from byline.core.money import LARGEST_AMOUNT, is_currency, money

_LABELS = {"fulfillment": "Shipping", "items_discount": "Discount on items"}


class PaymentShown(Struct, frozen=True):
    """A means of payment, without its token."""

    name: str
    handler: str
    label: str  # Such as "Visa 4242", or empty.
    version: str  # Random, and new whenever the token is.

    @property
    def in_words(self) -> str:
        return f"{self.name} ({', '.join(filter(None, [self.label, self.handler]))})"


class Terms(Struct, frozen=True):
    """All that a purchase commits the user to. But for the payment, it is the store's own word."""

    origin: str
    checkout: str  # The store's id.
    bill: Bill
    addresses: tuple[str, ...]
    buyer: str
    payment: PaymentShown | None
    disclosures: tuple[str, ...]
    links: tuple[StoreLink, ...]


def terms_of(origin: str, checkout: Checkout, payment: PaymentShown | None) -> Terms:
    addresses = (address_in_words(it.address) for it in checkout.deliveries if it.address)
    disclosures = (
        joined([it.content, it.url], " ")
        for it in checkout.messages
        if it.is_disclosure or it.type == "warning"
    )
    return Terms(
        origin,
        checkout.id,
        bill_of(checkout),
        tuple(dict.fromkeys(addresses)),
        buyer_in_words(checkout.buyer or Buyer()),
        payment,
        tuple(disclosures),
        tuple(StoreLink(it.title or _label(it.type), it.url) for it in checkout.links),
    )


def bill_of(source: Checkout | Cart) -> Bill:
    lines = (BillLine(it.item_id, it.title, it.quantity, it.price, it.total) for it in source.lines)
    rows = [it for it in source.totals if it.type != "total"]
    totals = [it.amount for it in source.totals if it.type == "total"]
    groups = source.shipping if isinstance(source, Checkout) else ()
    return Bill(
        source.currency.upper(),
        tuple(lines),
        tuple(Charge(it.label or _label(it.type), it.amount) for it in rows),
        totals[0] if len(totals) == 1 else None,
        tuple(shipment_of(it.selected) for it in groups if it.selected),
    )


def shipment_of(option: ShippingOption) -> Shipment:
    # Days only: a store may work the times out afresh for each reply.
    days = joined(dict.fromkeys([option.earliest[:10], option.latest[:10]]), " to ")
    return Shipment(option.title, option.price, joined([option.description, option.carrier, days]))


def fault_in_totals(checkout: Checkout) -> str | None:
    if not is_currency(checkout.currency.upper()):
        return "The store names no currency that Byline knows."
    if not checkout.lines:
        return "The checkout is empty."
    if checkout.total is None or not 0 <= checkout.total <= LARGEST_AMOUNT:
        return "The store names no usable total."
    subtotals = [it.amount for it in checkout.totals if it.type == "subtotal"]
    # A line's total may or may not have its own discount taken off.
    of_lines = (
        sum(it.total for it in checkout.lines),
        sum(it.price * it.quantity for it in checkout.lines),
    )
    if not checkout.adds_up or (subtotals and sum(subtotals) not in of_lines):
        return "The store's totals do not add up."
    return None


def changes(before: Terms, after: Terms) -> tuple[str, ...]:
    """Empty only if they are the same. They may quote an address, so they are for the user."""
    old, new = _facts(before), _facts(after)
    found = tuple(
        f"{name}: was {old[name] or 'none'}, now {new[name] or 'none'}"
        for name in old
        if old[name] != new[name]
    )
    return found or (() if before == after else ("Details: an item's id or the token is another",))


def changed_parts(found: Iterable[str]) -> str:
    """What `changes` are about, in Byline's words alone."""
    return ", ".join(it.partition(":")[0].lower() for it in found)


def as_completed(approved: Terms, checkout: Checkout) -> Terms:
    """A completed checkout often leaves out what no longer needs choosing, which is no change."""
    final = terms_of(approved.origin, checkout, approved.payment)
    bill = replace(final.bill, shipping=final.bill.shipping or approved.bill.shipping)
    addresses, buyer = final.addresses or approved.addresses, final.buyer or approved.buyer
    return replace(approved, bill=bill, addresses=addresses, buyer=buyer)


def is_like(one: Terms, other: Terms) -> bool:
    """Whether buying both would get the user something twice."""
    items = {it.item for it in one.bill.lines}
    return one.origin == other.origin and any(it.item in items for it in other.bill.lines)


def total_in_words(bill: Bill) -> str:
    return "not stated" if bill.total is None else money(bill.total, bill.currency)


def shipment_in_words(shipment: Shipment, currency: str) -> str:
    return joined([shipment.title, shipment.note, money(shipment.price, currency)])


def bill_rows(bill: Bill) -> list[str]:
    """The lines and the charges. The amounts come first, so no title can push one out of sight."""
    rows = [(it.total, _line_in_words(it, bill.currency)) for it in bill.lines]
    rows += [(it.amount, it.label) for it in bill.charges]
    amounts = [money(amount, bill.currency) for amount, _ in rows]
    width = max(map(len, amounts), default=0)
    return [
        f"{amount:>{width}}  {' '.join(words.split())}"
        for amount, (_, words) in zip(amounts, rows, strict=True)
    ]


def address_in_words(address: Address) -> str:
    return joined([
        joined([address.first_name, address.last_name], " "),
        address.street_address,
        address.extended_address,
        address.address_locality,
        joined([address.address_region, address.postal_code], " "),
        address.address_country,
        address.phone_number,
    ])  # fmt: skip


def buyer_in_words(buyer: Buyer) -> str:
    name = joined([buyer.first_name, buyer.last_name], " ")
    return joined([name, buyer.email, buyer.phone_number])


def joined(parts: Iterable[str], between: str = ", ") -> str:
    return between.join(filter(None, parts))


def _line_in_words(line: BillLine, currency: str) -> str:
    each = "" if line.price == line.total else f" at {money(line.price, currency)}"
    return f"{line.quantity} x {line.title}{each}"


def _label(kind: str) -> str:
    return _LABELS.get(kind) or kind.replace("_", " ").capitalize()


def _facts(terms: Terms) -> dict[str, str]:
    bill, currency = terms.bill, terms.bill.currency
    lines = (f"{_line_in_words(it, currency)} for {money(it.total, currency)}" for it in bill.lines)
    return {
        "Total": total_in_words(bill),
        "Items": "; ".join(lines),
        "Charges": "; ".join(f"{it.label} {money(it.amount, currency)}" for it in bill.charges),
        "Shipping": "; ".join(shipment_in_words(it, currency) for it in bill.shipping),
        "Address": "; ".join(terms.addresses),
        "Buyer": terms.buyer,
        "Payment": terms.payment.in_words if terms.payment else "",
        "Disclosures": "; ".join(terms.disclosures),
        "Links": "; ".join(f"{it.title} {it.url}" for it in terms.links),
    }
