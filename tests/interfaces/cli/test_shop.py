"""`byline shop` and `byline orders`, and a purchase in a real terminal."""

import re

import pytest

from byline.agent.shopping.wallet import Wallet
from tests.agent.shop.user import files_with_token, fill_wallet, leaked
from tests.commands import command
from tests.doubles import Turn, call
from tests.doubles.merchant import HANDLER, TOKEN, Merchant


@pytest.fixture
def merchant():
    with Merchant(validate=False).in_thread() as served:
        yield served


def test_setting_up(home, merchant):
    assert "--write" in command(home, "shop", "profile", status=2).stderr
    command(home, "shop", "stores", "add", "Florist", f"{merchant.url}/roses")
    assert command(home, "shop", "stores", "list", "--json").rows == [
        {"name": "florist", "url": merchant.url}
    ]
    assert HANDLER in command(home, "shop", "stores", "test", "florist").stdout
    unhosted = command(home, "shop", "profile", "--url", merchant.profile_url, status=1)
    assert "status 404" in unhosted.stderr
    command(home, "shop", "profile", "--write", merchant.profiles)
    assert command(home, "shop", "profile", status=1).stderr.split("\n")[1:] == [
        "Stores fetch a profile only over HTTPS."
    ]
    parts = "--first-name A --last-name B --street 1 --city C --postal-code 2 --email a@b.example"
    adding = "shop", "addresses", "add", "work", *parts.split(), "--country"
    assert "two letters" in command(home, *adding, "France", status=2).stderr
    command(home, *adding, "fr")
    assert "A B, 1, C, 2, FR" in command(home, "shop", "addresses", "list").stdout
    paying = "shop", "payment", "add", "visa", "--store", "florist", "--handler", HANDLER
    assert TOKEN not in command(home, *paying, TOKEN, status=2).stderr
    command(home, "shop", "addresses", "remove", "work")
    command(home, "shop", "stores", "remove", "florist")
    assert not Wallet(home).addresses.names()
    assert not command(home, "shop", "stores", "list", "--json").rows


@pytest.mark.slow
def test_a_purchase_is_shown_listed_and_kept_out_of_exports(byline, home, lane, merchant, tmp_path):
    model = lane("ollama", "own", "first_party = true")
    byline.configure(f'[shopping]\nprofile = "{merchant.profile_url}"')
    command(home, "shop", "profile", "--write", merchant.profiles)
    command(home, "shop", "stores", "add", "florist", merchant.url)
    command(home, "consent", "on")
    fill_wallet(home, merchant.url)
    paying = (
        "shop",
        "payment",
        "add",
        "visa",
        "--store",
        "florist",
        "--handler",
        "example.pay.token",
    )
    byline(*paying, input=f"\ufeff{TOKEN}\r\n")
    assert TOKEN not in command(home, "shop", "payment", "list").stdout

    items = [{"id": "roses-12", "quantity": 1}]
    calls = [
        call("shop", action="search", query="roses"),
        call("shop", action="checkout", items=items),
    ]
    model.script += [Turn(calls=calls), Turn("Here they are.")]
    shown = byline("run", "-m", model.name, "Find roses").stderr
    assert "35.00 USD  Red roses" in shown and f"yourself: {merchant.url}/pay/" in shown
    checkout = re.search(r"\[checkout=(\w+)\]", str(model.requests))[1]
    model.script += [Turn(calls=[call("shop", action="buy", checkout=checkout)]), Turn("Bought.")]
    merchant.fail("complete_checkout", "change_price")
    terminal = byline.terminal("run", "-m", model.name, "Buy them")
    terminal.expect_exact("[y/N]")
    assert "742 Larkspur Way" in terminal.before and "Total: 40.00 USD" in terminal.before
    assert "\n  | 0142" in terminal.before  # A quotation's second row.
    terminal.sendline("y")
    terminal.expect_exact("ORDER ALTERED")
    terminal.expect_exact("Bought.")
    terminal.read()

    (order,) = command(home, "orders", "--json").rows
    assert (order["total"], order["decision"]["by"]) == (10300, "terminal")
    assert order["chosen_by"]["model"] == model.name
    assert "103.00 USD  ALTERED" in command(home, "orders").stdout
    whole = command(home, "orders", "show", order["id"]).stdout
    assert "for 40.00 USD?" in whole and '"street_address": "742 Larkspur Way"' in whole
    assert (
        "known already"
        in command(home, "orders", "settle", order["id"], "--not-placed", status=2).stderr
    )
    for form in ("sft", "atif"):
        command(home, "export", "--format", form, file := tmp_path / f"{form}.jsonl")
        assert "Bought." in file.read_text() and not leaked(file.read_text())
    assert not leaked(str(model.requests))
    assert files_with_token(home) == ["vault/payments/visa.json"]
