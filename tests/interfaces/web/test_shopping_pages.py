"""Setting shopping up, buying and following an order, in real Chromium."""

import io
import re
from zipfile import ZipFile

import pytest
from PIL import Image
from playwright.sync_api import expect

from byline.agent.shopping_details import Bill, OrderShown
from byline.core.config import load_settings
from byline.core.config.shopping import ShoppingSettings
from byline.core.errors import NotFound
from byline.interfaces.web.pages import templates
from byline.interfaces.web.product_pictures import redrawn
from tests.agent.shop.user import ADDRESS, EMAIL, fill_wallet
from tests.doubles import Turn, call
from tests.doubles.merchant import HANDLER, TOKEN, Merchant
from tests.interfaces.web.forms import HOSTILE, add


@pytest.mark.slow
def test_from_switching_it_on_to_an_order(daemon, model, visit, look):
    merchant, elsewhere = Merchant(validate=False), Merchant(validate=False)
    with merchant.in_thread(), elsewhere.in_thread():
        page = visit("/control/shopping")
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        set_up(page, merchant)
        assert TOKEN not in page.content()
        look("shopping")

        def shop(words, action, **arguments):
            model.script = [Turn(calls=[call("shop", action=action, **arguments)]), Turn("Done.")]
            daemon.post(f"/sessions/{session}/messages", text=words)

        def checkout(words, item):
            shop(words, "checkout", items=[{"id": item}])
            daemon.finish(session)
            result = visit(f"/c/{session}").locator(".step").last.text_content()
            return re.search(r"\[checkout=(\w+)\]", result)[1]

        merchant.catalog.descriptions["white-roses"] = HOSTILE
        session = daemon.post("/sessions", workspace=str(daemon.byline.workspace))["id"]
        shop("Find me some roses", "search", query="roses")
        daemon.finish(session)
        cart = checkout("The red ones, please", "roses-12")
        expect(page.locator(".products")).to_contain_text(HOSTILE)
        expect(page.locator(".cart img")).to_have_js_property("naturalWidth", 240)
        link = page.get_by_role("link", name="Finish on the store's page")
        assert link.get_attribute("href").startswith(merchant.url)
        page.locator(".products").scroll_into_view_if_needed()
        expect(page.locator(".products img").first).to_have_js_property("naturalWidth", 240)
        look("products-and-cart", only_picture=True)

        shop("Buy them", "buy", checkout=cart)
        expect(page.locator(".deed .facts").last).to_contain_text(ADDRESS.street_address)
        expect(buy := page.get_by_role("button", name=re.compile("Buy for .* USD"))).to_be_enabled()
        look("approval-purchase")
        assert not merchant.orders
        total = buy.inner_text().removeprefix("Buy for ")
        buy.click()
        expect(page.locator(".order .total")).to_contain_text(total)
        assert len(merchant.orders) == 1
        daemon.finish(session)

        # Another server on this machine is neither public nor the store.
        merchant.catalog._picture_url = lambda name: f"{elsewhere.url}/pictures/{name}.png"
        cart = checkout("And the white ones", "white-roses-12")
        page.locator(".cart").last.scroll_into_view_if_needed()  # Pictures load when in view.
        expect(page.locator(".cart").last.locator("img")).to_have_count(0)
        merchant.fail("complete_checkout", "change_price")
        shop("Buy those too", "buy", checkout=cart)
        buy.click()
        expect(page.locator(".order.alarming")).to_contain_text("other terms than you approved")
        daemon.finish(session)
        look("order-in-conversation", only_picture=True)

        visit("/orders")
        expect(page.locator(".orders.alarming > li")).to_contain_text("Placed, but altered")
        look("orders", only_picture=True)
        merchant.ship(next(iter(merchant.orders)))
        page.locator(".orders:not(.alarming) .strong a").click()
        page.get_by_label("Ask the store for news").click()
        expect(page.locator(".order")).to_contain_text("Tracking")
        expect(page.locator(".order img")).to_have_js_property("naturalWidth", 240)
        assert TOKEN not in page.content() and "complete_checkout" in page.content()
        look("order")
        page.get_by_text("its receipt").first.click()
        expect(page.get_by_role("dialog")).to_contain_text(model.name)

    assert all(it.startswith(daemon.url) for it in asked)
    assert page.errors and all("404" in it for it in page.errors)  # The refused picture.
    page.errors.clear()


