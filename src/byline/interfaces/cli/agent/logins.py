"""`byline logins`."""

from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import say, warn, write, write_json, write_table
from byline.interfaces.cli.terminal.secret_input import read_secret

app = typer.Typer(help="Store the logins that the agent's browser may use.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="What the agent calls it, such as shop.")]


@app.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Name,
    address: Annotated[
        str, typer.Argument(metavar="ADDRESS", help="The address of the site's sign-in page.")
    ],
    username: Annotated[
        str,
        typer.Argument(metavar="[USERNAME]", help="If the site asks for one.", show_default=False),
    ] = "",
) -> None:
    """Store a login. Its password is asked for, or read from standard input."""
    from byline.agent.browser import logins

    if context.args:
        raise UsageError(
            "A password given here stays in the shell's history. Leave it off, and you are asked."
        )
    name, origin = logins.checked_name(name), logins.checked_origin(address)
    password = read_secret(f"Password for {origin}")
    logins.add(Home.locate(), name, origin, username, password)
    write(f"Stored the login {name}. It is filled in only on {origin}.")
    if origin.startswith("http:"):
        warn("That address is not https, so the password will cross the network unencrypted.")


@app.command("list")
def list_logins(as_json: AsJson = False) -> None:
    """Show the logins, but never a password."""
    from byline.agent.browser import logins, profile

    home = Home.locate()
    rows = [(it.name, it.origin, it.username) for it in logins.stored(home)]
    if as_json:
        for row in rows:
            write_json(dict(zip(("name", "origin", "username"), row, strict=True)))
        return
    if rows:
        write_table(("NAME", "ORIGIN", "USERNAME"), rows)
    else:
        say("There are no logins. Add one with `byline logins add NAME ADDRESS USERNAME`.")
    if signed_in := profile.load(home).signed_in:
        say(f"The browser may be signed in to {', '.join(signed_in)}.")


@app.command()
def remove(name: Name) -> None:
    """Delete a login."""
    from byline.agent.browser import logins

    logins.remove(Home.locate(), name)
    write(f"Removed the login {name.lower()}.")
    say("If the browser is signed in with it, `byline logins sign-out` ends that.")


@app.command("sign-out")
def sign_out() -> None:
    """Delete the browser's cookies and sites' data. The logins stay."""
    from byline.agent.browser import profile

    profile.sign_out(Home.locate())
    write("The browser is signed out of every site.")
