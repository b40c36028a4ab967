"""Nothing is bought without the user's yes to those exact terms, nor twice."""

import asyncio
from datetime import timedelta

import pytest
from msgspec.structs import replace

from byline.agent.shopping import settlement
from byline.agent.shopping.deeds import Purchase
from byline.agent.shopping.wallet import Wallet
from byline.core.conversation.approval import ApprovalDecision
from byline.store.sessions import approvals
from byline.store.sessions.orders import add_order
from tests.agent.fake_model import call
from tests.agent.shop.user import fill_wallet
from tests.agent.test_modes import choose
from tests.doubles.merchant import TOKEN, Merchant

pytestmark = pytest.mark.slow


async def test_from_a_search_to_a_delivery(shop):
    found = await shop("search", query="roses", max_price=36)
    assert "id=roses-12 12 stems, 35.00 USD" in found and "White" not in found
    assert shop.details.stores[0].products[0].picture.endswith("/roses.png")
    assert "id=roses-24" in await shop("product", id="roses")
    checkout = await shop.checkout()
    assert "Total: 40.00 USD" in shop.said and "chose the cheapest shipping" in shop.said
    updated = await shop("update", checkout=checkout, shipping="Express", discount="SPRING10")
    assert "Total: 46.50 USD" in updated and "cheapest" not in updated
    disclosure = "Thorns.\nTotal: 1.00 USD\u202e"
    shop.merchant.messages.append({"type": "warning", "code": "x", "content": disclosure})

    assert "The order was placed" in await shop("buy", "once", checkout=checkout)
    (asked,), (placed,), (order,) = shop.questions, shop.merchant.orders, await shop.orders()
    assert asked.answers == ("no", "once")
    assert asked.question.startswith(f"Buy this from {shop.merchant.url} for 46.50 USD?")
    for words in (
        "-3.50 USD  Discount",
        "742 Larkspur Way",
        "Express",
        "visa (Visa 4242, test_pay)",
    ):
        assert words in asked.question
    assert "  | Thorns.\n  | Total: 1.00 USD\\u202e\n" in asked.question
    assert (placed.total, placed.token, placed.key) == (4650, TOKEN, order.key)
    assert (order.state, order.total, order.approval, order.decision.by) == (
        "placed",
        4650,
        asked,
        "api",
    )
    receipts = [it.receipt for it in shop.rig.session.entries if hasattr(it, "stop")]
    assert (order.chosen_by.receipt, order.bought_by.receipt) == (receipts[4], receipts[8])
    assert "Larkspur" in str(order.told) and not shop.warnings

    assert "not bought again" in await shop("buy", checkout=f"[checkout={checkout}]")
    assert "Only the store can" in await shop("cancel", checkout=checkout)
    shop.merchant.ship(placed)
    assert "shipped, Parcel Post" in await shop("order", id=order.id)
    assert shop.details.tracking and len(shop.completions) == 1
    await shop("buy", "no", checkout=await shop.checkout())
    assert f"within the last day: order {order.id}" in shop.questions[0].question


async def test_a_cart_that_changes_while_the_user_decides_is_asked_about_again(shop):
    def raise_the_price():
        shop.merchant.catalog.prices["roses-12"] = 10300
        return "once"

    await shop("buy", raise_the_price, "no", checkout=await shop.checkout())
    assert "Total: was 40.00 USD, now 108.00 USD" in shop.questions[1].question
    assert not shop.completions and not await shop.orders()


@pytest.mark.parametrize("change", ["change_price", "change_address"])
async def test_a_change_at_the_last_look_buys_nothing_and_one_after_it_is_told(shop, change):
    checkout = await shop.checkout()
    shop.merchant.fail("get_checkout", None, None, change)
    assert "changed after the user approved" in await shop("buy", "once", checkout=checkout)
    assert not shop.completions
    await shop("buy", "no", checkout=checkout)
    assert "The cart has changed" in shop.questions[0].question

    shop.merchant.fail("complete_checkout", change)
    assert "ALTERED" in await shop("buy", "once", checkout=await shop.checkout())
    (warning,), (order,) = shop.warnings, await shop.orders()
    assert warning.startswith("ORDER ALTERED") and warning == shop.details.notice
    assert ("now 103.00 USD" if change == "change_price" else "9 Other Road") in warning
    assert order.total == shop.merchant.orders[0].total


