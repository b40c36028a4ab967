"""What stores offer and say, the same for every version of the protocol.

Amounts are in the currency's minor unit, such as cents. Times are RFC 3339 text, as the store gave
them. Every text that comes from a store is untrusted. Addresses of pages and pictures are http(s).
"""

from typing import Literal

from msgspec import Struct

Transport = Literal["rest", "mcp"]
Status = Literal[
    "incomplete",
    "requires_escalation",  # The user goes on at `continue_url`. Also any status unknown here.
    "ready_for_complete",
    "complete_in_progress",
    "completed",
    "canceled",
]


class Address(Struct, frozen=True, kw_only=True):
    """A postal address, under the protocol's names. A part that is missing is empty."""

    first_name: str = ""
    last_name: str = ""
    street_address: str = ""
    extended_address: str = ""
    address_locality: str = ""
    address_region: str = ""
    postal_code: str = ""
    address_country: str = ""
    phone_number: str = ""


class Buyer(Struct, frozen=True, kw_only=True):
    first_name: str = ""
    last_name: str = ""
    email: str = ""
    phone_number: str = ""


class Instrument(Struct, frozen=True, kw_only=True):
    """A means of payment: a token that one of the store's payment handlers accepts."""

    handler_id: str
    token: str
    type: str = "card"
    credential_type: str = "token"
    brand: str = ""
    last_digits: str = ""
    billing_address: Address | None = None

    def __repr__(self) -> str:
        return f"Instrument(handler_id={self.handler_id!r})"


class Item(Struct, frozen=True):
    """Something to buy."""

    id: str  # A variant's.
    quantity: int = 1


class Variant(Struct, frozen=True, kw_only=True):
    """One form of a product, such as a size. This is what is bought."""

    id: str
    title: str
    price: int
    currency: str
    available: bool = True
    options: tuple[tuple[str, str], ...] = ()  # Such as ("Colour", "Red").
    pictures: tuple[str, ...] = ()


class Product(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    description: str = ""  # Plain text.
    url: str = ""
    pictures: tuple[str, ...] = ()
    variants: tuple[Variant, ...] = ()


class ProductPage(Struct, frozen=True):
    """Products in the store's own order."""

    products: tuple[Product, ...]
    cursor: str | None = None  # For the next page, if there is one.
    total_count: int | None = None


class Total(Struct, frozen=True):
    """One row of a bill. In every version a discount is negative here."""

    type: str  # subtotal, items_discount, discount, fulfillment, tax, fee, total, or any other.
    amount: int
    label: str = ""


class Line(Struct, frozen=True, kw_only=True):
    id: str
    item_id: str
    title: str
    price: int  # Of one.
    quantity: int
    total: int
    picture: str = ""


class ShippingOption(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    price: int
    description: str = ""
    carrier: str = ""
    earliest: str = ""
    latest: str = ""


class ShippingGroup(Struct, frozen=True, kw_only=True):
    """Lines that travel together."""

    id: str
    line_ids: tuple[str, ...] = ()
    options: tuple[ShippingOption, ...] = ()
    selected_id: str | None = None

    @property
    def selected(self) -> ShippingOption | None:
        return next((it for it in self.options if it.id == self.selected_id), None)


class Delivery(Struct, frozen=True, kw_only=True):
    """How some lines reach the buyer: the protocol's fulfillment method."""

    id: str
    type: str = "shipping"
    line_ids: tuple[str, ...] = ()
    destination_id: str | None = None
    address: Address | None = None  # The selected one.
    groups: tuple[ShippingGroup, ...] = ()


class Discount(Struct, frozen=True):
    title: str
    amount: int  # What is saved, so not negative.
    code: str = ""


class PaymentHandler(Struct, frozen=True):
    id: str
    name: str  # Such as com.google.pay.


class Message(Struct, frozen=True, kw_only=True):
    type: str  # error, warning or info.
    content: str
    code: str = ""
    severity: str = ""
    is_disclosure: bool = False  # It must be shown to the user before they buy.
    url: str = ""


class PageLink(Struct, frozen=True):
    """A page of the store's, such as its terms."""

    type: str
    url: str
    title: str = ""


class OrderRef(Struct, frozen=True):
    id: str
    url: str = ""


class Checkout(Struct, frozen=True, kw_only=True):
    id: str
    status: Status
    currency: str
    lines: tuple[Line, ...]
    totals: tuple[Total, ...]
    buyer: Buyer | None = None
    deliveries: tuple[Delivery, ...] = ()
    discount_codes: tuple[str, ...] = ()  # Those that were entered, whether or not they apply.
    discounts: tuple[Discount, ...] = ()
    payment_handlers: tuple[PaymentHandler, ...] = ()
    messages: tuple[Message, ...] = ()
    links: tuple[PageLink, ...] = ()
    continue_url: str = ""
    expires_at: str = ""
    order: OrderRef | None = None

    @property
    def total(self) -> int | None:
        """None unless the store names exactly one."""
        named = [it.amount for it in self.totals if it.type == "total"]
        return named[0] if len(named) == 1 else None

    @property
    def adds_up(self) -> bool:
        """Whether the other rows make the total. If not, only the user may complete it."""
        return self.total == sum(it.amount for it in self.totals if it.type != "total")

    @property
    def address(self) -> Address | None:
        """None unless everything goes to one address."""
        addresses = {it.address for it in self.deliveries}
        return addresses.pop() if len(addresses) == 1 else None

    @property
    def shipping(self) -> tuple[ShippingGroup, ...]:
        return tuple(group for it in self.deliveries for group in it.groups)


class Cart(Struct, frozen=True, kw_only=True):
    """An estimate, which the user can take to the store's own page."""

    id: str
    currency: str
    lines: tuple[Line, ...]
    totals: tuple[Total, ...]
    messages: tuple[Message, ...] = ()
    continue_url: str = ""


class OrderEvent(Struct, frozen=True, kw_only=True):
    """A step of the delivery, such as "shipped", or an adjustment, such as "refund"."""

    type: str
    time: str = ""
    description: str = ""
    carrier: str = ""
    tracking_number: str = ""
    tracking_url: str = ""


class Order(Struct, frozen=True, kw_only=True):
    id: str
    checkout_id: str
    url: str = ""
    currency: str = ""  # Versions before 2026-04-08 do not say.
    lines: tuple[Line, ...] = ()
    totals: tuple[Total, ...] = ()
    expected: tuple[str, ...] = ()  # What the store says of when it will arrive.
    events: tuple[OrderEvent, ...] = ()
    adjustments: tuple[OrderEvent, ...] = ()


class Store(Struct, frozen=True):
    """Where a store is. If a model gave the address, the link's gate must not vouch for it."""

    url: str
    token: str | None = None
    token_header: str = "Authorization"  # Which gets "Bearer TOKEN". Any other gets the token.
    transport: Transport | None = None  # By default REST, if the store has it.

    def __repr__(self) -> str:
        return f"Store({self.url!r})"


class Merchant(Struct, frozen=True, kw_only=True):
    """What was agreed with a store."""

    origin: str  # Of the address that the user wrote down.
    endpoint: str  # Where requests go, which may be another host.
    version: str
    transport: Transport
    # Those that both sides have, without "dev.ucp.shopping.": checkout, fulfillment, discount,
    # order, cart, catalog.search and catalog.lookup.
    capabilities: frozenset[str]
    payment_handlers: tuple[PaymentHandler, ...] = ()
