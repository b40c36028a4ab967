"""A store's replies, of any version, as the model's types. Each may raise `Malformed`."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TypeVar, cast, get_args

from byline.agent.shopping.ucp import model
from byline.agent.shopping.ucp.fields import (
    Json,
    Malformed,
    currency,
    identifier,
    integer,
    part,
    parts,
    required_parts,
    text,
    texts,
    web_address,
)

Person = TypeVar("Person", model.Address, model.Buyer)

_LONGEST_HTML = 20_000
_LARGEST_SCALE = 15


def product_page(reply: Json) -> model.ProductPage:
    paging = part(reply, "pagination")
    cursor = text(paging, "cursor") if paging.get("has_next_page") else ""
    count = paging.get("total_count")
    return model.ProductPage(products(reply), cursor or None, count if type(count) is int else None)


def products(reply: Json) -> tuple[model.Product, ...]:
    """One that cannot be read costs only itself."""
    if "products" not in reply:
        raise Malformed("`products` is missing")
    found = []
    for product in parts(reply, "products"):
        with suppress(Malformed):
            found.append(
                model.Product(
                    id=identifier(product),
                    title=text(product, "title"),
                    description=_description(product),
                    url=web_address(product, "url"),
                    pictures=_pictures(product),
                    variants=tuple(_variants(product)),
                )
            )
    return tuple(found)


def cart(reply: Json) -> model.Cart:
    return model.Cart(
        id=identifier(reply),
        currency=currency(reply),
        lines=_lines(reply),
        totals=_totals(reply),
        messages=messages(reply),
        continue_url=web_address(reply, "continue_url"),
    )


def checkout(reply: Json) -> model.Checkout:
    status, placed, discounts = (
        text(reply, "status"),
        part(reply, "order"),
        part(reply, "discounts"),
    )
    if not status:
        raise Malformed("`status` is missing")
    if status not in get_args(model.Status):
        status = "requires_escalation"
    return model.Checkout(
        id=identifier(reply),
        status=cast(model.Status, status),
        currency=currency(reply),
        lines=_lines(reply),
        totals=_totals(reply),
        buyer=_person(model.Buyer, part(reply, "buyer")),
        deliveries=tuple(map(_delivery, _methods(reply))),
        discount_codes=texts(discounts, "codes"),
        discounts=tuple(
            model.Discount(text(it, "title"), abs(integer(it, "amount")), text(it, "code"))
            for it in parts(discounts, "applied")
        ),
        payment_handlers=payment_handlers(reply),
        messages=messages(reply),
        links=tuple(
            model.PageLink(text(it, "type"), url, text(it, "title"))
            for it in parts(reply, "links") + parts(reply, "policies")
            if (url := web_address(it, "url"))
        ),
        continue_url=web_address(reply, "continue_url"),
        expires_at=text(reply, "expires_at"),
        order=model.OrderRef(identifier(placed), web_address(placed, "permalink_url"))
        if placed.get("id")
        else None,
    )


def destination_id(reply: Json, address: model.Address) -> str | None:
    """The id under which a checkout lists that address."""
    listed = (it for method in _methods(reply) for it in parts(method, "destinations"))
    place = ("street_address", "extended_address", "postal_code", "address_country")
    for destination in listed:
        if all(text(destination, key) == getattr(address, key) for key in place):
            return text(destination, "id") or None
    return None


def order(reply: Json) -> model.Order:
    fulfillment = part(reply, "fulfillment")
    expected = (
        _description(it) or text(it, "fulfillable_on") for it in parts(fulfillment, "expectations")
    )
    return model.Order(
        id=identifier(reply),
        checkout_id=text(reply, "checkout_id"),
        url=web_address(reply, "permalink_url"),
        currency=currency(reply) if reply.get("currency") else "",
        lines=_lines(reply),
        totals=_totals(reply),
        expected=tuple(filter(None, expected)),
        events=tuple(map(_event, parts(fulfillment, "events"))),
        adjustments=tuple(map(_event, parts(reply, "adjustments"))),
    )


def messages(reply: Json) -> tuple[model.Message, ...]:
    return tuple(
        model.Message(
            type=text(it, "type") or "info",
            content=text(it, "content"),
            code=text(it, "code"),
            severity=text(it, "severity"),
            is_disclosure=it.get("presentation") == "disclosure",
            url=web_address(it, "url"),
        )
        for it in parts(reply, "messages")
    )


def payment_handlers(reply: Json) -> tuple[model.PaymentHandler, ...]:
    """Of a checkout or a profile."""
    by_name = part(part(reply, "ucp"), "payment_handlers")
    found = [(it, name) for name in by_name for it in parts(by_name, name)]
    found += [(it, text(it, "name")) for it in parts(part(reply, "payment"), "handlers")]
    return tuple(model.PaymentHandler(it["id"], name) for it, name in found if text(it, "id"))


def _variants(product: Json) -> Iterator[model.Variant]:
    for variant in parts(product, "variants"):
        with suppress(Malformed):
            yield model.Variant(
                id=identifier(variant),
                title=text(variant, "title"),
                price=integer(part(variant, "price"), "amount"),
                currency=currency(part(variant, "price")),
                available=part(variant, "availability").get("available") is not False,
                options=tuple(
                    (text(it, "name"), text(it, "label")) for it in parts(variant, "options")
                ),
                pictures=_pictures(variant),
            )


def _pictures(owner: Json) -> tuple[str, ...]:
    images = (it for it in parts(owner, "media") if text(it, "type") in ("image", ""))
    return tuple(url for it in images if (url := web_address(it, "url")))


def _description(owner: Json) -> str:
    forms = part(owner, "description")
    plain = text(owner, "description") or text(forms, "plain") or text(forms, "markdown")
    if plain or not (html := text(forms, "html")):
        return plain
    from bs4 import BeautifulSoup

    # In an element, since the library warns of text that looks like a file's name.
    soup = BeautifulSoup(f"<div>{html[:_LONGEST_HTML]}", "html.parser")
    return " ".join(soup.get_text(" ").split())


def _lines(reply: Json) -> tuple[model.Line, ...]:
    return tuple(map(_line, required_parts(reply, "line_items")))


def _line(line: Json) -> model.Line:
    item, counts = part(line, "item"), part(line, "quantity")  # An order has several counts.
    quantity = integer(counts, "total") if counts else integer(line, "quantity")
    price = integer(item, "price")
    return model.Line(
        id=identifier(line),
        item_id=identifier(item),
        title=text(item, "title") + _measure(part(item, "quantity_unit"), quantity),
        price=price,
        quantity=quantity,
        total=_cost(line) if line.get("totals") else price * quantity,
        picture=web_address(item, "image_url"),
    )


def _measure(unit: Json, quantity: int) -> str:
    """For what is sold by weight or length, where a quantity of 150 may mean 1.50 kg."""
    if text(unit, "unit") in ("", "C62"):  # C62 is "each".
        return ""
    scale = integer(unit, "scale") if unit.get("scale") else 0
    if not 0 <= scale <= _LARGEST_SCALE:
        raise Malformed("`scale` is out of range")
    return f" ({Decimal(quantity).scaleb(-scale):f} {text(unit, 'display_text') or unit['unit']})"


def _totals(owner: Json) -> tuple[model.Total, ...]:
    return tuple(map(_total, required_parts(owner, "totals")))


def _total(row: Json) -> model.Total:
    kind, amount = text(row, "type"), integer(row, "amount")
    if kind in ("discount", "items_discount"):
        amount = -abs(amount)
    return model.Total(kind, amount, text(row, "display_text"))


def _cost(owner: Json) -> int:
    rows = _totals(owner)
    return next((it.amount for it in rows if it.type == "total"), sum(it.amount for it in rows))


def _person(kind: type[Person], given: Json) -> Person | None:
    known = {key: text(given, key) for key in kind.__struct_fields__}
    if not known["first_name"] and not known["last_name"]:
        known["first_name"] = text(given, "full_name")
    return kind(**known) if any(known.values()) else None


def _methods(reply: Json) -> list[Json]:
    return parts(part(reply, "fulfillment"), "methods")


def _delivery(method: Json) -> model.Delivery:
    selected = text(method, "selected_destination_id") or None
    listed = parts(method, "destinations")
    place = next((it for it in listed if selected and it.get("id") == selected), {})
    return model.Delivery(
        id=text(method, "id"),
        type=text(method, "type") or "shipping",
        line_ids=texts(method, "line_item_ids"),
        destination_id=selected,
        address=_person(model.Address, part(place, "address") or place),
        groups=tuple(
            model.ShippingGroup(
                id=identifier(group),
                line_ids=texts(group, "line_item_ids"),
                options=tuple(map(_option, parts(group, "options"))),
                selected_id=text(group, "selected_option_id") or None,
            )
            for group in parts(method, "groups")
        ),
    )


def _option(option: Json) -> model.ShippingOption:
    return model.ShippingOption(
        id=identifier(option),
        title=text(option, "title"),
        price=_cost(option),
        description=_description(option),
        carrier=text(option, "carrier"),
        earliest=text(option, "earliest_fulfillment_time"),
        latest=text(option, "latest_fulfillment_time"),
    )


def _event(event: Json) -> model.OrderEvent:
    state = text(event, "status")  # A refund may be pending, or have failed.
    return model.OrderEvent(
        type=text(event, "type") + (f" ({state})" if state not in ("", "completed") else ""),
        time=text(event, "occurred_at"),
        description=_description(event),
        carrier=text(event, "carrier"),
        tracking_number=text(event, "tracking_number"),
        tracking_url=web_address(event, "tracking_url"),
    )
