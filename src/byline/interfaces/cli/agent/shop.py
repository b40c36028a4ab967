"""`byline shop`."""

from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from byline.core.config import Home, load_settings
from byline.core.config.shopping import ShoppingSettings
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.agent.shopper import with_shopper
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import Row, list_rows, say, warn, write
from byline.interfaces.cli.terminal.secret_input import read_secret

if TYPE_CHECKING:
    from byline.agent.shopping.wallet import Wallet

app = typer.Typer(help="Set up stores, addresses and payment for shopping.", no_args_is_help=True)
stores = typer.Typer(help="The stores that are searched.", no_args_is_help=True)
addresses = typer.Typer(help="Addresses, which no model sees.", no_args_is_help=True)
payment = typer.Typer(help="Payment tokens, which no model sees.", no_args_is_help=True)
app.add_typer(stores, name="stores")
app.add_typer(addresses, name="addresses")
app.add_typer(payment, name="payment")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the agent calls it.")]

_NO_SECRETS = {"allow_extra_args": True}  # So that one is refused without being repeated.


def _text(help_: str, **more: Any) -> Any:
    return typer.Option(help=help_, show_default=False, **more)


@stores.command("add", context_settings=_NO_SECRETS)
def add_store(
    context: typer.Context,
    name: Name,
    url: Annotated[str, typer.Argument(metavar="ADDRESS", help="Such as https://shop.example.")],
    key: Annotated[
        bool, typer.Option("--key", help="Ask for its API key, or read it from standard input.")
    ] = False,
    key_header: Annotated[str, typer.Option(help="The header for that key.")] = "Authorization",
) -> None:
    """Add a store. It is given your address at a checkout, without a question."""
    import asyncio

    from byline.agent.shopping import management

    _refuse_arguments(context)
    secret = _secret("API key") if key else ""
    added = asyncio.run(management.add_store(Home.locate(), name, url, secret, key_header))
    write(f"Added the store {added.name}. `byline shop stores test {added.name}` tries it.")
    _warn_if_plain(added.origin)


@stores.command("list")
def list_stores(as_json: AsJson = False) -> None:
    """Show the stores."""
    rows: list[Row] = [{"name": name, "url": it.url} for name, it in _shopping().stores.items()]
    _list(rows, as_json, "stores add NAME ADDRESS")


@stores.command("test")
def test_store(name: Name) -> None:
    """Show what a store can do, and its payment handlers."""
    from byline.agent.shopping.management import discover_store

    merchant = with_shopper(lambda shopper: discover_store(shopper, name))
    write(f"{merchant.origin} speaks UCP {merchant.version} over {merchant.transport.upper()}.")
    write(f"Capabilities: {', '.join(sorted(merchant.capabilities)) or 'none'}")
    handlers = ", ".join(f"{it.id} ({it.name})" for it in merchant.payment_handlers)
    write(f"Payment handlers: {handlers or 'none'}")


@stores.command("remove")
def remove_store(name: Name) -> None:
    """Remove a store and its key. Its orders stay."""
    import asyncio

    from byline.agent.shopping import management

    asyncio.run(management.remove_store(Home.locate(), name))
    write(f"Removed the store {name.lower()}.")


@addresses.command("add")
def add_address(
    name: Name,
    first_name: Annotated[str, _text("The recipient's.", prompt=True)],
    last_name: Annotated[str, _text("The recipient's.", prompt=True)],
    street: Annotated[str, _text("With the number.", prompt=True)],
    city: Annotated[str, _text("Or town.", prompt=True)],
    postal_code: Annotated[str, _text('"" if there is none.', prompt=True)],
    country: Annotated[str, _text("Two letters, such as US.", prompt=True)],
    email: Annotated[str, _text("For the store's receipt.", prompt=True)],
    region: Annotated[str, _text("The state or province.")] = "",
    unit: Annotated[str, _text("The flat, floor or suite.")] = "",
    phone: Annotated[str, _text("For the carrier.")] = "",
) -> None:
    """Store an address. What is required and not given is asked for."""
    from byline.agent.shopping.ucp.model import Address
    from byline.agent.shopping.wallet import SavedAddress

    address = Address(
        first_name=first_name.strip(),
        last_name=last_name.strip(),
        street_address=street.strip(),
        extended_address=unit.strip(),
        address_locality=city.strip(),
        address_region=region.strip(),
        postal_code=postal_code.strip(),
        address_country=country.strip().upper(),
        phone_number=phone.strip(),
    )
    _wallet().add_address(name, SavedAddress(address, email.strip()))
    write(f"Stored the address {name.lower()}. Models see only that name.")


