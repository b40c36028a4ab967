"""Which store is meant, and the way to it."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from byline.agent.accounts.link import NO_SESSION, Link
from byline.agent.shopping.orders import Told
from byline.agent.shopping.redaction import Redactor
from byline.agent.shopping.ucp.client import Client, connect
from byline.agent.shopping.ucp.model import Store
from byline.agent.shopping.wallet import Wallet
from byline.core.config import Home, Settings
from byline.core.config.shopping import ShoppingSettings, origin_of
from byline.core.errors import BylineError, UsageError, did_you_mean
from byline.core.scrubbing import scrub_json
from byline.sandbox.network import Gate
from byline.store.db.async_store import AsyncStore

NO_PROFILE = (
    "Stores want an agent profile, and `profile` is not set under [shopping] in config.toml. "
    "`byline shop profile` says how to host one."
)


class StoreRef(NamedTuple):
    """A store. One that is not in the settings has its origin for a name."""

    name: str
    origin: str
    is_listed: bool


def find_store(shopping: ShoppingSettings, wanted: str) -> StoreRef:
    """By its name or by any address at its origin. With neither, the only one."""
    listed = listed_stores(shopping)
    if not (wanted := wanted.strip()) and len(listed) == 1:
        return listed[0]
    if named := next((it for it in listed if it.name == wanted.lower()), None):
        return named
    if "." not in wanted and ":" not in wanted:
        if not listed:
            raise UsageError("The user lists no stores. Give a store's URL as `store`.")
        raise UsageError(
            f"Name a store: one of {', '.join(shopping.stores)}, or its URL."
            f"{did_you_mean(wanted, shopping.stores)}"
        )
    try:
        origin = origin_of(wanted)
    except ValueError:
        raise UsageError(f"{wanted[:200]!r} is not a store's address.") from None
    return next((it for it in listed if it.origin == origin), StoreRef(origin, origin, False))


def listed_stores(shopping: ShoppingSettings) -> list[StoreRef]:
    return [StoreRef(name, it.url, True) for name, it in shopping.stores.items()]


@dataclass
class Shopper:
    """What one tool call or command needs to deal with stores."""

    home: Home
    store: AsyncStore
    settings: Settings
    session: str = NO_SESSION
    gate: Gate | None = None  # The session's, for stores that are not in the settings.
    told: list[Told] = field(default_factory=list)  # What its requests have said so far.

    @property
    def shopping(self) -> ShoppingSettings:
        return self.settings.shopping or ShoppingSettings()

    @cached_property
    def wallet(self) -> Wallet:
        return Wallet(self.home)

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor(self.wallet)

    @asynccontextmanager
    async def connect(self, ref: StoreRef, needs_profile: bool = True) -> AsyncIterator[Client]:
        if not (profile := self.shopping.profile or "") and needs_profile:
            raise BylineError(NO_PROFILE)
        link = _StoreLink(self.store, "store", ref.name, self.session, shopper=self, ref=ref)
        async with connect(self._store_at(ref), link, self.home, profile) as client:
            yield client

    def _store_at(self, ref: StoreRef) -> Store:
        if not ref.is_listed:
            return Store(ref.origin)
        transport = self.shopping.stores[ref.name].transport
        if (key := self.wallet.keys.get(ref.name)) and key.origin == ref.origin:
            return Store(ref.origin, key.token, key.header, transport)
        return Store(ref.origin, transport=transport)


@dataclass(frozen=True, kw_only=True)
class _StoreLink(Link):
    shopper: Shopper
    ref: StoreRef

    def gate(self, configured: Iterable[tuple[str, int]], allow: Iterable[str] = ()) -> Gate:
        if self.ref.is_listed:
            return super().gate(configured, allow)
        # With no session it is the user's own command, about an order that they approved.
        return self.shopper.gate or super().gate((), self.shopper.settings.network.allow)

    async def record(self, action: str, sent: Any) -> None:
        sent = scrub_json(msgspec.to_builtins(sent), self.shopper.redactor.without_tokens)
        self.shopper.told.append(Told(action, sent))
        await super().record(action, sent)
