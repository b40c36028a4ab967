"""`byline undo`."""

import asyncio
from typing import Annotated

import typer

from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import chosen_workspace
from byline.interfaces.cli.terminal.output import say, warn, write, write_json
from byline.server.schemas import UndoRequest, UndoResult


def undo(
    turns: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="How many turns to undo.")
    ] = 1,
    redo: Annotated[bool, typer.Option("--redo", help="Bring back what was undone.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Undo the agent's changes to your files.

    The workspace goes back to how it was before the last turn that changed any file.
    """
    from byline.core.config import Home
    from byline.interfaces.cli.connection import connect_to_server

    wanted = UndoRequest(str(chosen_workspace(workspace)), turns, redo, dry_run)

    async def ask() -> UndoResult:
        async with connect_to_server(Home.locate()) as connection:
            return await connection.client.post(UndoResult, "undo", body=wanted)

    done = asyncio.run(ask())
    if as_json:
        write_json(done)
    else:
        write_undone(done, wanted)


def write_undone(done: UndoResult, wanted: UndoRequest) -> None:
    would = "would be " if wanted.dry_run else ""
    for verb, paths in (("restored", done.restored), ("removed", done.removed)):
        for path in paths:
            write(f"{would}{verb}: {path}")
    for path in done.not_covered:
        warn(f"changed, but not covered by undo: {path}")
    for path in done.private:
        say(f"{path} stays private, until `byline privacy unmark` is run on it.")
    if not wanted.dry_run and not wanted.redo:
        say("`byline undo --redo` brings back what was there just now.")
