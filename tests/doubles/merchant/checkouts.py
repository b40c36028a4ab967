"""The merchant's carts, checkouts and orders."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.doubles.merchant.catalog import CODES
from tests.doubles.merchant.refusal import Refusal

FIRST, APRIL, NEWEST = "2026-01-11", "2026-04-08", "2026-08-25"
HANDLER = "test_pay"
TOKEN = "tok_4f9a1c77e2b0"  # Any other pays too, but for the next.
DECLINED_TOKEN = "tok_declined_51d3"
SHIPPING = {"standard": ("Standard", 500, 4), "express": ("Express", 1500, 1)}  # Cents and days.


@dataclass
class Session:
    """One checkout. Its prices are the catalog's at each moment, until it is paid."""

    id: str
    lines: list = field(default_factory=list)  # Each an id, a variant and a quantity.
    buyer: dict | None = None
    destination: dict | None = None
    is_selected: bool = True  # Whether the destination is.
    option: str | None = None
    codes: list = field(default_factory=list)
    surcharge: int = 0  # On each unit.
    error_in_total: int = 0
    state: str | None = None  # A status that does not follow from the rest.
    messages: list = field(default_factory=list)
    token: str | None = None
    paid: dict | None = None  # The reply, as it was then.
    created: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


@dataclass
class PlacedOrder:
    id: str
    checkout_id: str
    total: int
    items: list  # Each a variant and a quantity.
    address: dict
    shipping: str
    token: str
    key: str
    events: list = field(default_factory=list)


