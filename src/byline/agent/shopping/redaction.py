"""Taking the user's tokens and addresses out of what a store says, since it may echo them."""

import json
import re
from collections.abc import Iterable
from typing import TypeVar
from urllib.parse import quote, quote_plus

import msgspec

from byline.agent.shopping.terms import joined
from byline.agent.shopping.ucp.model import Address, Buyer
from byline.agent.shopping.wallet import SHORTEST_TOKEN, Wallet
from byline.core.scrubbing import begun_length, scrub_json

T = TypeVar("T")

TOKEN_MARK, PERSONAL_MARK = "[token]", "[hidden]"

_PIECE = 12  # So much of a token is taken out, since a store may have cut it short.
_SHORTEST_CUT = 300  # A longer text may be an error whose quotation ends within an address.
_BETWEEN = r"(?:[\W_]|%[0-9A-F]{2}|\\[nrt]|&#?\w{1,6};){0,6}"  # Words, however they are spaced.
_START = r"(?:(?<![^\W_])|(?<=%[0-9A-F]{2})|(?<=\\[nrt])|(?<=[^\x00-\u2e7f]))"
_END = r"(?:(?![^\W_])|(?=[^\x00-\u2e7f]))"  # East Asian text has no spaces between words.


class Redactor:
    """Tokens are kept from everything that is stored or shown, and addresses from models."""

    def __init__(self, wallet: Wallet) -> None:
        tokens = [wallet.payments.named(it).instrument.token for it in wallet.payments.names()]
        tokens += [wallet.keys.named(it).token for it in wallet.keys.names()]
        self._pieces: dict[int, set[str]] = {}
        for token in tokens:
            for form in _encodings(token) if len(token) >= SHORTEST_TOKEN else ():
                size = min(len(form), _PIECE)
                pieces = (form[at : at + size] for at in range(len(form) - size + 1))
                self._pieces.setdefault(size, set()).update(pieces)
        self._identifying: set[str] = set()  # Each is the user's alone.
        self._common: set[str] = set()  # Such as a first name, which a product's id may hold too.
        self._literals: set[str] = set()
        self._withheld: set[str] = set()
        for saved in map(wallet.addresses.named, wallet.addresses.names()):
            self.learn(saved.address, saved.buyer)

    def learn(self, address: Address | None, buyer: Buyer | None) -> None:
        """Also a store's own spelling of them."""
        address, buyer = address or Address(), buyer or Buyer()
        identifying = [address.street_address, buyer.email]
        common = [address.extended_address, address.address_locality, address.postal_code]
        for person in (address, buyer):
            if person.first_name and person.last_name:
                identifying.append(joined([person.first_name, person.last_name], " "))
            common += [person.first_name, person.last_name]
            if len(digits := re.sub(r"\D", "", person.phone_number)) >= 7:
                forms = (digits, digits[-10:], digits[-7:])  # With its codes or without.
                self._identifying.update(_BETWEEN.join(it) for it in forms)
        self._literals.update(
            it.lower() for it in (*identifying, *common, address.phone_number) if it
        )
        self._identifying.update(form for it in identifying for form in _patterns(it))
        for part in (*common, address.address_region):
            # "IN" is a state, and "in" is not.
            shape = f"{_START}(?-i:{{}}){_END}" if len(part) < 3 else f"{_START}{{}}{_END}"
            self._common.update(shape.replace("{}", form) for form in _patterns(part))

    def withhold(self, *keys: str) -> None:
        """Ids and links with which the address could be read from the store."""
        self._withheld.update(it for it in keys if len(it) >= _PIECE)

    def without_tokens(self, value: T) -> T:
        """Of a text, or of every text in a struct."""
        if not self._pieces:
            return value
        plain = msgspec.json.decode(msgspec.json.encode(value))
        return msgspec.convert(scrub_json(plain, self._masked), type(value))

    def for_model(self, text: str) -> str:
        if len(text) > _SHORTEST_CUT:
            whole = text.removesuffix('"')
            begun = max((begun_length(whole.lower(), it) for it in self._literals), default=0)
            text = whole[:-begun] + PERSONAL_MARK if begun > 2 else text
        return self._hidden(text, self._identifying | self._common)

    def id_for_model(self, text: str) -> str:
        """It must still work as an id if the user is called Rose."""
        return self._hidden(text, self._identifying)

    def _hidden(self, text: str, patterns: set[str]) -> str:
        text = self._masked(text)
        for key in sorted(self._withheld, key=len, reverse=True):
            text = text.replace(key, PERSONAL_MARK)
        if not patterns:
            return text
        longest_first = sorted(patterns, key=lambda it: (it.startswith(_START), -len(it), it))
        return re.sub("|".join(longest_first), PERSONAL_MARK, text, flags=re.IGNORECASE)

    def _masked(self, text: str) -> str:
        spans = sorted(
            (at, at + size)
            for size, pieces in self._pieces.items()
            for at in range(len(text) - size + 1)
            if text[at : at + size] in pieces
        )
        kept, end = [], -1
        for start, stop in spans:
            if start > end:
                kept += [text[max(end, 0) : start], TOKEN_MARK]
            end = max(end, stop)
        return "".join([*kept, text[max(end, 0) :]])


def _encodings(text: str) -> set[str]:
    return {text, quote(text, safe=""), quote_plus(text), json.dumps(text)[1:-1]}


def _patterns(text: str) -> Iterable[str]:
    if words := re.findall(r"[^\W_]+", text):
        forms = ("|".join(map(re.escape, sorted(_encodings(word)))) for word in words)
        yield _BETWEEN.join(f"(?:{it})" for it in forms)
