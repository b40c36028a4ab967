"""What shopping asks the user. A subject goes back to the model with a no, so it is an origin."""

from collections.abc import Iterable
from datetime import timedelta

from byline.agent.approvals import Deed
from byline.agent.shopping.terms import Terms, bill_rows, shipment_in_words, total_in_words
from byline.core.text import quotation


class Purchase(Deed, frozen=True):
    """Completing one checkout, on exactly these terms."""

    kind = "purchase"
    valid_for = timedelta(minutes=10)

    terms: Terms
    changes: tuple[str, ...] = ()  # Since the cart was last shown. They may quote the store.
    warnings: tuple[str, ...] = ()  # Byline's own.

    def subject(self) -> str:
        return self.terms.origin

    def question(self) -> str:
        terms = self.terms
        return "\n".join([
            f"Buy this from {terms.origin} for {total_in_words(terms.bill)}?",
            *self.warnings,
            *section("The cart has changed since it was last shown:", self.changes),
            *terms_in_words(terms),
        ])  # fmt: skip


class ShareAddress(Deed, frozen=True):
    """Telling a store who and where the user is, which it needs before anything can be bought."""

    kind = "share_address"

    origin: str
    name: str  # In the vault.
    address: str
    buyer: str
    is_listed: bool  # Then it is asked about only because mail has been read.

    def subject(self) -> str:
        return self.origin

    def question(self) -> str:
        why = (
            "This conversation has read mail." if self.is_listed else "It is not a store of yours."
        )
        return "\n".join([
            f"Give your address {self.name} to {self.origin}?",
            f"{why} Nothing is bought yet.",
            *section("It will be told:", [self.address, self.buyer]),
        ])  # fmt: skip


class SearchStores(Deed, frozen=True):
    """A query for the user's own stores, which needs no approval until mail has been read."""

    kind = "store_search"
    may_last = True
    may_last_for_good = False

    query: str

    def subject(self) -> str:
        return "your stores"

    def question(self) -> str:
        return f"Search your stores for this?\n{quotation(self.query)}"


def terms_in_words(terms: Terms) -> list[str]:
    """The total comes last, next to where the user answers."""
    bill = terms.bill
    shipping = (shipment_in_words(it, bill.currency) for it in bill.shipping)
    payment = terms.payment.in_words if terms.payment else "none is sent, so the store may bill you"
    return [
        *section("Order:", bill_rows(bill)),
        *(section("Deliver to:", terms.addresses) or ["The store names no delivery address."]),
        *section("Shipping:", shipping),
        *section("Buyer:", [terms.buyer]),
        *section("The store says:", terms.disclosures),
        *section("Its terms:", (f"{it.title}: {it.url}" for it in terms.links)),
        f"Payment: {payment}",
        f"Total: {total_in_words(bill)}, to {terms.origin}",
    ]


def section(heading: str, quoted: Iterable[str]) -> list[str]:
    lines = [quotation(it) for it in quoted if it]
    return [heading, *lines] if lines else []
