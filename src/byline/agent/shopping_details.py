"""What shopping shows the user. No model is sent these, and they hold no payment token.

They are stored, so tags and fields are never renamed. Amounts are in the currency's minor unit:
see `core.money`. Every text may be a store's. Pages and pictures are http(s) addresses, or empty.
"""

from typing import Literal

from msgspec import Struct

# "unknown": the store may have been told to complete it, and has not said what came of that.
# "handed_over": the store took the payment token, and wants the user on its own page.
OrderState = Literal["unknown", "handed_over", "placed", "failed"]


class VariantCard(Struct, frozen=True):
    """One form of a product, which is what can be bought."""

    id: str
    title: str
    price: int
    currency: str
    available: bool


class ProductCard(Struct, frozen=True):
    """A product, as its store describes it."""

    id: str
    title: str
    description: str
    url: str
    picture: str
    variants: tuple[VariantCard, ...]


class StoreResults(Struct, frozen=True):
    """One store's part of a search, in its own order."""

    store: str  # Its name in the settings, or else its origin.
    origin: str
    products: tuple[ProductCard, ...] = ()
    error: str = ""
    cursor: str = ""  # For more.


class BillLine(Struct, frozen=True):
    """Some of one item."""

    item: str
    title: str
    quantity: int
    price: int  # Of one.
    total: int


class Charge(Struct, frozen=True):
    """A row above a bill's total. A discount is negative."""

    label: str
    amount: int


class Shipment(Struct, frozen=True):
    """A way of delivery."""

    title: str
    price: int
    note: str = ""  # The carrier and the dates, as far as the store says.


class StoreLink(Struct, frozen=True):
    """A page of the store's, such as its terms."""

    title: str
    url: str


class Bill(Struct, frozen=True):
    """What is bought, and what it costs."""

    currency: str
    lines: tuple[BillLine, ...]
    charges: tuple[Charge, ...]
    total: int | None  # None unless the store names exactly one.
    shipping: tuple[Shipment, ...] = ()  # What is chosen.


class ProductsFound(Struct, frozen=True, tag="products"):
    """The result of a search, or one product in full."""

    stores: tuple[StoreResults, ...]


class CartShown(Struct, frozen=True, tag="cart"):
    """A checkout that has bought nothing yet."""

    store: str
    origin: str
    checkout: str  # Byline's id. Empty for a cart that only the store's page can check out.
    status: str  # The protocol's.
    bill: Bill
    pictures: dict[str, str] = {}  # By a line's `item`.
    shipping_options: tuple[Shipment, ...] = ()
    address: str = ""  # Its name in the vault.
    payment: str = ""  # Likewise.
    messages: tuple[str, ...] = ()
    continue_url: str = ""  # Where the user can finish it themselves.


class OrderShown(Struct, frozen=True, tag="order"):
    """What came of a purchase."""

    id: str
    store: str
    origin: str
    state: OrderState
    bill: Bill  # As the store completed it, or else as it was approved.
    pictures: dict[str, str] = {}
    notice: str = ""  # Byline's warning, if the order was altered or its outcome is unknown.
    altered: tuple[str, ...] = ()  # How it differs from what was approved.
    problem: str = ""
    number: str = ""  # The store's own id.
    url: str = ""
    continue_url: str = ""
    progress: tuple[str, ...] = ()  # Of the delivery, when it was last asked for.
    tracking: tuple[StoreLink, ...] = ()
