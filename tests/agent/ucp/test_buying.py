import uuid

import pytest
from msgspec.structs import replace

from byline.agent.shopping.ucp.client import connect
from byline.agent.shopping.ucp.errors import NotSent, Rejected, ReplyLost, Unsupported
from byline.agent.shopping.ucp.model import Address, Buyer, Instrument, Item, Store
from byline.store.sessions.account_log import sent_to
from tests.doubles.merchant import HANDLER, TOKEN, VERSIONS

pytestmark = pytest.mark.slow

ADDRESS = Address(
    first_name="Zoë",
    street_address="1 Elm St",
    address_locality="Springfield",
    postal_code="62701",
    address_country="US",
)
BUYER = Buyer(first_name="Zoë", email="zoe@example.com")
CARD = Instrument(handler_id=HANDLER, token=TOKEN, brand="visa", last_digits="4242")
KEY = str(uuid.uuid4())

both_transports = pytest.mark.parametrize("transport", ["rest", "mcp"])


async def ready(client):
    checkout = await client.create_checkout([Item("roses-12", 2)], buyer=BUYER)
    checkout = await client.update_checkout(checkout, address=ADDRESS, discount_codes=["SPRING10"])
    return await client.update_checkout(checkout, shipping={checkout.shipping[0].id: "express"})


@both_transports
@pytest.mark.parametrize("version", VERSIONS)
async def test_a_purchase_reads_the_same_in_every_version(visit, version, transport):
    merchant, client = await visit(version, transport)
    assert (client.merchant.version, client.merchant.transport) == (version, transport)
    checkout = await ready(client)
    assert [(it.type, it.amount) for it in checkout.totals] == [
        ("subtotal", 7000),
        ("discount", -700),
        ("fulfillment", 1500),
        ("total", 7800),
    ]
    assert checkout.adds_up and checkout.status == "ready_for_complete"
    assert (checkout.address, checkout.buyer) == (ADDRESS, BUYER)
    option = checkout.shipping[0].selected
    assert (option.price, option.description) == (1500, "1 to 2 days")
    assert option.earliest < option.latest
    assert [it.id for it in checkout.payment_handlers] == [HANDLER]
    assert await client.get_checkout(checkout.id) == checkout

    done = await client.complete_checkout(checkout.id, CARD, KEY)
    (placed,) = merchant.orders
    assert (done.status, done.order.id) == ("completed", placed.id)
    assert (placed.total, placed.token, placed.key) == (7800, TOKEN, KEY)
    merchant.ship(placed)
    if transport == "mcp" and version < "2026-04-08":
        with pytest.raises(Unsupported):
            await client.get_order(placed.id)
    else:
        order = await client.get_order(placed.id)
        assert (order.lines, order.totals) == (checkout.lines, checkout.totals)
        assert order.events[0].tracking_number == placed.events[0]["tracking_number"]

    other = await client.create_checkout([Item("vase-1")])
    assert (await client.cancel_checkout(other.id)).status == "canceled"
    with pytest.raises(Rejected, match="not available") as refused:
        await client.create_checkout([Item("peonies-5")])
    assert refused.value.code == "out_of_stock"


@pytest.mark.parametrize(("version", "transport"), [("2026-04-08", "mcp"), ("2026-08-25", "rest")])
async def test_the_catalog_is_filtered_and_paged(visit, version, transport):
    merchant, client = await visit(version, transport)
    first = await client.search("roses", max_price=4000, currency="USD", limit=1)
    second = await client.search("roses", max_price=4000, limit=1, cursor=first.cursor)
    assert [it.id for it in first.products[0].variants] == ["roses-12"]
    assert first.products[0].pictures == (f"{merchant.url}/pictures/roses.png",)
    assert (second.products[0].id, second.cursor, second.total_count) == ("white-roses", None, 2)
    assert [it.id for it in (await client.search("", categories=["vases"])).products] == ["vase"]
    (peonies,) = await client.lookup(["peonies-5", "unknown"])
    assert not peonies.variants[0].available
    cart = await client.create_cart([Item("vase-1", 2)])
    assert cart.totals[-1].amount == 3000 and cart.continue_url


async def test_new_items_keep_the_address_the_buyer_and_the_codes(visit):
    _, client = await visit()
    before = await ready(client)
    after = await client.update_checkout(before, items=[Item("vase-1"), Item("roses-12")])
    assert (after.address, after.buyer, after.total) == (ADDRESS, BUYER, 4500)
    assert after.lines[1].id == before.lines[0].id
    assert (await client.update_checkout(after, discount_codes=[])).total == 5000
    with pytest.raises(NotSent, match="does not offer"):
        await client.update_checkout(after, shipping={after.shipping[0].id: "drone"})


