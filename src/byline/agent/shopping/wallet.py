"""The user's addresses and payment tokens, which a model names and never sees."""

import re
import secrets

from msgspec import Struct
from msgspec.structs import astuple

from byline.agent.shopping.terms import PaymentShown, joined
from byline.agent.shopping.ucp.model import Address, Buyer, Instrument, PaymentHandler
from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.errors import BylineError, UsageError
from byline.core.system.files import is_utf8
from byline.core.text import is_header_safe

SHORTEST_TOKEN = 6  # A shorter one could not be taken out of a store's replies.
_LONGEST_TOKEN = 20_000
_LONGEST_FIELD = 200
_NO_CARDS = "Byline takes no card numbers. Give a token from the store's payment handler."
# Not part of a longer word: many a token holds a run of digits.
_DIGITS = re.compile(r"(?<!\w)(?<!\w-)\d+(?:[\s.\u2010-\u2015-]+\d+)*(?!-?\w)")


class SavedAddress(Struct, frozen=True):
    """Where to deliver, and who the buyer is."""

    address: Address
    email: str = ""

    @property
    def buyer(self) -> Buyer:
        to = self.address
        names = {"first_name": to.first_name, "last_name": to.last_name}
        return Buyer(email=self.email, phone_number=to.phone_number, **names)


class SavedPayment(Struct, frozen=True):
    """A token for one payment handler of one store."""

    origin: str
    instrument: Instrument
    version: str

    def shown(self, name: str) -> PaymentShown:
        label = joined([self.instrument.brand, self.instrument.last_digits], " ")
        return PaymentShown(name, self.instrument.handler_id, label, self.version)

    def handler_among(self, handlers: tuple[PaymentHandler, ...]) -> str:
        """The user may have given its name for its id. Some stores take one that they omit."""
        wanted = self.instrument.handler_id
        if any(it.id == wanted for it in handlers):
            return wanted
        return next((it.id for it in handlers if it.name == wanted), wanted)


class StoreKey(Struct, frozen=True):
    """What a store wants with each request, if it serves only agents that it knows."""

    origin: str
    token: str
    header: str


class Wallet:
    """Shopping's part of the vault."""

    def __init__(self, home: Home) -> None:
        self.addresses = Vault(
            home, "addresses", SavedAddress, "address", "byline shop addresses remove"
        )
        self.payments = Vault(
            home, "payments", SavedPayment, "means of payment", "byline shop payment remove"
        )
        self.keys = Vault(
            home, "store-keys", StoreKey, "key of the store", "byline shop stores remove"
        )

    def add_address(self, name: str, saved: SavedAddress) -> None:
        address = saved.address
        for part in (*astuple(address), saved.email):
            _check_field(part)
        if any(map(holds_card_number, (address.street_address, address.extended_address))):
            raise UsageError("That address holds a card number, and Byline takes none.")
        if not (address.street_address and address.address_locality):
            raise UsageError("An address needs a street and a city.")
        if not re.fullmatch("[A-Z]{2}", address.address_country):
            raise UsageError("Give the country as two letters, such as US or DE.")
        if saved.email and not re.fullmatch(r"[^@\s]+@[^@\s]+", saved.email):
            raise UsageError("That is not an email address.")
        self.addresses.put(name, saved)

    def add_payment(self, name: str, origin: str, instrument: Instrument) -> None:
        token, *others = instrument.token, name, instrument.handler_id, instrument.brand
        if not SHORTEST_TOKEN <= len(token) <= _LONGEST_TOKEN or not is_utf8(token):
            raise UsageError(
                f"A token is {SHORTEST_TOKEN} to {_LONGEST_TOKEN:,} characters of text."
            )
        for part in (*others, instrument.type, instrument.credential_type):
            _check_field(part)
        if any(map(holds_card_number, (token, *others))):
            raise UsageError(_NO_CARDS)
        if not re.fullmatch(r"([0-9]{4})?", instrument.last_digits):
            raise UsageError("Give only the card's last four digits.")
        if not instrument.handler_id:
            raise UsageError("Name the store's payment handler that the token is for.")
        self.payments.put(name, SavedPayment(origin, instrument, secrets.token_hex(4)))

    def add_key(self, store: str, key: StoreKey) -> None:
        if not is_header_safe(key.token) or not re.fullmatch(r"[A-Za-z0-9-]+", key.header):
            raise UsageError("A store's key and its header are each one word of plain ASCII.")
        self.keys.put(store, key)

    def address_name(self, wanted: str, default: str | None) -> str:
        """The one named, or the default, or the only one. Empty if there is none."""
        if name := (wanted or default or "").lower():
            self.addresses.named(name)
            return name
        return _only(self.addresses.names(), "address")

    def payment_name(self, wanted: str, default: str | None, origin: str) -> str:
        """Likewise, among those that are for this store."""
        if wanted:
            self.payment_for(wanted, origin)
            return wanted.lower()
        usable = [it for it in self.payments.names() if self.payments.named(it).origin == origin]
        return (
            default.lower() if default and default.lower() in usable else _only(usable, "payment")
        )

    def payment_for(self, name: str, origin: str) -> SavedPayment:
        if (payment := self.payments.named(name)).origin != origin:
            raise BylineError(f"The means of payment {name} is not for {origin}.")
        return payment


def holds_card_number(text: str) -> bool:
    """Also with spaces or dashes in it, or an expiry date and a code beside it."""
    for run in _DIGITS.findall(text):
        groups = re.findall(r"\d+", run)
        for start in range(len(groups)):
            digits = ""
            for group in groups[start : start + 19]:
                digits += group
                if 13 <= len(digits) <= 19 and _passes_luhn(digits):
                    return True
    return False


def _passes_luhn(digits: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(it // 10 + it % 10 for it in weighted) % 10 == 0


def _check_field(text: str) -> None:
    if len(text) > _LONGEST_FIELD or not is_utf8(text) or re.search(r"[\x00-\x1f\x7f]", text):
        raise UsageError(f"Each part is one line of text, of up to {_LONGEST_FIELD} characters.")


def _only(names: list[str], argument: str) -> str:
    if len(names) > 1:
        raise BylineError(f"Give `{argument}`, as the user wishes: {', '.join(names)}.")
    return names[0] if names else ""
