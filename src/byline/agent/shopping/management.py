"""Adding, testing and removing stores, and hosting the agent profile. For commands and pages."""

import asyncio
from pathlib import Path

from byline.agent.accounts.link import Link
from byline.agent.shopping.stores import NO_PROFILE, Shopper, StoreRef, find_store
from byline.agent.shopping.ucp.model import Merchant
from byline.agent.shopping.ucp.profile import check_profiles
from byline.agent.shopping.wallet import StoreKey, Wallet
from byline.core.config import Home, load_settings
from byline.core.config.load import change_settings
from byline.core.config.shopping import origin_of
from byline.core.errors import NotFound, UsageError, did_you_mean
from byline.core.text import NAME_RULE, is_valid_name


async def add_store(
    home: Home, name: str, url: str, key: str = "", key_header: str = "Authorization"
) -> StoreRef:
    """It replaces any of the same name."""
    if not is_valid_name(name := name.lower()):
        raise UsageError(f"A store's name has {NAME_RULE}.")
    try:
        origin = origin_of(url.strip())
    except ValueError:
        raise UsageError("Give the store's address, such as https://shop.example.") from None
    if key:
        Wallet(home).add_key(name, StoreKey(origin, key, key_header))
    await _change(home.config, ("shopping", "stores", name, "url"), origin)
    return StoreRef(name, origin, True)


async def remove_store(home: Home, name: str) -> None:
    """Its orders stay, and so do its means of payment."""
    shopping, name = load_settings(home.config).shopping, name.lower()
    if name not in (stores := shopping.stores if shopping else {}):
        raise NotFound(f"There is no store {name[:64]!r}.{did_you_mean(name, stores)}")
    await _change(home.config, ("shopping", "stores", name), None)
    Wallet(home).keys.remove(name, missing_ok=True)


async def discover_store(shopper: Shopper, name: str) -> Merchant:
    """What the store and Byline agree on. The store is told nothing."""
    async with shopper.connect(find_store(shopper.shopping, name), needs_profile=False) as client:
        return client.merchant


async def set_profile(home: Home, url: str) -> None:
    await _change(home.config, ("shopping", "profile"), url)


async def profile_problems(shopper: Shopper) -> list[str]:
    """What a store would find wrong with the hosted profile."""
    if not (url := shopper.shopping.profile):
        raise UsageError(NO_PROFILE)
    return await check_profiles(shopper.home, Link(shopper.store, "store", "profile"), url)


async def _change(config: Path, key: tuple[str, ...], value: str | None) -> None:
    await asyncio.to_thread(change_settings, config, {key: value})