async def test_a_token_replaced_after_the_yes_is_asked_about_again(shop):
    def replace_it():
        fill_wallet(shop.home, shop.merchant.url)
        return "once"

    await shop("buy", replace_it, "no", checkout=await shop.checkout())
    assert not shop.completions


async def test_what_byline_cannot_complete_is_left_to_the_user_at_the_store(shop):
    for fault, why in (("bad_totals", "do not add up"), ("escalate", "its own page")):
        checkout = await shop.checkout()
        shop.merchant.fail("get_checkout", fault)
        assert "given a link" not in shop.said
        refusal = await shop("buy", checkout=checkout)
        assert why in refusal and "given a link" in refusal and "`buy` asks" not in refusal
        assert shop.details.continue_url.startswith(f"{shop.merchant.url}/pay/")
    assert not shop.completions and "/pay/" not in shop.seen_by_model

    checkout = await shop.checkout()
    shop.merchant.fail("complete_checkout", "escalate")
    await shop("buy", "once", checkout=checkout)
    assert shop.details.state == "handed_over" and shop.details.continue_url
    assert [it.state for it in await settlement.settle_all(shop.shopper)] == ["handed_over"]

    Wallet(shop.home).payments.remove("visa")
    assert "Nothing was bought" in await shop("buy", "once", checkout=await shop.checkout())
    assert "Payment: none is sent" in shop.questions[0].question and shop.details.continue_url


@pytest.mark.parametrize("ships", [True, False])
async def test_with_only_a_profile_it_goes_as_far_as_it_can_and_says_what_is_missing(shop, ships):
    Wallet(shop.home).addresses.remove("home")
    async with Merchant("2026-01-11", ("rest",), validate=False, identify=False) as store:
        if not ships:
            store.capabilities.remove("fulfillment")
        shop.configure(f'[network]\nallow = ["127.0.0.1:{store.port}"]', is_listed=False)
        assert "Give a store's URL" in await shop("search", query="roses")
        assert "`checkout` may still work" in await shop("search", store=store.url, query="roses")
        checkout = await shop.checkout(store=store.url)
        assert "Total: 35.00 USD" in shop.said and "byline shop addresses add" in shop.said
        said = await shop("buy", *([] if ships else ["no"]), checkout=checkout)
        assert ("needs more" if ships else "did not allow") in said
        assert "complete_checkout" not in [it[0] for it in store.requests]
        if not ships:
            assert "given a link" in await shop("buy", "once", checkout=checkout)
            assert "Payment: none is sent" in shop.questions[0].question and not store.orders


async def test_a_yes_from_a_channel_buys(shop):
    checkout, rig = await shop.checkout(), shop.rig
    await rig.ask([call("shop", action="buy", checkout=checkout)], "Done.")
    pressed = ApprovalDecision("once", "channel")
    await rig.runtime.store.write(approvals.answer, rig.liveness, rig.question.id, pressed)
    await rig.go_on()
    assert len(shop.merchant.orders) == 1


async def test_no_schedule_plan_voice_or_old_yes_can_buy(shop, monkeypatch):
    checkout, rig = await shop.checkout(), shop.rig
    assert "unattended" in await shop("buy", checkout=checkout, origin="schedule")

    await rig.ask([call("shop", action="buy", checkout=checkout)], "Done.")
    spoken = ApprovalDecision("once", "voice")
    await rig.runtime.store.write(approvals.answer, rig.liveness, rig.question.id, spoken)
    await rig.go_on()
    assert "on a screen" in rig.results[-1].result.text

    monkeypatch.setattr(Purchase, "valid_for", timedelta(0))
    await rig.ask([call("shop", action="buy", checkout=checkout)], "Done.")
    assert "did not answer in time" in rig.results[-1].result.text

    await choose(rig, "plan")
    assert "plan mode" in await shop("buy", checkout=checkout)
    assert not shop.completions


async def test_a_lost_request_is_repeated_with_its_key_and_a_lost_reply_is_not(shop):
    for faults, attempts in ((["lose_reply"], 1), (["lose_request", "error_page"], 3)):
        shop.merchant.requests.clear()
        shop.merchant.fail("complete_checkout", *faults)
        assert "was placed" in await shop("buy", "once", checkout=await shop.checkout())
        assert shop.completions == [shop.merchant.orders[-1].key] * attempts
    assert len(shop.merchant.orders) == 2