@addresses.command("list")
def list_addresses(as_json: AsJson = False) -> None:
    """Show the addresses."""
    from byline.agent.shopping.terms import address_in_words

    vault = _wallet().addresses
    rows: list[Row] = [
        {"name": name, "address": address_in_words(it.address), "email": it.email}
        for name, it in ((name, vault.named(name)) for name in vault.names())
    ]
    _list(rows, as_json, "addresses add NAME")


@addresses.command("remove")
def remove_address(name: Name) -> None:
    """Delete an address. Orders keep theirs."""
    _wallet().addresses.remove(name)
    write(f"Removed the address {name.lower()}.")


@payment.command("add", context_settings=_NO_SECRETS)
def add_payment(
    context: typer.Context,
    name: Name,
    store: Annotated[str, _text("The name or address of the one store that may get it.")],
    handler: Annotated[str, _text("The payment handler that issued it, by its id or name.")],
    brand: Annotated[str, _text("Such as Visa.")] = "",
    last_digits: Annotated[str, _text("The card's last four.")] = "",
    instrument_type: Annotated[str, typer.Option("--type", help="As the handler says.")] = "card",
    credential_type: Annotated[str, typer.Option(help="As the handler says.")] = "token",
) -> None:
    """Store a payment token. It is asked for, or read from standard input. No card numbers."""
    from byline.agent.shopping.stores import find_store
    from byline.agent.shopping.ucp.model import Instrument

    _refuse_arguments(context)
    origin = find_store(_shopping(), store).origin
    instrument = Instrument(
        handler_id=handler,
        token=_secret("Payment token"),
        type=instrument_type,
        credential_type=credential_type,
        brand=brand,
        last_digits=last_digits,
    )
    _wallet().add_payment(name, origin, instrument)
    write(f"Stored {name.lower()}. It goes only to {origin}, for a purchase that you approve.")
    _warn_if_plain(origin)


@payment.command("list")
def list_payments(as_json: AsJson = False) -> None:
    """Show the means of payment, but never a token."""
    vault = _wallet().payments
    rows: list[Row] = []
    for name in vault.names():
        shown = (saved := vault.named(name)).shown(name)
        rows.append(
            {"name": name, "store": saved.origin, "handler": shown.handler, "card": shown.label}
        )
    _list(rows, as_json, "payment add NAME --store STORE --handler HANDLER")


@payment.command("remove")
def remove_payment(name: Name) -> None:
    """Delete a payment token."""
    _wallet().payments.remove(name)
    write(f"Removed the means of payment {name.lower()}.")


@app.command()
def profile(
    folder: Annotated[
        Path | None, typer.Option("--write", metavar="DIR", help="Write the files to host there.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Set where that folder is hosted.")
    ] = None,
) -> None:
    """Write the agent profile that stores fetch, or check that it is hosted."""
    import asyncio

    from byline.agent.shopping import management
    from byline.agent.shopping.ucp.profile import write_profiles

    home = Home.locate()
    if url:
        asyncio.run(management.set_profile(home, url))
    if folder:
        files = asyncio.run(write_profiles(home, folder))
        write(
            f"Wrote {len(files)} files to {folder}. They hold a public key, and nothing about you."
        )
        say("Put them on any public HTTPS host, and run `byline shop profile --url ADDRESS`.")
    elif not _shopping().profile:
        raise UsageError("No profile is set. Begin with `byline shop profile --write DIR`.")
    elif problems := with_shopper(management.profile_problems):
        raise BylineError("\n".join(["Stores may refuse the profile.", *problems]))
    else:
        write(f"The profile is hosted at {_shopping().profile}, as stores want it.")


@app.command(hidden=True)
def forget(checkout: Annotated[str, typer.Argument(metavar="ID", help="The checkout.")]) -> None:
    """Delete Byline's note of a checkout, if that is damaged."""
    from byline.agent.shopping.checkouts import saved_checkouts

    saved_checkouts(Home.locate()).remove(checkout)


def _shopping() -> ShoppingSettings:
    return load_settings(Home.locate().config).shopping or ShoppingSettings()


def _wallet() -> "Wallet":
    from byline.agent.shopping.wallet import Wallet

    return Wallet(Home.locate())


def _list(rows: list[Row], as_json: bool, adding: str) -> None:
    columns = {key.upper(): itemgetter(key) for row in rows for key in row}
    list_rows(rows, as_json, columns, f"There are none. Add one with `byline shop {adding}`.")


def _refuse_arguments(context: typer.Context) -> None:
    if context.args:
        raise UsageError("A secret given here stays in the shell's history. Leave it off.")


def _secret(what: str) -> str:
    secret = read_secret(what, errors="replace")
    if not secret.strip() or "\ufffd" in secret:
        raise UsageError(f"{what}: give some text, in UTF-8.")
    return secret.strip()


def _warn_if_plain(origin: str) -> None:
    if origin.startswith("http:"):
        warn("That store is not https, so what it is sent crosses the network unencrypted.")
