"""Shopping's settings: stores, addresses, payment tokens, caps and the agent profile."""

import asyncio
import io
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeVar
from zipfile import ZipFile

from aiohttp import web

from byline.agent.shopping.caps import month_start
from byline.agent.shopping.terms import address_in_words
from byline.agent.shopping.ucp.model import Address, Instrument
from byline.agent.shopping.wallet import SavedAddress
from byline.agent.vault import Vault
from byline.core.config.load import change_settings
from byline.core.errors import BylineError, UsageError
from byline.core.money import is_currency, minor_units
from byline.interfaces.web.forms import changed_fields
from byline.interfaces.web.pages import MANAGER, async_page, form, go_to, posted, read_form
from byline.store.sessions.orders import spent_since

if TYPE_CHECKING:  # The UCP client is imported late, so that the daemon starts quickly.
    from byline.agent.shopping.stores import Shopper

T = TypeVar("T")

routes = web.RouteTableDef()

_HERE = "/control/shopping"
_CAPS = ("per_order", "per_month")


def shopper_for(request: web.Request) -> "Shopper":
    from byline.agent.shopping.stores import Shopper

    manager = request.app[MANAGER]
    return Shopper(manager.services.home, manager.store, manager.services.settings())


@routes.get(_HERE)
async def shopping_page(request: web.Request) -> web.Response:
    return await _page(request)


async def _page(request: web.Request, **outcome: object) -> web.Response:
    shopper = shopper_for(request)
    shopping, since = shopper.shopping, month_start(shopper.settings, datetime.now(UTC))
    currencies = sorted({*shopping.per_order, *shopping.per_month})
    return await async_page(
        request,
        "shopping.html",
        is_on=shopper.settings.shopping is not None,
        shopping=shopping,
        addresses=_readable(shopper.wallet.addresses),
        payments={
            name: it and (it.origin, it.shown(name))  # Without its token.
            for name, it in _readable(shopper.wallet.payments).items()
        },
        spent={it: await shopper.store.read(spent_since, it, since) for it in currencies},
        address_in_words=address_in_words,
        minor_units=minor_units,
        outcome=outcome,
    )


@routes.post(f"{_HERE}/on")
async def switch_on(request: web.Request) -> web.Response:
    return await _change(
        request, {("shopping", "currency"): shopper_for(request).shopping.currency}
    )


@routes.post(f"{_HERE}/off")
async def switch_off(request: web.Request) -> web.Response:
    return await _change(request, {("shopping",): None})


@routes.post(f"{_HERE}/defaults")
async def set_defaults(request: web.Request) -> web.Response:
    await read_form(request)
    shopping = shopper_for(request).shopping
    now = {name: (getattr(shopping, name) or "").lower() for name in ("address", "payment")}
    changed = changed_fields(request, now | {"currency": shopping.currency})
    return await _change(request, {("shopping", name): it or None for name, it in changed.items()})


@routes.post(f"{_HERE}/caps")
async def set_caps(request: web.Request) -> web.Response:
    (currency,) = await posted(request, "currency")
    if not is_currency(currency := currency.upper()):
        raise UsageError("Give the currency's three-letter code, such as USD.")
    shopping, changes = shopper_for(request).shopping, {}
    held = {name: getattr(shopping, name).get(currency) for name in _CAPS}
    now = {f"{name} in {currency}": "" if it is None else f"{it:.15g}" for name, it in held.items()}
    typed = dict(zip(now, form(request, *_CAPS), strict=True))
    for field, amount in changed_fields(request, now, typed).items():
        name = field.split()[0]
        caps = getattr(shopping, name) | {currency: _cap(amount)}
        changes["shopping", name] = {code: it for code, it in caps.items() if it is not None}
    return await _change(request, {key: caps or None for key, caps in changes.items()})


@routes.post(f"{_HERE}/stores")
async def add_store(request: web.Request) -> web.Response:
    from byline.agent.shopping import management

    name, url, key, header = await posted(request, "name", "url", "key", "header")
    await management.add_store(shopper_for(request).home, name, url, key, header or "Authorization")
    return go_to(_HERE)


