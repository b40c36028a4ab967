"""`byline inbox`."""

from typing import Annotated, Any

import msgspec
import typer

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import list_rows, local_time, say, write

app = typer.Typer()

_LONGEST_LINE = 100


@app.callback(invoke_without_command=True)
def inbox(
    context: typer.Context,
    unread: Annotated[bool, typer.Option("--unread", help="Leave out what has been read.")] = False,
    as_json: AsJson = False,
) -> None:
    """List results, failures and questions that you missed.

    The latest is last. Listing marks nothing as read: `byline inbox read` does.
    """
    if context.invoked_subcommand:
        return
    from byline.store.sessions.inbox import list_inbox

    home = Home.locate()
    with open_store(home) as database, database.liveness(home.run) as liveness:
        found = list_inbox(database, liveness, unread)
    columns = {
        "ITEM": lambda row: f"{row['id']}{'' if row['read'] else ' *'}",
        "TIME": lambda row: local_time(row["time"]),
        "KIND": lambda row: row["kind"] + (f" ({row['state']})" if row["state"] else ""),
        "SESSION": lambda row: row["session"] or "-",
        "TEXT": _line,
    }
    empty = "Nothing is unread." if unread else "The inbox is empty."
    list_rows(msgspec.to_builtins(found), as_json, columns, empty)
    if as_json:
        return
    if count := sum(not it.read for it in found):
        say(f"{count} unread (*). To read them: byline inbox read")
    for session in dict.fromkeys(it.session for it in found if it.state == "waiting"):
        say(f"A question is waiting. To answer it: byline run --session {session}")


def _line(row: dict[str, Any]) -> str:
    line = " ".join(row["text"].split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


@app.command()
def read(
    items: Annotated[
        list[int] | None, typer.Argument(metavar="[ITEM]...", help="By default, all unread ones.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Mark everything as read, without printing it.")
    ] = False,
) -> None:
    """Print items in full, and mark them as read."""
    from byline.store.sessions import inbox as stored

    if items and everything:
        raise UsageError("Give either items or --all.")
    home = Home.locate()
    with open_store(home) as database, database.liveness(home.run) as liveness:
        if everything:
            write(f"Marked {stored.mark_read_up_to(database)} as read.")
            return
        named = [stored.find_item(database, liveness, it) for it in items or ()]
        if not (found := named or stored.list_inbox(database, liveness, only_unread=True)):
            say("Nothing is unread.")
        for it in found:
            kind = f"{it.kind} ({it.state})" if it.state else it.kind
            facts = str(it.id), local_time(it.time), kind, it.session, it.title
            write(" · ".join(filter(None, facts)))
            write(f"{it.text}\n")
            stored.mark_read(database, [it.id])
