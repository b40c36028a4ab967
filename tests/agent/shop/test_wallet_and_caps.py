from datetime import UTC, datetime

import pytest

from byline.agent.shopping.caps import OverCap, check_caps, month_start
from byline.agent.shopping.ucp.model import Instrument
from byline.agent.shopping.wallet import Wallet, holds_card_number
from byline.core.config import Settings, load_settings
from byline.core.config.shopping import ShoppingSettings
from byline.core.errors import BylineError, UsageError
from byline.core.money import money


@pytest.mark.parametrize(
    ("currency", "cap", "most", "words"),
    [
        ("USD", 19.99, 1999, "19.99 USD"),
        ("JPY", 5000, 5000, "5,000 JPY"),
        ("KWD", 1.005, 1005, "1.005 KWD"),
    ],
)
def test_a_cap_is_exact_to_the_minor_unit(currency, cap, most, words):
    assert money(most, currency) == words
    for caps, spent in (({"per_order": {currency: cap}}, 0), ({"per_month": {currency: cap}}, 7)):
        check_caps(ShoppingSettings(**caps), most - spent, currency, spent)
        with pytest.raises(OverCap, match=f"cap of {words}"):
            check_caps(ShoppingSettings(**caps), most - spent + 1, currency, spent)
        with pytest.raises(OverCap, match="no cap in EUR"):
            check_caps(ShoppingSettings(**caps), 1, "EUR", 0)


def test_a_month_begins_where_the_user_is():
    now = datetime(2026, 3, 31, 20, tzinfo=UTC)
    assert month_start(Settings(timezone="Asia/Tokyo"), now).startswith("2026-03-31T15:00")


@pytest.mark.parametrize(
    "text",
    [
        "4242424242424242",
        "4242 4242 4242 4242 12 28 123",
        "3782-822463-10005",
        '{"pan":"5555555555554444"}',
    ],
)
def test_a_card_number_is_refused(home, text):
    with pytest.raises(UsageError, match="no card numbers") as refusal:
        Wallet(home).add_payment(
            "card", "https://a.example", Instrument(handler_id="h", token=text)
        )
    assert text not in str(refusal.value) and not Wallet(home).payments.names()


def test_a_token_with_digits_is_no_card_number():
    assert not any(
        map(holds_card_number, ["tok_4242424242424242", "4242424242424241", "12 High St"])
    )


def test_among_several_means_of_payment_none_is_guessed(home):
    wallet, instrument = Wallet(home), Instrument(handler_id="h", token="tok_123456")
    for name, origin in (
        ("a", "https://a.example"),
        ("b", "https://a.example"),
        ("c", "https://c.example"),
    ):
        wallet.add_payment(name, origin, instrument)
    assert wallet.payment_name("", "b", "https://a.example") == "b"
    assert wallet.payment_name("", "b", "https://c.example") == "c"
    with pytest.raises(BylineError, match=r"Give `payment`.*: a, b"):
        wallet.payment_name("", None, "https://a.example")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('profile = "ftp://x.example"', "shopping.profile must be an address"),
        ("per_order = { dollars = 5 }", "three-letter code"),
        ("per_month = { usd = 5, USD = 6 }", "currency twice"),
        ("per_order = { USD = -1 }", "at least 0"),
        ('stores.a.url = "https://me:pw@x.example"', "stores.a.url must be an address"),
    ],
)
def test_a_wrong_setting_is_named(home, line, complaint):
    home.config.write_text(f"[shopping]\n{line}")
    with pytest.raises(UsageError, match=complaint):
        load_settings(home.config)
