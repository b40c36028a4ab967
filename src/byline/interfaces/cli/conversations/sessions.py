"""`byline sessions`."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson, SessionId
from byline.interfaces.cli.terminal.output import (
    is_interactive,
    local_time,
    say,
    write_json,
    write_table,
)
from byline.server.reports.calls import money
from byline.server.schemas import NewMessage, SessionDetail

if TYPE_CHECKING:
    from byline.store.sessions.records import SessionInfo

app = typer.Typer()


@app.callback(invoke_without_command=True)
def sessions(context: typer.Context, as_json: AsJson = False) -> None:
    """List, search, show, rename, export or delete conversations.

    With no command, list them, the latest last, each with its subagents.
    """
    if context.invoked_subcommand:
        return
    from byline.store.ledger.receipts import Spending, spending_by_session
    from byline.store.sessions.approvals import open_approvals
    from byline.store.sessions.records import list_sessions

    home, rows = Home.locate(), []
    with open_store(home) as database:
        spending, found = spending_by_session(database), list_sessions(database)
        liveness = database.liveness(home.run)
        waiting = {it.root for it in open_approvals(database, liveness)}
        held = {info.id for info in found if info.holder and liveness.is_alive(info.holder)}
    for branch, info in _tree(found):
        spent = spending.get(info.id, Spending())
        running = info.id in held
        if as_json:
            facts = {k: v for k, v in asdict(info).items() if k in SessionDetail.__struct_fields__}
            del facts["length"]
            write_json(facts | {"running": running, "rollout": info.rollout} | asdict(spent))
        if info.rollout:
            continue
        traits = {
            "running": running,
            "needs approval": info.id in waiting,
            "cut short": not running and info.active is not None,
            "mismatch": spent.mismatches,
            "private": info.private,
            "scheduled": info.schedule,
        }
        rows.append(
            (
                branch + info.id,
                local_time(info.updated),
                ", ".join(word for word, applies in traits.items() if applies) or "-",
                ", ".join(spent.models) or "-",
                money(spent.cost),
                "" if info.parent else info.workspace,
                info.title,
            )
        )
    if not as_json and (attempts := sum(bool(info.rollout) for info in found)):
        say(f"{attempts:,} attempts of rollouts are listed only with --json.")
    if not rows and not as_json:
        say("There are no sessions yet. Start one with `byline chat`.")
    elif not as_json:
        write_table(("SESSION", "LAST USED", "STATE", "MODELS", "COST", "WORKSPACE", "TITLE"), rows)


@app.command()
def show(session: SessionId) -> None:
    """Print a conversation, with its bylines."""
    from byline.agent.session import load_timed
    from byline.interfaces.cli.conversations.replay import replay
    from byline.store.ledger.receipts import agents_receipts
    from byline.store.sessions.records import find_session

    with open_store() as database:
        found = find_session(database, session).id
        times, entries = load_timed(database, found)
        receipts = agents_receipts(database, found)
    replay(found, entries, times, receipts)


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORD", help="Words, or their starts.")],
    as_json: AsJson = False,
) -> None:
    """Find conversations by their titles, or by what was said."""
    from byline.interfaces.cli.terminal.output import one_line
    from byline.server.sessions.search import search as find

    with open_store() as database:
        hits = find(database, " ".join(words))
    if as_json:
        for hit in hits:
            write_json(asdict(hit))
    elif hits:
        rows = [(it.session, local_time(it.time), it.title, one_line(it.text, 400)) for it in hits]
        write_table(("SESSION", "WHEN", "TITLE", "SAID"), rows)
    else:
        say("Nothing was found.")


@app.command()
def rename(
    session: SessionId, title: Annotated[str, typer.Argument(metavar="TITLE", help="The new one.")]
) -> None:
    """Give a conversation another title."""
    from byline.store.sessions import records

    with open_store() as database:
        found = records.find_session(database, session).id
        records.rename(database, found, title)
    say(f"Renamed {found}.")


@app.command()
def export(session: SessionId) -> None:
    """Print a conversation as JSON, with its subagents and its receipts."""
    from byline.server.sessions.export import exported
    from byline.store.sessions.records import find_session

    with open_store() as database:
        write_json(exported(database, find_session(database, session)))


@app.command()
def delete(
    ids: Annotated[list[str], typer.Argument(metavar="SESSION", help="Ids, or their starts.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete conversations, but not their receipts.

    Their subagents, snapshots, notes and schedules go too.
    """
    from byline.interfaces.cli.connection import connect_to_server
    from byline.interfaces.cli.terminal.ask import ask
    from byline.interfaces.cli.terminal.output import one_line
    from byline.store.sessions.records import find_session

    if not (yes or is_interactive()):
        raise UsageError("There is no terminal to ask at. To delete for good, pass --yes.")
    if "" in ids:
        raise UsageError("A session's id cannot be empty.")
    with open_store() as database:
        found = {info.id: info for info in (find_session(database, each) for each in ids)}

    async def go() -> None:
        async with connect_to_server(Home.locate()) as link:
            for detail in found.values():
                question = f'Delete {detail.id}, "{one_line(detail.title)}", for good? [y/N]'
                if yes or await ask(question) in ("y", "yes"):
                    await link.client.request("DELETE", "sessions", detail.id)
                    say(f"Deleted {detail.id}. Its receipts remain.")

    with suppress(EOFError):
        asyncio.run(go())


@app.command()
def steer(
    session: SessionId, text: Annotated[str, typer.Argument(metavar="TEXT", help="What to say.")]
) -> None:
    """Say something to a session that the daemon is running."""
    from byline.interfaces.cli.connection import connect_to_server

    async def go() -> None:
        async with connect_to_server(Home.locate(), needs_daemon=True) as link:
            if not (detail := await link.client.get(SessionDetail, "sessions", session)).running:
                raise UsageError(f"Session {detail.id} is not running.")
            message = NewMessage(text.encode(errors="replace").decode())
            await link.client.request("POST", "sessions", detail.id, "messages", body=message)

    asyncio.run(go())


@app.command()
def cancel(session: SessionId) -> None:
    """Stop a session's turn and its background processes.

    It works on a turn that a crash cut short too.
    """
    from byline.interfaces.cli.connection import connect_to_server

    async def go() -> None:
        async with connect_to_server(Home.locate()) as link:
            detail = await link.client.get(SessionDetail, "sessions", session)
            if not (detail.unfinished or detail.processes):
                raise UsageError(f"Session {detail.id} is not running.")
            await link.client.request("POST", "sessions", detail.id, "cancel")
            for process in detail.processes:
                path = ("sessions", detail.id, "processes", str(process.number))
                await link.client.request("DELETE", *path)
                say(f"Stopped: {process.command}")

    asyncio.run(go())


def _tree(found: Sequence["SessionInfo"]) -> Iterator[tuple[str, "SessionInfo"]]:
    children = defaultdict(list)
    for info in sorted(found, key=lambda it: it.created):
        children[info.parent].append(info)

    def below(parent: str, indent: str) -> Iterator[tuple[str, "SessionInfo"]]:
        for child in children[parent]:
            is_last = child is children[parent][-1]
            yield indent + ("└─" if is_last else "├─"), child
            yield from below(child.id, indent + ("··" if is_last else "│·"))

    for info in found:
        if not info.parent:
            yield "", info
            yield from below(info.id, "")
