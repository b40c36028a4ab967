"""`byline connectors`."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from byline.core.config import Home, load_settings
from byline.core.errors import UsageError
from byline.core.text import plural
from byline.interfaces.cli.agent.workspace import open_workspace
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import list_rows, local_time, one_line, say, warn, write
from byline.interfaces.cli.terminal.secret_input import read_secret

if TYPE_CHECKING:
    from byline.agent.mcp.access import Access

T = TypeVar("T")

app = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="Its name in mcp.json.")]
Scopes = Annotated[
    list[str] | None, typer.Option("--scope", metavar="SCOPE", help="An OAuth scope. May repeat.")
]


@app.callback(invoke_without_command=True)
def connectors(
    context: typer.Context, workspace: Workspace = None, as_json: AsJson = False
) -> None:
    """List the tools of your connectors (MCP servers), or manage them.

    With no command, each connector is started and asked. Exits with 1 if one fails.
    """
    if context.invoked_subcommand:
        return
    from byline.agent.mcp.access import Access
    from byline.agent.mcp.session import SessionConnectors, is_allowed
    from byline.sandbox.backends.discovery import find_backend
    from byline.store.db.async_store import AsyncStore

    problems: list[str] = []

    async def list_tools() -> list[dict[str, object]]:
        backend = (await find_backend("auto", guard.boundary, home.cache, say)).backend
        with AsyncStore(database) as store:
            access = Access(home, settings, store, workspace=guard.boundary.workspace)
            connections = SessionConnectors(access, guard, backend, problems.append)
            try:
                tools = await connections.tools(refresh=True)
            finally:
                await connections.close()
        return [
            {
                "tool": f"{tool.server}/{tool.name}",
                "allowed": is_allowed(tool, settings),
                "description": tool.offered.description,
            }
            for tool in tools
        ]

    with open_workspace(workspace) as (home, settings, guard), open_store(home) as database:
        found = asyncio.run(list_tools())
    columns = {
        "TOOL": lambda row: row["tool"],
        "IN CONFIG.TOML": lambda row: "allowed" if row["allowed"] else "asks",
        "DESCRIPTION": lambda row: one_line(row["description"], 80),
    }
    empty = f"There are no tools. Use `byline connectors add`, or edit {home.connectors}."
    list_rows(found, as_json, columns, empty)
    for problem in problems:
        warn(problem)
    raise typer.Exit(1 if problems else 0)


@app.command("list")
def list_connectors(as_json: AsJson = False) -> None:
    """Show each connector and whether you are signed in, without starting any."""
    from byline.agent.mcp import manage

    rows = msgspec.to_builtins(_run(manage.list_connectors))
    columns = {
        "NAME": lambda row: row["name"],
        "STATUS": lambda row: row["status"],
        "ADDRESS": lambda row: one_line(row["address"], 60),
        "NOTE": lambda row: row["problem"],
    }
    list_rows(rows, as_json, columns, "There are none. Add one with `byline connectors add`.")


@app.command()
def add(
    name: Name,
    target: Annotated[
        list[str],
        typer.Argument(metavar="URL | -- COMMAND...", help="Where it is, or what starts it."),
    ],
    header: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A secret header, such as Authorization. May repeat."),
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A secret variable for a command. May repeat."),
    ] = None,
    client_id: Annotated[
        str, typer.Option(metavar="ID", help="A pre-registered OAuth client.")
    ] = "",
    client_secret: Annotated[
        bool, typer.Option("--client-secret", help="That client has a secret.")
    ] = False,
    client_metadata_url: Annotated[
        str, typer.Option(metavar="URL", help="A client metadata document that you host.")
    ] = "",
    redirect_uri: Annotated[
        str, typer.Option(metavar="URL", help="The callback that the client is registered with.")
    ] = "",
    scope: Scopes = None,
) -> None:
    """Add a connector to mcp.json.

    Secrets are asked for, or read a line each from standard input: headers, then variables, then
    the client's secret. They go to the vault.
    """
    from byline.agent.mcp import manage

    if any(set(it) & set(":= ") for it in (*(header or ()), *(env or ()))):
        raise UsageError(
            "A value given here stays in the shell's history. Give the name, and you are asked."
        )
    is_url = "://" in target[0]
    if is_url and target[1:]:
        raise UsageError("Nothing may follow a URL. A secret is asked for, and is no argument.")
    new = manage.NewConnector(
        name,
        url=target[0] if is_url else "",
        command=() if is_url else tuple(target),
        headers={it: _secret(f"Value of the header {it}") for it in header or ()},
        env={it: _secret(f"Value of {it}") for it in env or ()},
        client_id=client_id,
        client_secret=_secret("The client's secret") if client_secret else "",
        client_metadata_url=client_metadata_url,
        scopes=tuple(scope or ()),
        redirect_uri=redirect_uri,
    )
    _run(lambda access: manage.add_connector(access, new))
    write(f"Added the connector {name}.")
    say(f"`byline connectors test {name}` tries it, and says if you need to sign in.")


@app.command("test")
def check(name: Name, workspace: Workspace = None) -> None:
    """Start one connector, and count its tools. Exits with 1 if it fails."""
    from byline.agent.mcp import manage

    found = _run(lambda access: manage.check_connector(access, name, say), workspace or Path.cwd())
    tools = [it for it in found if not it.is_for_resources]
    resources = ", and resources" if tools != found else ""
    write(f"{name} works. It has {plural(len(tools), 'tool')}{resources}.")


@app.command()
def login(
    name: Name,
    scope: Scopes = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address to sign in at.")
    ] = False,
) -> None:
    """Sign in to a remote connector by OAuth."""
    from byline.interfaces.cli.agent.connector_login import sign_in

    _run(lambda access: sign_in(access, name, scope or (), not no_browser))
    write(f"Signed in to {name}.")


@app.command()
def logout(name: Name) -> None:
    """Forget a connector's login, and have its server revoke it."""
    from byline.agent.mcp import manage

    outcome = _run(lambda access: manage.sign_out(access, name))
    write(
        f"You were not signed in to {name}." if outcome == "no login" else f"Signed out of {name}."
    )
    _tell_of_revocation(outcome)