@both_transports
async def test_a_lost_completion_is_sent_once_and_its_key_finds_the_order(visit, transport):
    merchant, client = await visit(transport=transport, validate=False)
    for fault, placed in [
        ("lose_request", 0),
        ("lose_reply", 1),
        ("error_page", 0),
        ("error_page_after", 1),
    ]:
        checkout, key = await ready(client), str(uuid.uuid4())
        merchant.orders.clear()
        merchant.requests.clear()
        merchant.fail("complete_checkout", fault)
        with pytest.raises(ReplyLost):
            await client.complete_checkout(checkout.id, CARD, key)
        assert (len(merchant.requests), len(merchant.orders)) == (1, placed)
        done = await client.complete_checkout(checkout.id, CARD, key)
        assert [it.id for it in merchant.orders] == [done.order.id]
    with pytest.raises(ReplyLost, match="409"):  # Not a refusal, since there is an order.
        await client.complete_checkout(checkout.id, replace(CARD, token="tok_another"), key)


async def test_an_address_that_the_store_knows_is_selected_by_the_stores_id(visit):
    merchant, client = await visit(validate=False)
    merchant.checkouts.address_book[ADDRESS.street_address] = "saved_7"
    checkout = await ready(client)
    assert (checkout.address, checkout.deliveries[0].destination_id) == (ADDRESS, "saved_7")


async def test_a_store_that_hangs_costs_one_request(visit):
    merchant, client = await visit(validate=False, timeout=1)
    merchant.fail("search_catalog", "hang")
    with pytest.raises(ReplyLost, match="did not answer within 1 s"):
        await client.search("roses")
    assert (await client.search("roses")).products


@both_transports
async def test_a_store_that_is_gone_was_certainly_sent_nothing(visit, transport):
    merchant, client = await visit(transport=transport, validate=False)
    merchant.fail("search_catalog", "lose_reply")  # Which leaves no connection open.
    with pytest.raises(ReplyLost):
        await client.search("roses")
    await merchant.__aexit__()
    with pytest.raises(NotSent, match="could not be reached"):
        await client.complete_checkout("chk_1", CARD, KEY)


async def test_what_is_no_order_does_not_read_as_one(visit):
    merchant, client = await visit()
    checkout = await ready(client)
    merchant.fail("get_checkout", "bad_totals")
    assert not (await client.get_checkout(checkout.id)).adds_up
    merchant.fail("complete_checkout", "decline", "escalate")
    declined = await client.complete_checkout(checkout.id, CARD, KEY)
    assert (declined.status, declined.messages[0].code) == ("incomplete", "payment_failed")
    handed = await client.complete_checkout(checkout.id, CARD, str(uuid.uuid4()))
    assert handed.status == "requires_escalation" and handed.continue_url
    assert not merchant.orders


async def test_a_late_order_shows_the_price_that_was_really_charged(visit):
    merchant, client = await visit(validate=False)
    approved = await ready(client)
    merchant.fail("get_checkout", "change_price")
    merchant.fail("complete_checkout", "in_progress")
    await client.get_checkout(approved.id)
    pending = await client.complete_checkout(approved.id, CARD, KEY)
    assert (pending.status, pending.order) == ("complete_in_progress", None)
    done = await client.get_checkout(approved.id)
    assert done.status == "completed" and done.total == merchant.orders[0].total > approved.total


async def test_an_early_version_declines_with_a_status_and_has_no_catalog(visit):
    merchant, client = await visit("2026-01-11", validate=False)
    merchant.fail("complete_checkout", "decline")
    with pytest.raises(Rejected, match="declined") as refused:
        await client.complete_checkout((await ready(client)).id, CARD, KEY)
    assert refused.value.status == 402
    with pytest.raises(Unsupported, match="no catalog"):
        await client.search("roses")


@both_transports
async def test_no_token_comes_back_or_is_recorded(visit, link, home, transport):
    api_key, token = "key_81c0d2aa", '{"signature": "MEUCIQ/+x"}'
    merchant, client = await visit(
        transport=transport, token=api_key, api_key=api_key, validate=False
    )
    checkout, card = await ready(client), replace(CARD, token=token)
    merchant.fail("complete_checkout", "echo_error", "echo")
    with pytest.raises(Rejected, match="removed") as refused:
        await client.complete_checkout(checkout.id, card, KEY)
    done = await client.complete_checkout(checkout.id, card, KEY)
    store = Store(merchant.url, api_key, "X-API-Key")
    async with connect(store, link, home, merchant.profile_url, secrets=[token]) as later:
        again = await later.get_checkout(checkout.id)
    log = await link.store.read(sent_to, "store", "florist")
    assert "Noted" in again.messages[-1].content and "1 Elm St" in repr(log)
    assert [it.action for it in log[:2]] == ["get_checkout", "complete_checkout"]
    everything = repr((refused.value, done, again, log, card, store))
    assert api_key not in everything and "MEUCIQ" not in everything
