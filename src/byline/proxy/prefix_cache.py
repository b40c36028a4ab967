"""The prefixes of clients' recent histories, for a short while and within a bound on memory."""

import asyncio
from typing import Any

from msgspec import Struct

from byline.llm.compat.prefix_parser import Prefix

# Sizes are about those of the JSON. Parsed and encoded too, a prefix takes three or four times it.
MOST_BYTES = 32 * 2**20
IDLE_BYTES = 2 * 2**20  # Enough for one user's agent, which is waiting for a tool.
_NEVER_LENT = 8  # One part in so many, so that a burst does not take everyone's prefixes.
_CONTAINER_BYTES = 100
_MOST_PREFIXES = 1000
_SECONDS = 120.0


class Owner(Struct, frozen=True):
    """Who may use a prefix."""

    token: str  # Its hash.
    dialect: str


class PrefixCache:
    """For the event loop only. The prefixes that have been unused longest make room."""

    def __init__(self, most_bytes: int = MOST_BYTES, seconds: float = _SECONDS) -> None:
        self.size = 0
        self._lent: dict[asyncio.Future[Any], int] = {}
        self._most_bytes, self._seconds = most_bytes, seconds
        self._kept: dict[Prefix, tuple[Owner, asyncio.TimerHandle]] = {}
        self._openings: dict[tuple[Owner, int], bool] = {}

    def has_seen(self, owner: Owner, opening: int) -> bool:
        """Notes it too. A history that comes only once is spared the cost of a prefix."""
        is_seen = self._openings.pop((owner, opening), False)
        self._openings[owner, opening] = True
        if len(self._openings) > _MOST_PREFIXES:
            del self._openings[next(iter(self._openings))]
        return is_seen

    def of(self, owner: Owner) -> list[Prefix]:
        return [prefix for prefix, (its, _) in self._kept.items() if its == owner]

    def keep(self, owner: Owner, prefix: Prefix, instead_of: Prefix) -> None:
        self._drop(instead_of)
        if not prefix.items or _size(prefix) > self._most_bytes:
            return
        expiry = asyncio.get_running_loop().call_later(self._seconds, self._drop, prefix)
        self._kept[prefix] = owner, expiry
        self.size += _size(prefix)
        self._make_room()

    def lend(self, size: int, until: asyncio.Future[Any]) -> None:
        """Makes room for a history that is not kept, since Python's heap seldom shrinks again."""
        self._lent[until] = size
        until.add_done_callback(lambda _: self._lent.pop(until, None))
        self._make_room()

    def _make_room(self) -> None:
        left = self._most_bytes - sum(self._lent.values())
        self.shrink(max(left, self._most_bytes // _NEVER_LENT))

    def shrink(self, most_bytes: int = IDLE_BYTES) -> None:
        while self.size > most_bytes or len(self._kept) > _MOST_PREFIXES:
            self._drop(next(iter(self._kept)))

    def _drop(self, prefix: Prefix) -> None:
        if kept := self._kept.pop(prefix, None):
            kept[1].cancel()
            self.size -= _size(prefix)


def _size(prefix: Prefix) -> int:
    return len(prefix.data) + _CONTAINER_BYTES * prefix.containers
