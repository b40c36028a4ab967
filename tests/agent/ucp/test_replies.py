import copy
from contextlib import suppress

import msgspec
import pytest

from byline.agent.shopping.ucp import replies
from byline.agent.shopping.ucp.fields import Malformed

TOTALS = [{"type": "subtotal", "amount": 900}, {"type": "total", "amount": 900}]
ITEM = {
    "id": "tea",
    "title": "Tea",
    "price": 600,
    "quantity_unit": {"unit": "KGM", "scale": 2, "display_text": "kg"},
}
GROUP = {
    "id": "g",
    "options": [{"id": "o", "title": "Post", "totals": TOTALS}],
    "selected_option_id": "o",
}
METHOD = {
    "id": "m",
    "selected_destination_id": "d",
    "destinations": [{"id": "d", "full_name": "Al Ng"}],
    "groups": [GROUP],
}
CHECKOUT = {
    "id": "chk_1",
    "status": "awaiting_review",
    "currency": "usd",
    "line_items": [{"id": "1", "item": ITEM, "quantity": 150, "totals": TOTALS}],
    "totals": TOTALS,
    "buyer": None,
    "fulfillment": {"methods": [METHOD]},
    "discounts": {"codes": ["A"], "applied": [{"title": "None", "amount": 0}]},
    "messages": [{"type": "warning", "content": "Has caffeine.", "presentation": "disclosure"}],
    "links": [{"type": "terms_of_service", "url": "javascript:alert(1)"}],
    "continue_url": "https://shop.example/\x1b[2J",
    "order": {"id": "ord_1"},
}


def test_what_is_unknown_or_unsafe_is_left_to_the_user_or_dropped():
    checkout = replies.checkout(CHECKOUT)
    assert (checkout.status, checkout.currency) == ("requires_escalation", "USD")
    assert (checkout.links, checkout.continue_url, checkout.buyer) == ((), "", None)
    assert checkout.messages[0].is_disclosure and checkout.address.first_name == "Al Ng"
    assert (checkout.lines[0].title, checkout.lines[0].total) == ("Tea (1.50 kg)", 900)


@pytest.mark.parametrize("amount", [9.5, "9.00", True, None, 2**60])
def test_money_is_never_guessed(amount):
    with pytest.raises(Malformed, match="amount"):
        replies.checkout(CHECKOUT | {"totals": [{"type": "total", "amount": amount}]})


def test_a_broken_product_costs_only_itself():
    variants = [
        {"id": "a", "price": {"amount": 500, "currency": "JPY"}},
        {"id": "b", "price": None},
    ]
    tea = {
        "id": "tea",
        "description": {"html": "<p>Green &amp; <b>mild</b></p>"},
        "variants": variants,
    }
    (product,) = replies.products({"products": [None, {"title": "No id"}, tea]})
    assert (product.description, [it.id for it in product.variants]) == ("Green & mild", ["a"])


def test_any_member_of_the_wrong_type_gives_a_well_typed_checkout_or_a_clear_error():
    def places(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    reply, read = copy.deepcopy(CHECKOUT), 0
    for node, key in places(reply):
        for value in (None, -1.5, "x", [None], {"id": []}, node[key]):
            node[key] = value
            with suppress(Malformed):
                checkout = replies.checkout(reply)
                assert msgspec.convert(msgspec.to_builtins(checkout), type(checkout)) == checkout
                read += 1
    assert read > 200
