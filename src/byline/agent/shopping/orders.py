"""The record of each purchase: what was approved, by whom, who chose it and what came of it."""

from typing import Any

import msgspec
from msgspec import Struct

from byline.agent.shopping.deeds import section
from byline.agent.shopping.terms import Terms, total_in_words
from byline.agent.shopping_details import OrderShown, OrderState, StoreLink
from byline.core.conversation.approval import Approval, ApprovalDecision
from byline.core.errors import NotFound
from byline.core.money import LARGEST_AMOUNT
from byline.store import Database
from byline.store.sessions.orders import OrderRow, order_records, update_order

UNSETTLED: tuple[OrderState, ...] = ("unknown", "handed_over")


class Told(Struct, frozen=True):
    """One request that told the store something. It holds no token."""

    action: str
    sent: Any


class Chooser(Struct, frozen=True):
    """The model call that asked for something."""

    model: str | None
    receipt: str


class OrderRecord(Struct, frozen=True, kw_only=True):
    """One purchase. It holds the address, so no model is sent it. It is a storage format."""

    id: str
    created: str
    session: str
    store: str  # Its name in the settings, or else its origin.
    origin: str
    checkout: str  # Byline's id.
    state: OrderState
    currency: str
    total: int  # What the caps count, in the minor unit.
    terms: Terms  # As approved.
    approval: Approval
    decision: ApprovalDecision
    chosen_by: Chooser  # It made the checkout.
    bought_by: Chooser  # It asked to buy.
    told: tuple[Told, ...]
    key: str  # The idempotency key.
    pictures: dict[str, str] = {}
    final: Terms | None = None  # As the store completed it.
    altered: tuple[str, ...] = ()
    problem: str = ""
    number: str = ""  # The store's own id.
    url: str = ""
    continue_url: str = ""
    progress: tuple[str, ...] = ()
    tracking: tuple[StoreLink, ...] = ()

    @property
    def row(self) -> OrderRow:
        place = self.session, self.origin, self.terms.checkout
        cost = self.currency, min(max(self.total, 0), LARGEST_AMOUNT)
        record = msgspec.json.encode(self).decode()
        return OrderRow(self.id, self.created, *place, self.state, *cost, record)

    @property
    def notice(self) -> str:
        """What the user must hear from Byline itself, whatever a model makes of it."""
        approved = total_in_words(self.terms.bill)
        if self.altered:
            heading = (
                f"ORDER ALTERED: {self.origin} placed order {self.id} on other terms than you "
                f"approved for {approved}. Ask the store to cancel or correct it."
            )
            return "\n".join(section(heading, self.altered))
        if self.state == "unknown":
            return (
                f"It is not known whether {self.origin} placed order {self.id}, for {approved}. "
                "Do not buy it again yet: `byline orders` asks the store."
            )
        return ""

    @property
    def shown(self) -> OrderShown:
        return OrderShown(
            self.id,
            self.store,
            self.origin,
            self.state,
            (self.final or self.terms).bill,
            pictures=self.pictures,
            notice=self.notice,
            altered=self.altered,
            problem=self.problem,
            number=self.number,
            url=self.url,
            continue_url=self.continue_url,
            progress=self.progress,
            tracking=self.tracking,
        )


def list_orders(database: Database, /, with_failed: bool = False, **only: str) -> list[OrderRecord]:
    """The newest first. `only` names columns, of which `store` is the origin."""
    found = (msgspec.json.decode(it, type=OrderRecord) for it in order_records(database, **only))
    return [it for it in found if with_failed or it.state != "failed"]


def find_order(database: Database, order: str) -> OrderRecord:
    wanted = order.strip().lower()
    if wanted.isascii() and wanted.isalnum() and (found := list_orders(database, True, id=wanted)):
        return found[0]
    raise NotFound(f"There is no order {order[:64]!r}.")


def save_order(database: Database, order: OrderRecord) -> OrderRecord:
    """Returns it as it now stands."""
    update_order(database, order.row)
    return find_order(database, order.id)