def set_up(page, merchant):
    page.get_by_role("button", name="Switch shopping on").click()
    add(page, "Add a store", name="florist", url=merchant.url)
    page.get_by_label("Test florist").click()
    expect(page.get_by_role("status")).to_contain_text(HANDLER)
    parts = {it: getattr(ADDRESS, it) for it in ADDRESS.__struct_fields__}
    add(page, "Add an address", name="home", email=EMAIL, **parts)
    expect(page.get_by_label("Remove the address home")).to_be_visible()
    payment = {"name": "visa", "store": "florist", "handler": HANDLER, "brand": "Visa"}
    add(page, "Add a payment token", token="4242 4242 4242 4242", **payment)
    expect(page.get_by_role("alert")).to_contain_text("no card numbers")
    assert "400" in page.errors.pop()
    add(page, "Add a payment token", token=TOKEN, last_digits="4242")
    expect(page.get_by_label("Remove the token visa")).to_be_visible()
    page.get_by_label("For a month").fill("200")
    page.keyboard.press("Enter")
    expect(page.get_by_text("200.00 USD a month")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Download its files").click()
    ZipFile(download.value.path()).extractall(merchant.profiles)
    page.get_by_label("That folder's address").fill(merchant.profile_url)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status").locator(".words")).to_have_text(re.compile("only over HTTPS"))


def test_a_picture_is_drawn_anew_or_refused():
    Image.new("RGB", (2000, 1000)).save(file := io.BytesIO(), "PNG")
    data = redrawn(file.getvalue() + b"<script>")
    assert Image.open(io.BytesIO(data)).size == (480, 240) and b"<script>" not in data
    Image.new("1", (7000, 7000)).save(huge := io.BytesIO(), "PNG")
    for bad in (
        b"<svg xmlns='http://www.w3.org/2000/svg'/>",
        file.getvalue()[:99],
        huge.getvalue(),
    ):
        with pytest.raises(NotFound):
            redrawn(bad)


@pytest.mark.slow
def test_settings_are_changed_and_removed(byline, signed_in):
    def post(path, **fields):
        return client.post(f"/control/shopping/{path}", data=fields).status_code

    def shopping():
        return load_settings(byline.home.config).shopping

    fill_wallet(byline.home, "https://shop.example")
    client = signed_in()
    assert post("on") == post("stores", name="shop", url="shop.example") == 303
    assert post("defaults", currency="eur", address="home", payment="visa") == 303
    assert post("caps", currency="eur", per_order="49.90") == 303
    for wrong in ("ten", "-1", "nan", "1e30"):
        assert post("caps", currency="EUR", per_order=wrong) == 400
    assert (shopping().currency, shopping().per_order) == ("EUR", {"EUR": 49.9})
    assert post("caps", currency="EUR") == post("stores/remove", name="shop") == 303
    assert post("addresses/remove", name="home") == post("payments/remove", name="visa") == 303
    assert shopping() == ShoppingSettings(currency="EUR")
    assert post("off") == 303 and shopping() is None


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("unknown", "Do not buy it again"),
        ("handed_over", "Finish on the store"),
        ("failed", "Not placed"),
    ],
)
def test_an_order_that_is_not_placed_says_so(state, words):
    origin, bill = "https://shop.example", Bill("USD", (), (), 100)
    order = OrderShown("1", "shop", origin, state, bill, continue_url=f"{origin}/cart")
    assert words in templates.get_template("goods.html").module.goods(order, "/pictures")
