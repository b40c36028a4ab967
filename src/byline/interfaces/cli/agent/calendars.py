"""`byline calendars`."""

import asyncio
import json
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.calendars import is_feed
from byline.core.errors import UsageError
from byline.interfaces.cli.database import with_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import (
    local_time,
    say,
    warn,
    write,
    write_json,
    write_table,
)
from byline.interfaces.cli.terminal.secret_input import read_secret

if TYPE_CHECKING:
    from byline.agent.calendars.accounts import FoundCalendar


app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the agent calls it, such as home.")]


@app.callback(invoke_without_command=True)
def calendars(context: typer.Context, as_json: AsJson = False) -> None:
    """List, add, test and remove the agent's calendars."""
    if context.invoked_subcommand:
        return
    from byline.agent.calendars import accounts

    found = asyncio.run(accounts.list_accounts(Home.locate()))
    if as_json:
        for account in found:
            write_json(account)
    elif found:
        rows = [
            (
                it.name,
                "feed" if it.feed else "CalDAV",
                it.url,
                it.user,
                it.secret,
                "yes" if it.private else "no",
            )
            for it in found
        ]
        write_table(("NAME", "KIND", "ADDRESS", "USER", "SECRET", "PRIVATE"), rows)
    else:
        say("There are no calendars. Add one with `byline calendars add NAME ADDRESS USER`.")


@app.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Name,
    address: Annotated[
        str,
        typer.Argument(
            metavar="[ADDRESS]",
            help="A CalDAV server's, or icloud or fastmail.",
            show_default=False,
        ),
    ] = "",
    user: Annotated[
        str, typer.Argument(metavar="[USER]", help="Your name there.", show_default=False)
    ] = "",
    feed: Annotated[
        bool, typer.Option("--feed", help="A read-only .ics address, which is asked for.")
    ] = False,
    private: Annotated[bool, typer.Option("--private", help="Only for private sessions.")] = False,
) -> None:
    """Add a calendar, or sign in again. The password is asked for, or read from standard input."""
    from byline.agent.calendars import accounts

    if context.args:
        raise UsageError("Leave the password off, and you are asked for it.")
    home = Home.locate()
    known = load_settings(home.config).calendars.get(name.lower())
    if not (address or feed or known):
        raise UsageError("Give the server's address and your user, or --feed.")
    if known and not address:
        user, feed = known.user, feed or known.feed
    if address and (feed or is_feed(address)):
        warn("That address stays in the shell's history. With --feed alone, you are asked for it.")
    elif feed:
        address = read_secret("Address", one_line=True).strip()
    password = read_secret(f"Password for {user}", one_line=True) if user else ""
    wanted = name, address, user, password
    found = with_store(
        lambda store: accounts.add(home, store, *wanted, feed=feed, private=private or None)
    )
    _show(found)
    say(f"Added {name.lower()}. The agent can use it from your next message.")


@app.command("test")
def check(name: Name) -> None:
    """Sign in, and show the calendars that are there."""
    from byline.agent.calendars import accounts

    _show(with_store(lambda store: accounts.check(Home.locate(), store, name)))


@app.command()
def logout(name: Name) -> None:
    """Forget its stored password or secret address, and keep its settings."""
    from byline.agent.calendars import accounts

    status = asyncio.run(accounts.sign_out(Home.locate(), name))
    write(f"The vault holds nothing for {status.name} now.")
    if status.secret == "environment":
        warn("It still works, with the password in the variable that password_env names.")
    elif status.secret == "config":
        warn("It still works, with the address in config.toml.")


@app.command()
def remove(name: Name) -> None:
    """Delete its settings and secrets. Its events stay on the server."""
    from byline.agent.calendars import accounts

    asyncio.run(accounts.remove(Home.locate(), name))
    write(f"Removed the calendar {name.lower()}.")


@app.command()
def sent(
    name: Name,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show what its server was sent, the newest first."""
    from byline.agent.calendars import accounts

    found = with_store(lambda store: accounts.sent(store, name, limit))
    if as_json:
        for request in found:
            write_json(request)
    elif found:
        rows = [
            (
                local_time(it.time),
                it.session or "-",
                it.action,
                json.dumps(it.sent, ensure_ascii=False),
            )
            for it in found
        ]
        write_table(("TIME", "SESSION", "ACTION", "SENT"), rows)
    else:
        say(f"Nothing has been sent to {name}.")


def _show(found: list["FoundCalendar"]) -> None:
    rows = [(it.name, "read and write" if it.writable else "read only") for it in found]
    write_table(("CALENDAR", "ACCESS"), rows)
