"""`byline memory`, `byline skills` and `byline connectors`: what the agent has to work with."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, Settings, load_settings
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import list_rows, one_line, say, warn, write

if TYPE_CHECKING:
    from byline.sandbox.privacy import PrivacyGuard


def memory(
    words: Annotated[
        list[str] | None, typer.Argument(help="Search the memory and past conversations for these.")
    ] = None,
) -> None:
    """Print the agent's memory, private notes too, or search it."""
    from byline.agent.context.memory import Memory
    from byline.agent.tools.recall import recall
    from byline.sandbox.boundary import Boundary
    from byline.sandbox.privacy import PrivacyGuard
    from byline.store import Database

    home = Home.locate()
    notes = Memory(home.memory, private=True)
    if words:
        with Database(home.store) as database:
            keeper = PrivacyGuard(home, database, Boundary(home.memory), (), True, say)
            query = " ".join(words).encode(errors="replace").decode()
            return write(recall(query, database, notes, keeper, None)[0])
    shown = None
    for path, passage in notes.passages():
        if path != shown:
            write(str(shown := path), "bold")
        write(f"  {one_line(passage, 1000)}")
    return say(f"The memory is the Markdown files in {home.memory}, which you can edit.")


def skills(workspace: Workspace = None, as_json: AsJson = False) -> None:
    """List the skills that the agent can load here."""
    from byline.agent.tools.skills import skills_of

    with _surroundings(workspace) as (home, settings, keeper):
        boundary = keeper.boundary.withholding(keeper.paths())
        found = skills_of(home, settings, boundary, keeper.is_private, warn)
    list_rows(
        [{"name": it.name, "path": str(it.path), "description": it.description} for it in found],
        as_json,
        {name.upper(): itemgetter(name) for name in ("name", "path", "description")},
        f"There are no skills. Put each in a folder of its own in {home.skills}, as SKILL.md.",
    )


def connectors(workspace: Workspace = None, as_json: AsJson = False) -> None:
    """Start each connector, and list its tools. Exits with 1 if one fails."""
    from byline.agent.mcp.session import SessionConnectors, is_allowed
    from byline.sandbox.backends.discovery import find_backend

    problems: list[str] = []

    async def ask() -> list[dict[str, object]]:
        backend = (await find_backend("auto", keeper.boundary, home.cache, say)).backend
        connections = SessionConnectors(home, settings, keeper, backend, problems.append)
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

    with _surroundings(workspace) as (home, settings, keeper):
        found = asyncio.run(ask())
    columns = {
        "TOOL": lambda row: row["tool"],
        "IN CONFIG.TOML": lambda row: "allowed" if row["allowed"] else "asks",
        "DESCRIPTION": lambda row: one_line(row["description"], 80),
    }
    list_rows(found, as_json, columns, f"There are no tools. Connectors go in {home.connectors}.")
    for problem in problems:
        warn(problem)
    raise typer.Exit(bool(problems))


@contextmanager
def _surroundings(workspace: Path | None) -> Iterator[tuple[Home, Settings, "PrivacyGuard"]]:
    from byline.agent.runtime import privacy_guard_for
    from byline.store import Database

    home = Home.locate()
    settings, folder = load_settings(home.config), real(workspace or Path.cwd())
    with Database(home.store) as database:
        yield home, settings, privacy_guard_for(home, database, settings, folder, False, say)