class Checkouts:
    def __init__(self, merchant):
        self._merchant, self._version = merchant, merchant.version
        self.sessions, self.orders = {}, []
        self.address_book = {}  # Ids by street. As in the official sample, they replace ours.

    def find(self, name):
        if name not in self.sessions:
            raise Refusal(404, "not_found", "There is no such checkout.")
        return self.sessions[name]

    def cart(self, body):
        session = Session(_new("cart"))
        self._fill(session, body)
        whole = self.show(session)
        return {
            key: whole[key] for key in ("id", "line_items", "currency", "totals", "continue_url")
        }

    def create(self, body):
        session = Session(_new("chk"))
        self._fill(session, body)
        self.sessions[session.id] = session
        return self.show(session)

    def update(self, session, body):
        self._check_open(session)
        self._fill(session, body)
        return self.show(session)

    def cancel(self, session):
        self._check_open(session)
        session.state = "canceled"
        return self.show(session)

    def complete(self, session, body, key, fault):
        self._check_open(session)
        (instrument,) = (
            [body["payment_data"]] if self._version == FIRST else body["payment"]["instruments"]
        )
        session.token = instrument.get("credential", {}).get("token")
        if instrument["handler_id"] != HANDLER or not session.token:
            raise Refusal(400, "invalid_request", "The payment handler or its token is unknown.")
        if self._lacks_shipping(session):
            raise Refusal(400, "invalid_request", "Choose an address and a shipping option first.")
        if fault == "decline" or session.token == DECLINED_TOKEN:
            if self._version < APRIL:
                raise Refusal(402, "payment_failed", "The payment was declined.")
            declined = _error("payment_failed", "The payment was declined.", "recoverable")
            return self.show(session) | {"status": "incomplete", "messages": [declined]}
        if session.state == "requires_escalation":
            return self.show(session)
        whole = self.show(session)
        order = PlacedOrder(
            _new("ord"),
            session.id,
            whole["totals"][-1]["amount"],
            [it[1:] for it in session.lines],
            session.destination,
            session.option,
            session.token,
            key,
        )
        self.orders.append(order)
        placed = {"id": order.id, "permalink_url": f"{self._merchant.url}/orders/{order.id}"}
        session.paid = whole | {"status": "completed", "order": placed}
        del session.paid["continue_url"]
        return (
            whole | {"status": "complete_in_progress"} if fault == "in_progress" else session.paid
        )

    def escalate(self, session):
        session.state = "requires_escalation"
        session.messages = [
            _error("requires_3ds", "Confirm with your bank.", "requires_buyer_input")
        ]

    def ship(self, order):
        number = f"1Z{uuid.uuid4().hex[:10].upper()}"
        lines = self.sessions[order.checkout_id].lines
        order.events.append(
            {
                "id": _new("evt"),
                "occurred_at": datetime.now(UTC).isoformat(),
                "type": "shipped",
                "line_items": [{"id": name, "quantity": count} for name, _, count in lines],
                "carrier": "Parcel Post",
                "tracking_number": number,
                "tracking_url": f"{self._merchant.url}/track/{number}",
            }
        )

    def order(self, name):
        order = next((it for it in self.orders if it.id == name), None)
        if order is None:
            raise Refusal(404, "not_found", "There is no such order.")
        paid, is_shipped = self.sessions[order.checkout_id].paid, bool(order.events)
        expectation = {
            "id": "exp_1",
            "line_items": [
                {"id": it["id"], "quantity": it["quantity"]} for it in paid["line_items"]
            ],
            "method_type": "shipping",
            "destination": order.address,
            "description": f"Arrives within {SHIPPING[order.shipping][2] + 1} days",
        }
        lines = [
            it
            | {
                "quantity": {"total": it["quantity"], "fulfilled": it["quantity"] * is_shipped},
                "status": "fulfilled" if is_shipped else "processing",
            }
            for it in paid["line_items"]
        ]
        return {
            **paid["order"],
            **({"currency": paid["currency"]} if self._version != FIRST else {}),
            "checkout_id": order.checkout_id,
            "line_items": lines,
            "fulfillment": {"expectations": [expectation], "events": order.events},
            "totals": paid["totals"],
        }

    def show(self, session):
        if session.paid:
            return session.paid
        lines = [self._line(session, *it) for it in session.lines]
        subtotal = sum(it["totals"][-1]["amount"] for it in lines)
        applied = [
            {"code": it, "title": f"{CODES[it]}% off", "amount": subtotal * CODES[it] // 100}
            for it in dict.fromkeys(code.upper() for code in session.codes)
            if it in CODES
        ]
        saved = sum(it["amount"] for it in applied)
        postage = SHIPPING[session.option][1] if session.option else 0
        rows = {"subtotal": subtotal}
        if saved:
            rows["discount"] = saved if self._version < APRIL else -saved
        if session.option:
            rows["fulfillment"] = postage
        rows["total"] = subtotal - saved + postage + session.error_in_total
        messages = session.messages + self._merchant.messages
        if is_incomplete := self._lacks_shipping(session):
            messages.append(_error("missing", "Choose an address and shipping.", "recoverable"))
        if any(it.upper() not in CODES for it in session.codes):
            messages.append(
                {"type": "warning", "code": "discount_code_invalid", "content": "Unknown code."}
            )
        url = self._merchant.url
        whole = {
            "id": session.id,
            "status": session.state or ("incomplete" if is_incomplete else "ready_for_complete"),
            "currency": self._merchant.currency,
            "line_items": lines,
            "totals": _totals(**rows),
            "discounts": {"codes": session.codes, "applied": applied},
            "messages": messages,
            "links": [{"type": "terms_of_service", "url": f"{url}/terms"}],
            "continue_url": f"{url}/pay/{session.id}",
            "expires_at": (session.created + timedelta(hours=6)).isoformat(),
        }
        if session.buyer:
            whole["buyer"] = session.buyer
        if session.destination:
            whole["fulfillment"] = {"methods": [self._method(session)]}
        return whole

    def _lacks_shipping(self, session):
        return "fulfillment" in self._merchant.capabilities and not session.option

    def _check_open(self, session):
        if session.paid or session.state == "canceled":
            raise Refusal(409, "checkout_not_modifiable", "The checkout is closed.")

    def _fill(self, session, body):
        """A full replacement: what the body leaves out is gone."""
        lines = [
            (it.get("id") or _new("li"), it["item"]["id"], it["quantity"])
            for it in body["line_items"]
        ]
        for _, variant, _ in lines:
            self._merchant.catalog.item(variant)
        destination = option = None
        for method in body.get("fulfillment", {}).get("methods", []):
            if set(method.get("line_item_ids", [])) != {it[0] for it in lines}:
                raise Refusal(400, "invalid_request", "The method does not name the lines.")
            selected = method.get("selected_destination_id")
            destination = next(
                (it for it in method.get("destinations", []) if it.get("id") == selected), None
            )
            if not destination or not {"street_address", "address_country"} <= destination.keys():
                raise Refusal(
                    400, "invalid_request", "The selected address is missing or incomplete."
                )
            known_as = self.address_book.get(destination["street_address"], selected)
            session.is_selected, destination = known_as == selected, destination | {"id": known_as}
            for group in method.get("groups", []):
                option = group.get("selected_option_id")
                is_offered = session.destination and group["id"] == "group_1"
                if not is_offered or option not in (None, *SHIPPING):
                    raise Refusal(400, "invalid_request", "That group or option was not offered.")
        session.lines, session.buyer = lines, body.get("buyer")
        session.destination, session.option = destination, option
        session.codes = body.get("discounts", {}).get("codes", [])

    def _line(self, session, name, variant, quantity):
        item = self._merchant.catalog.item(variant)
        item["price"] += session.surcharge
        cost = item["price"] * quantity
        return {
            "id": name,
            "item": item,
            "quantity": quantity,
            "totals": _totals(subtotal=cost, total=cost),
        }

    def _method(self, session):
        line_ids, options = [it[0] for it in session.lines], []
        for name, (title, price, days) in SHIPPING.items():
            about = f"{days} to {days + 1} days"
            options.append(
                {
                    "id": name,
                    "title": title,
                    "description": {"plain": about} if self._version == NEWEST else about,
                    "carrier": "Parcel Post",
                    "earliest_fulfillment_time": (session.created + timedelta(days)).isoformat(),
                    "latest_fulfillment_time": (session.created + timedelta(days + 1)).isoformat(),
                    "totals": _totals(total=price),
                }
            )
        group = {
            "id": "group_1",
            "line_item_ids": line_ids,
            "options": options,
            "selected_option_id": session.option,
        }
        kind = {"type": "shipping_address"} if self._version == NEWEST else {}
        return {
            "id": "method_1",
            "type": "shipping",
            "line_item_ids": line_ids,
            "destinations": [session.destination | kind],
            "selected_destination_id": session.destination["id"] if session.is_selected else None,
            "groups": [group] if session.is_selected else [],
        }


def _totals(**rows):
    return [{"type": kind, "amount": amount} for kind, amount in rows.items()]


def _error(code, content, severity):
    return {"type": "error", "code": code, "content": content, "severity": severity}


def _new(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"