@app.command()
def remove(name: Name) -> None:
    """Sign out of a connector, delete its secrets, and take it out of mcp.json."""
    from byline.agent.mcp import manage

    outcome = _run(lambda access: manage.remove_connector(access, name))
    write(f"Removed the connector {name}.")
    _tell_of_revocation(outcome)


@app.command()
def sent(
    name: Name,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show what a connector was sent, the newest first."""
    from byline.agent.mcp import manage

    rows = msgspec.to_builtins(_run(lambda access: manage.sent_to_connector(access, name, limit)))
    columns = {
        "TIME": lambda row: local_time(row["time"]),
        "SESSION": lambda row: row["session"] or "-",
        "ACTION": lambda row: row["action"],
        "SENT": lambda row: one_line(msgspec.json.encode(row["sent"]).decode()),
    }
    list_rows(rows, as_json, columns, f"{name} has been sent no call.")


def _run(work: Callable[["Access"], Awaitable[T]], workspace: Path | None = None) -> T:
    from byline.agent.mcp.access import Access
    from byline.store.db.async_store import AsyncStore

    async def run() -> T:
        with AsyncStore(database) as store:
            return await work(Access(home, settings, store, workspace=folder))

    home, folder = Home.locate(), real(workspace or Path.cwd())
    settings = load_settings(home.config)
    with open_store(home) as database:
        return asyncio.run(run())


def _secret(what: str) -> str:
    value = read_secret(what, errors="replace", one_line=True)
    if not value:
        raise UsageError(f"{what} is missing.")
    return value


def _tell_of_revocation(outcome: str) -> None:
    if outcome == "revoked":
        say("Its server has revoked the login.")
    elif outcome == "forgotten":
        warn("Its server has not revoked the login. You can end it in your account there.")
