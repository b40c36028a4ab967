"""`byline channels`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.core.system.files import expand
from byline.core.text import plural
from byline.interfaces.cli.database import open_store, with_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import (
    Row,
    list_rows,
    local_time,
    one_line,
    say,
    warn,
    write,
)
from byline.interfaces.cli.terminal.secret_input import read_secret

if TYPE_CHECKING:
    from byline.interfaces.channels.secrets import ChannelSecrets

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="What you call it, such as phone.")]

_NOT_SERVED = "Channels work only while `byline serve` is running."


@app.callback(invoke_without_command=True)
def channels(context: typer.Context, as_json: AsJson = False) -> None:
    """List, add, pair, test and remove ways to reach you."""
    if not context.invoked_subcommand:
        list_channels(as_json)


@app.command("list")
def list_channels(as_json: AsJson = False) -> None:
    """Show each channel, and whether it works."""
    from byline.interfaces.channels import manage

    with open_store(home := Home.locate()) as database:
        found = manage.list_channels(database, home, _is_served())
    columns: dict[str, Callable[[Row], str]] = {
        "NAME": lambda it: it["name"],
        "KIND": lambda it: it["kind"] + (", unsigned" if it["unsigned"] else ""),
        "STATE": lambda it: it["state"],
        "PAIRED WITH": lambda it: one_line(it["person"] or "-"),
        "WAITING": lambda it: str(it["waiting"]),
        "LAST SENT": lambda it: local_time(it["delivered"]) if it["delivered"] else "-",
    }
    empty = "There are no channels. Add one with `byline channels add NAME KIND`."
    list_rows([*map(asdict, found)], as_json, columns, empty)
    for channel in () if as_json else found:
        if channel.problem:
            warn(f"{channel.name}: {channel.problem}")
    if found and found[0].state == "stopped" and not as_json:
        say(_NOT_SERVED)


@app.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Name,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="ntfy, webhook, telegram or matrix.")],
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="A homeserver's, or your own Bot API's.")
    ] = "",
    user: Annotated[str, typer.Option(metavar="ID", help="The bot's Matrix account.")] = "",
    token: Annotated[
        bool, typer.Option("--token", help="Ask for an access token, for ntfy or Matrix.")
    ] = False,
    notify: Annotated[
        str | None,
        typer.Option(metavar="KINDS", help="Some of result,failure,approval. By default all."),
    ] = None,
    workspace: Annotated[
        str, typer.Option(metavar="FOLDER", help="For a chat's conversations.")
    ] = "",
    model: Annotated[str, typer.Option(metavar="NAME", help="For a chat's conversations.")] = "",
) -> None:
    """Add a channel, or replace one. Its secrets are asked for, or read from standard input."""
    from byline.interfaces.channels import manage

    if context.args:
        raise UsageError("Leave the address or the token off, and you are asked for it.")
    secrets = _ask_for_secrets(kind, url, token)
    written: dict[str, object] = {
        "kind": kind,
        "url": "" if secrets.url else url,
        "user": user,
        "workspace": workspace and str(expand(workspace).absolute()),
        "model": model,
    }
    if notify is not None:
        written["notify"] = notify.replace(",", " ").split()
    made = with_store(lambda store: manage.add(Home.locate(), store, name, written, secrets))
    if made:
        say("Its requests are signed with this secret, which is not shown again:")
        write(made)
    step = "test" if secrets.url else "pair"
    say(f"Added {name.lower()}. Next: byline channels {step} {name.lower()}")


@app.command()
def pair(name: Name) -> None:
    """Show a one-time code. Whoever sends it to the bot becomes the person it listens to."""
    from byline.interfaces.channels import manage

    found = with_store(lambda store: manage.pair(Home.locate(), store, name, _is_served()))
    write(found.code)
    say(f"Send that to {found.bot} within {found.minutes} minutes. This opens the chat:")
    write(found.link)
    if not _is_served():
        warn(_NOT_SERVED)


@app.command("test")
def check(name: Name) -> None:
    """Send it a message."""
    from byline.interfaces.channels import manage

    with_store(lambda store: manage.send_test(Home.locate(), store, name, _is_served()))
    write(f"{name.lower()} took a test message.")
    if not _is_served():
        say(_NOT_SERVED)


@app.command()
def remove(name: Name) -> None:
    """Delete its settings, secrets and pairing. What it was sent stays on record."""
    from byline.interfaces.channels import manage

    with_store(lambda store: manage.remove(Home.locate(), store, name))
    write(f"Removed the channel {name.lower()}.")


@app.command()
def sent(
    name: Name,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show what it was sent, the newest first."""
    from byline.interfaces.channels import manage

    with open_store(home := Home.locate()) as database:
        found = manage.sent(database, home, name, limit)
    columns: dict[str, Callable[[Row], str]] = {
        "TIME": lambda it: local_time(it["time"]),
        "SESSION": lambda it: it["session"] or "-",
        "KIND": lambda it: it["kind"],
        "ARRIVED": lambda it: (
            "yes" if it["arrived"] else f"unknown, {plural(it['tries'], 'try', 'tries')}"
        ),
        "TEXT": lambda it: one_line(it["text"], 60),
    }
    list_rows([*map(asdict, found)], as_json, columns, f"Nothing has been sent to {name}.")


def _ask_for_secrets(kind: str, url: str, has_token: bool) -> "ChannelSecrets":
    from byline.interfaces.channels.secrets import ChannelSecrets

    def ask(what: str) -> str:
        return read_secret(what, "replace", one_line=True)

    if kind == "telegram" or (kind == "matrix" and has_token):
        return ChannelSecrets(token=ask("The bot's token").strip())
    if kind == "matrix":
        return ChannelSecrets(password=ask("The bot's password"))
    if kind not in ("ntfy", "webhook"):
        raise UsageError("KIND is ntfy, webhook, telegram or matrix.")
    if url:
        warn("That address stays in the shell's history. Without --url, you are asked for it.")
    address = url or ask("The topic's address" if kind == "ntfy" else "The address")
    return ChannelSecrets(address.strip(), ask("Access token").strip() if has_token else "")


def _is_served() -> bool:
    from byline.interfaces.cli.connection import daemon_is_running

    return daemon_is_running(Home.locate())
