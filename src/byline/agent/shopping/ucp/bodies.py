"""The bodies of requests, in each version's form."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict

from byline.agent.shopping.ucp.fields import Json
from byline.agent.shopping.ucp.model import Buyer, Checkout, Delivery, Instrument, Item, Line
from byline.agent.shopping.ucp.protocol import APRIL, FIRST, NEWEST


def search(
    query: str,
    min_price: int | None,
    max_price: int | None,
    currency: str | None,
    categories: Sequence[str],
    limit: int,
    cursor: str | None,
) -> Json:
    return _given(
        query=query,
        context=_given(currency=currency),
        filters=_given(categories=list(categories), price=_given(min=min_price, max=max_price)),
        pagination=_given(limit=limit, cursor=cursor),
    )


def cart(version: str, items: Sequence[Item]) -> Json:
    return {"line_items": _line_items(version, items, ())}


def new_checkout(version: str, items: Sequence[Item], buyer: Buyer | None, currency: str) -> Json:
    return _checkout(version, _line_items(version, items, ()), buyer, currency)


def replacement(
    version: str, checkout: Checkout, items: Sequence[Item] | None, with_codes: bool
) -> Json:
    """All of a checkout, since an update removes what it leaves out."""
    if items is None:
        items = [Item(it.item_id, it.quantity) for it in checkout.lines]
    lines = _line_items(version, items, checkout.lines)
    body = _checkout(version, lines, checkout.buyer, checkout.currency)
    if version < APRIL:
        body["id"] = checkout.id
    if checkout.deliveries:
        body["fulfillment"] = {"methods": [_method(version, it) for it in checkout.deliveries]}
    if with_codes:
        body["discounts"] = {"codes": list(checkout.discount_codes)}
    return body


def completion(version: str, instrument: Instrument) -> Json:
    billing = instrument.billing_address
    shown = {"brand": instrument.brand, "last_digits": instrument.last_digits}
    sent = _given(
        id="instrument_1",
        handler_id=instrument.handler_id,
        type=instrument.type,
        billing_address=billing and _given(**asdict(billing)),
        credential={"type": instrument.credential_type, "token": instrument.token},
    )
    if version == FIRST:  # The official sample demands the signals, which are optional.
        return {"payment_data": sent | shown, "risk_signals": {}}
    return {"payment": {"instruments": [sent | _given(selected=True, display=_given(**shown))]}}


def _checkout(version: str, lines: list[Json], buyer: Buyer | None, currency: str) -> Json:
    body = {"line_items": lines} | _given(buyer=buyer and _given(**asdict(buyer)))
    return body | {"currency": currency, "payment": {}} if version == FIRST else body


def _line_items(version: str, items: Sequence[Item], lines: Sequence[Line]) -> list[Json]:
    """An item that is already there keeps its line's id."""
    unused, sent = list(lines), []
    for item in items:
        line = next((it for it in unused if it.item_id == item.id), None)
        if line:
            unused.remove(line)
        named = {"id": item.id}
        if version == FIRST:  # The official sample fails without a title, and then ignores it.
            named["title"] = line.title if line else item.id
        sent.append(_given(id=line and line.id, item=named, quantity=item.quantity))
    return sent


def _method(version: str, delivery: Delivery) -> Json:
    destinations = []
    if delivery.address and delivery.type == "shipping":
        kind = "shipping_address" if version >= NEWEST else None
        destinations = [_given(id=delivery.destination_id, type=kind, **asdict(delivery.address))]
    return _given(
        id=delivery.id,
        type=delivery.type,
        destinations=destinations,
        selected_destination_id=delivery.destination_id,
        groups=[_given(id=it.id, selected_option_id=it.selected_id) for it in delivery.groups],
    ) | {"line_item_ids": list(delivery.line_ids)}


def _given(**members: Any) -> Json:
    return {key: value for key, value in members.items() if value not in (None, "", [], {})}
