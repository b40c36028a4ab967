"""`byline mail`."""

import asyncio
import json
import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from byline.core.config import Home
from byline.core.config.mail import MailAccount
from byline.core.errors import UsageError
from byline.interfaces.cli.database import with_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import complain, list_rows, local_time, warn, write
from byline.interfaces.cli.terminal.secret_input import read_secret

if TYPE_CHECKING:
    from byline.store.db.async_store import AsyncStore


app = typer.Typer(help="List the mail accounts that the agent may use, and add others.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the agent calls it, such as work.")]


@app.callback(invoke_without_command=True)
def mail(context: typer.Context, as_json: AsJson = False) -> None:
    if not context.invoked_subcommand:
        list_accounts(as_json)


@app.command("list")
def list_accounts(as_json: AsJson = False) -> None:
    """Show the accounts, but never a password."""
    from byline.agent.mail import accounts

    columns = {
        "NAME": lambda it: it["name"],
        "ADDRESS": lambda it: it["address"],
        "SERVER": lambda it: it["imap"],
        "LOGIN": lambda it: it["login"] if it["signed_in"] else f"{it['login']} (missing)",
        "PRIVATE": lambda it: "yes" if it["private"] else "no",
    }
    empty = "There are no mail accounts. Add one with `byline mail add NAME ADDRESS`."
    rows = asyncio.run(accounts.listed(Home.locate()))
    list_rows(msgspec.to_builtins(rows), as_json, columns, empty)


@app.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Name,
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="Your mail address.")],
    provider: Annotated[str | None, typer.Option(help="For your own domain, as in gmail.")] = None,
    imap: Annotated[str | None, typer.Option(help="imaps://HOST, or imap://HOST.")] = None,
    smtp: Annotated[str | None, typer.Option(help="smtps://HOST, or smtp://HOST.")] = None,
    user: Annotated[str | None, typer.Option(help="If it is not the address.")] = None,
    full_name: Annotated[str | None, typer.Option(help="Your name, for the From line.")] = None,
    password_env: Annotated[str | None, typer.Option(help="A variable with the password.")] = None,
    ca_file: Annotated[str | None, typer.Option(help="Your own server's authority.")] = None,
    client_id: Annotated[str | None, typer.Option(help="Your OAuth client's id.")] = None,
    private: Annotated[bool, typer.Option("--private", help="For private sessions only.")] = False,
) -> None:
    """Add an account and test it. Its password is asked for, or read from standard input."""
    from byline.agent.mail import accounts

    if context.args:
        raise UsageError("Leave the password off, and you are asked for it.")
    home, name = Home.locate(), name.lower()
    ca_file = ca_file and os.path.abspath(os.path.expanduser(ca_file))
    settings = MailAccount(
        address, full_name, provider, user, imap, smtp, password_env, private, ca_file,
        client_id=client_id,
    )  # fmt: skip
    accounts.checked(home, name, settings)
    password = client_secret = ""
    if client_id:
        client_secret = read_secret("The client's secret, if it has one")
    elif not password_env and not (password := read_secret(f"Password for {address}")):
        raise UsageError("The password is empty.")
    asyncio.run(accounts.add(home, name, settings, password, client_secret))
    write(f"Added the mail account {name}.")
    login(name) if client_id else test(name)


@app.command()
def test(name: Name) -> None:
    """Sign in to an account's servers. No message is read or sent."""
    from byline.agent.mail import accounts

    checks = with_store(lambda store: accounts.test(Home.locate(), store, name))
    for it in checks:
        if it.problem:
            complain(f"{it.protocol.upper()}: {it.problem}")
        else:
            write(f"{it.protocol.upper()}: {it.server} works.")
    if any(it.problem for it in checks):
        raise typer.Exit(1)


@app.command()
def login(name: Name) -> None:
    """Give an account a new password, or sign in to it in a browser."""
    from byline.agent.mail import accounts

    home = Home.locate()
    settings = accounts.settings_of(home, name)
    if settings.client_id:
        # Microsoft registers only this spelling of the loopback address.
        host = "localhost" if settings.provider in ("outlook", "microsoft365") else "127.0.0.1"
        with_store(lambda store: _sign_in(home, store, name, host))
    else:
        password = "" if settings.password_env else read_secret(f"Password for {settings.address}")
        asyncio.run(accounts.set_password(home, name, password))
    test(name)


@app.command()
def logout(name: Name) -> None:
    """Delete an account's password or tokens."""
    from byline.agent.mail import accounts

    asyncio.run(accounts.sign_out(Home.locate(), name))
    if variable := accounts.settings_of(Home.locate(), name).password_env:
        warn(f"Nothing is stored for {name.lower()}, but it works as long as {variable} is set.")
    else:
        write(f"Signed out of {name.lower()}. To revoke the login too, go to your provider.")


@app.command()
def remove(name: Name) -> None:
    """Delete an account from Byline, with its password. Its mail is not touched."""
    from byline.agent.mail import accounts

    asyncio.run(accounts.remove(Home.locate(), name))
    write(f"Removed the mail account {name.lower()}.")


@app.command()
def sent(name: Name, as_json: AsJson = False) -> None:
    """Show what an account's servers were sent, the newest first."""
    from byline.agent.mail import accounts

    if not (rows := with_store(lambda store: accounts.sent(store, name))):
        accounts.settings_of(Home.locate(), name)
    columns = {
        "TIME": lambda it: local_time(it["time"]),
        "SESSION": lambda it: it["session"] or "-",
        "ACTION": lambda it: it["action"],
        "SENT": lambda it: json.dumps(it["sent"], ensure_ascii=False),
    }
    list_rows(msgspec.to_builtins(rows), as_json, columns, "Nothing has been sent to its servers.")


async def _sign_in(home: Home, store: "AsyncStore", name: str, host: str) -> None:
    from byline.agent.mail import accounts
    from byline.interfaces.cli.agent import browser_login

    async with browser_login.listening(f"http://{host}:0/") as login:
        pending = await accounts.begin_sign_in(home, store, name, login.redirect_uri)
        finish = partial(accounts.finish_sign_in, home, store, name, pending)
        await login.complete(name, pending.url, finish)
