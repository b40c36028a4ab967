"""What tokens cost, in US dollars per million."""

import time
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from byline.core.conversation import Usage

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot

Rate = Annotated[float, Meta(ge=0, le=1e6)]


class Price(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A model's rates, in US dollars per million tokens."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None  # Without a rate of their own, cached tokens cost `input`.
    cache_write: Rate | None = None
    long_after: int | None = None  # A longer prompt puts the whole call at the `long` rates.
    long: "Price | None" = None

    def cost(self, usage: Usage) -> float:
        if self.long and self.long_after is not None and usage.prompt > self.long_after:
            return self.long.cost(usage)
        microdollars = (
            usage.input * self.input
            + usage.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + usage.output * self.output
        )
        return round(microdollars / 1e6, 10)


def prices_are_loaded() -> bool:
    return load_prices.cache_info().currsize > 0


@cache
def load_prices() -> "DataSnapshot":
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot()


def list_price(provider: str, model: str) -> Price | None:
    """The provider's published price now. The first call is slow: it loads genai-prices."""
    # Some prices change with the date or the time of day, always on the half hour.
    return _price_at(provider, model, time.time() // 1800 * 1800)


@lru_cache(maxsize=512)
def _price_at(provider: str, model: str, moment: float) -> Price | None:
    try:
        _, info = load_prices().find_provider_model(model, None, provider, None)
    except LookupError:
        return None
    prices = info.get_prices(datetime.fromtimestamp(moment, UTC))
    names = ("input", "output", "cache_read", "cache_write")
    rates = {name: rate for name in names if (rate := getattr(prices, f"{name}_mtok")) is not None}
    if "input" not in rates or "output" not in rates:
        return None
    return _tiered(rates, after=0)


def _tiered(rates: dict[str, Any], after: int) -> Price:
    """The price for prompts longer than `after`, linked to the tiers above it."""
    flat: dict[str, Any] = {}
    later = []
    for name, rate in rates.items():
        flat[name] = float(getattr(rate, "base", rate))
        for tier in getattr(rate, "tiers", ()):
            if tier.start <= after:
                flat[name] = float(tier.price)
            else:
                later.append(tier.start)
    if not later:
        return Price(**flat)
    return Price(**flat, long_after=min(later), long=_tiered(rates, min(later)))
