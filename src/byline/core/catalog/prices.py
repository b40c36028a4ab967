"""Providers' list prices, from genai-prices.

That is slow to import, so each version of its data is converted once, and cached.
"""

import re
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import msgspec

from byline.core.catalog.price_table import Price, PricedModel
from byline.core.system.cache import cache_folder
from byline.core.system.files import write_private

__all__ = ["Price", "list_price", "load_prices", "price_at", "prices_are_loaded"]

_COMPACT_DATE = r"-(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?=-|:|$)"


def prices_are_loaded() -> bool:
    return load_prices.cache_info().currsize > 0


@cache
def load_prices() -> dict[str, msgspec.Raw]:
    """Each provider's models, still as JSON. It is slow if the cache lacks them."""
    path = cache_folder() / "prices" / f"{_version():08x}.json.zz"
    try:
        table = zlib.decompress(path.read_bytes())  # Its checksum shows even one wrong digit.
    except (OSError, zlib.error):
        from byline.core.catalog.price_conversion import models_by_provider

        table = msgspec.json.encode(models_by_provider())
        with suppress(OSError):  # Then the next process converts them too.
            path.parent.mkdir(parents=True, exist_ok=True)
            write_private(path, zlib.compress(table))
    return msgspec.json.decode(table, type=dict[str, msgspec.Raw])


def _version() -> int:
    """A checksum of all that the table is made from: the data, its conversion and its types."""
    package = find_spec("genai_prices")
    assert package and package.origin
    version = zlib.crc32(Path(package.origin).with_name("data.py").read_bytes())
    for name in ("price_conversion.py", "price_table.py"):
        version = zlib.crc32(Path(__file__).with_name(name).read_bytes(), version)
    return version


def list_price(provider: str, model: str) -> Price | None:
    """The provider's published price now."""
    # Some prices change with the date or the time of day, always on the half hour.
    return price_at(provider, model, datetime.now(UTC).timestamp() // 1800 * 1800)


@lru_cache(maxsize=512)
def price_at(provider: str, model: str, seconds: float) -> Price | None:
    moment, name = datetime.fromtimestamp(seconds, UTC), model.lower()
    for spelling in (name, re.sub(_COMPACT_DATE, r"-\1-\2-\3", name)):
        if found := next((it for it in _models(provider) if it.names.matches(spelling)), None):
            holding = [it for it in found.periods if it.holds_at(moment)]
            return (holding or found.periods[:1])[-1].price
    return None


@cache
def _models(provider: str) -> list[PricedModel]:
    return msgspec.json.decode(load_prices().get(provider, b"[]"), type=list[PricedModel])