@routes.post(f"{_HERE}/stores/test")
async def check_store(request: web.Request) -> web.Response:
    from byline.agent.shopping import management

    (name,) = await posted(request, "name")
    try:
        merchant = await management.discover_store(shopper_for(request), name)
    except BylineError as error:
        return await _page(request, store=name, problem=str(error))
    return await _page(request, store=name, merchant=merchant)


@routes.post(f"{_HERE}/stores/remove")
async def remove_store(request: web.Request) -> web.Response:
    from byline.agent.shopping import management

    await management.remove_store(shopper_for(request).home, *await posted(request, "name"))
    return go_to(_HERE)


@routes.post(f"{_HERE}/addresses")
async def add_address(request: web.Request) -> web.Response:
    fields = Address.__struct_fields__
    name, email, *given = await posted(request, "name", "email", *fields)
    parts = dict(zip(fields, given, strict=True))
    address = Address(**parts | {"address_country": parts["address_country"].upper()})
    shopper_for(request).wallet.add_address(name, SavedAddress(address, email))
    return go_to(_HERE)


@routes.post(f"{_HERE}/payments")
async def add_payment(request: web.Request) -> web.Response:
    from byline.agent.shopping.stores import find_store

    fields = "name", "store", "handler", "token", "brand", "last_digits", "type", "credential_type"
    name, store, handler, token, brand, digits, kind, credential = await posted(request, *fields)
    instrument = Instrument(
        handler_id=handler,
        token=token,
        type=kind or "card",
        credential_type=credential or "token",
        brand=brand,
        last_digits=digits,
    )
    shopper = shopper_for(request)
    shopper.wallet.add_payment(name, find_store(shopper.shopping, store).origin, instrument)
    return go_to(_HERE)


@routes.post(_HERE + "/{vault:addresses|payments}/remove")
async def remove_from_wallet(request: web.Request) -> web.Response:
    (name,), shopper = await posted(request, "name"), shopper_for(request)
    is_address = request.match_info["vault"] == "addresses"
    (shopper.wallet.addresses if is_address else shopper.wallet.payments).remove(name)
    setting = "address" if is_address else "payment"
    if (getattr(shopper.shopping, setting) or "").lower() == name:
        return await _change(request, {("shopping", setting): None})
    return go_to(_HERE)


@routes.get(f"{_HERE}/profile.zip")
async def download_profile(request: web.Request) -> web.Response:
    from byline.agent.shopping.ucp.profile import write_profiles

    with TemporaryDirectory() as folder, ZipFile(data := io.BytesIO(), "w") as archive:
        for file in await write_profiles(shopper_for(request).home, Path(folder)):
            archive.writestr(file.name, file.read_bytes())
    headers = {"content-disposition": 'attachment; filename="agent-profile.zip"'}
    return web.Response(body=data.getvalue(), content_type="application/zip", headers=headers)


@routes.post(f"{_HERE}/profile")
async def check_profile(request: web.Request) -> web.Response:
    from byline.agent.shopping import management

    await management.set_profile(shopper_for(request).home, *await posted(request, "url"))
    return await _page(request, profile=await management.profile_problems(shopper_for(request)))


async def _change(request: web.Request, changes: Mapping[tuple[str, ...], object]) -> web.Response:
    await asyncio.to_thread(change_settings, request.app[MANAGER].services.home.config, changes)
    return go_to(_HERE)


def _cap(typed: str) -> float | None:
    if not typed:
        return None
    try:
        if math.isfinite(amount := float(typed)) and amount >= 0:
            return amount
    except ValueError:
        pass
    raise UsageError("A cap is an amount, such as 50 or 49.90.")


def _readable(vault: Vault[T]) -> dict[str, T | None]:
    """A damaged one is None, and is still listed, so that it can be removed."""
    found: dict[str, T | None] = {}
    for name in vault.names():
        try:
            found[name] = vault.get(name)
        except BylineError:
            found[name] = None
    return found