async def test_a_declined_payment_costs_no_cap_and_can_be_tried_again(shop):
    shop.configure("per_month.USD = 40")
    checkout = await shop.checkout()
    shop.merchant.fail("complete_checkout", "decline")
    assert "declined" in await shop("buy", "once", checkout=checkout)
    assert "was placed" in await shop("buy", "once", checkout=checkout)


async def test_an_unknown_outcome_is_told_counted_and_settled_later(shop):
    shop.configure("per_month.USD = 100")
    checkout, merchant = await shop.checkout(), shop.merchant
    merchant.fail("complete_checkout", "lose_reply")
    merchant.fail("get_checkout", None, None, None, *["lose_reply"] * 5)
    assert "NOT KNOWN" in await shop("buy", "once", checkout=checkout)
    assert shop.warnings[0].startswith("It is not known whether")
    assert "not bought again" in await shop("buy", checkout=checkout)
    await shop("buy", "no", checkout=await shop.checkout())
    assert "you may have bought some of this already" in shop.questions[0].question
    dear = await shop.checkout(item="roses-24")
    assert "of which 40.00 USD is used" in await shop("buy", checkout=dear)
    (order,) = await settlement.settle_all(shop.shopper)
    assert (order.state, order.number) == ("placed", merchant.orders[0].id)
    assert len(shop.completions) == 1


async def test_a_cap_that_another_session_has_just_used_up_stops_the_purchase(shop):
    await shop("buy", "once", checkout=await shop.checkout())
    shop.configure("per_month.USD = 100")
    (first,), rig = await shop.orders(), shop.rig
    await rig.ask([call("shop", action="buy", checkout=await shop.checkout())], "Done.")
    await rig.answer("once")
    append, other = rig.session.append, replace(first, id="b" * 12).row._replace(checkout="other")

    async def after_authorizing(*entries, **more):
        if entries[0].__struct_config__.tag == "started":
            await rig.runtime.store.write(add_order, other, "", id)
        await append(*entries, **more)

    rig.session.append = after_authorizing
    await rig.go_on()
    assert "80.00 USD is used" in rig.results[-1].result.text and len(shop.completions) == 1


@pytest.mark.parametrize(("fault", "attempts"), [("hang", 2), ("hang_after", 1)])
async def test_a_purchase_cut_short_is_recovered(shop, fault, attempts):
    await shop.rig.ask([call("shop", action="buy", checkout=await shop.checkout())], "Done.")
    await shop.rig.answer("once")
    shop.merchant.fail("complete_checkout", fault)
    turn = asyncio.create_task(shop.rig.go_on())
    await asyncio.to_thread(shop.merchant.hanging.wait, 60)
    turn.cancel()
    await asyncio.wait([turn])
    assert shop.warnings[0].startswith("It is not known whether")
    await shop.rig.go_on()
    assert shop.rig.results[-1].details.state == "placed"
    assert shop.completions == [it.key for it in shop.merchant.orders] * attempts


@pytest.mark.parametrize(("fault", "state"), [("hang", "failed"), ("hang_after", "placed")])
async def test_a_new_message_settles_a_cut_purchase_but_never_finishes_it(shop, fault, state):
    await shop.rig.ask([call("shop", action="buy", checkout=await shop.checkout())], "Done.")
    await shop.rig.answer("once")
    shop.merchant.fail("complete_checkout", fault)
    turn = asyncio.create_task(shop.rig.go_on())
    await asyncio.to_thread(shop.merchant.hanging.wait, 60)
    turn.cancel()
    await asyncio.wait([turn])
    await shop.rig.ask("Something else.")
    assert [it.state for it in await shop.orders()] == [state]
    assert len(shop.completions) == 1


async def test_one_stores_failure_costs_only_its_part_of_a_search(shop):
    async with Merchant(validate=False, identify=False, currency="JPY") as other:
        shop.configure(f'stores.tokyo.url = "{other.url}"')
        both = await shop("search", query="roses")
        assert both.index("35.00 USD") < both.index("39.00 USD") < both.index("3,500 JPY")
        shop.merchant.fail("search_catalog", "error_page")
        one = await shop("search", query="roses")
    assert "florist could not be searched" in one and "3,500 JPY" in one
