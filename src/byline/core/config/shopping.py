"""`[shopping]`, and what it must satisfy."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from byline.core import hosts
from byline.core.config.shape import Key, WrongSetting
from byline.core.money import is_currency
from byline.core.text import NAME_RULE, is_header_safe, is_valid_name

# By currency, in its major unit.
Caps = dict[str, Annotated[float, Meta(ge=0, le=10**11)]]

_PORTS = {"http": 80, "https": 443}


class StoreSettings(Struct, frozen=True):
    """`[shopping.stores.NAME]`: a store that is searched, and that may be given an address."""

    url: str
    transport: Literal["rest", "mcp"] | None = None


class ShoppingSettings(Struct, frozen=True):
    """`[shopping]`: stores, defaults and caps."""

    profile: str | None = None  # Where the agent profile is hosted.
    stores: dict[str, StoreSettings] = field(default_factory=dict)
    currency: str = "USD"
    address: str | None = None
    payment: str | None = None
    per_order: Caps = field(default_factory=dict)
    per_month: Caps = field(default_factory=dict)


def origin_of(address: str) -> str:
    """The one spelling of a store's scheme, host and port. Raises ValueError if it has none."""
    parts = urlsplit(address if "://" in address else f"https://{address}")
    if parts.scheme not in _PORTS or not parts.hostname or "@" in parts.netloc or parts.port == 0:
        raise ValueError("not a web address")
    port = None if parts.port == _PORTS[parts.scheme] else parts.port
    host = hosts.canonical(parts.hostname)
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}"


def host_and_port(origin: str) -> tuple[str, int]:
    parts = urlsplit(origin)
    return parts.hostname or "", parts.port or _PORTS[parts.scheme]


def checked_shopping(shopping: ShoppingSettings | None) -> ShoppingSettings | None:
    if shopping is None:
        return None
    if profile := shopping.profile:
        _origin(("shopping", "profile"), profile)
        if "://" not in profile or not is_header_safe(profile) or {'"', "\\"} & set(profile):
            raise WrongSetting(
                ("shopping", "profile"), "must begin with https:// and hold no space or quote."
            )
    stores: dict[str, StoreSettings] = {}
    for name, store in shopping.stores.items():
        key = ("shopping", "stores", name)
        if not is_valid_name(name.lower()):
            raise WrongSetting(key, f"needs a name of {NAME_RULE}.")
        if name.lower() in stores:
            raise WrongSetting(key, "is there twice. Remove one.")
        stores[name.lower()] = replace(store, url=_origin((*key, "url"), store.url))
    return replace(
        shopping,
        stores=stores,
        currency=_currency(("shopping", "currency"), shopping.currency),
        per_order=_caps("per_order", shopping.per_order),
        per_month=_caps("per_month", shopping.per_month),
    )


def _origin(key: Key, address: str) -> str:
    try:
        return origin_of(address)
    except ValueError:
        raise WrongSetting(key, 'must be an address such as "https://shop.example".') from None


def _currency(key: Key, code: str) -> str:
    if not is_currency(code.upper()):
        raise WrongSetting(key, "needs a currency's three-letter code, such as USD.")
    return code.upper()


def _caps(name: str, caps: Caps) -> Caps:
    checked = {_currency(("shopping", name, code), code): cap for code, cap in caps.items()}
    if len(checked) < len(caps):
        raise WrongSetting(("shopping", name), "has a currency twice. Remove one.")
    return checked
