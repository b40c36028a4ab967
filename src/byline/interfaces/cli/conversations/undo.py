"""`byline undo`."""

import asyncio
from contextlib import suppress
from typing import Annotated

import typer
from msgspec.structs import replace

from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import chosen_workspace
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.output import is_interactive, say, warn, write, write_json
from byline.server.api.client import ApiClient
from byline.server.schemas import KeptCommit, UndoRequest, UndoResult


def undo(
    turns: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="How many turns to undo or redo.")
    ] = 1,
    redo: Annotated[bool, typer.Option("--redo", help="Bring back what was undone.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also replace files that someone else has changed.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Put back the whole snapshot, over your own edits too.")
    ] = False,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this session's turns.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Undo the agent's changes to your files.

    It takes back the last turn that changed any file. Your own edits stay.
    """
    from byline.core.config import Home
    from byline.interfaces.cli.connection import connect_to_server

    folder = str(chosen_workspace(workspace))
    wanted = UndoRequest(folder, turns, redo, dry_run, all=everything, force=force, session=session)

    async def go() -> None:
        async with connect_to_server(Home.locate()) as connection:
            if as_json:
                write_json(done := await _post(connection.client, wanted))
                _warn_of_assumed(done, wanted)
            else:
                await undo_and_report(connection.client, wanted)

    asyncio.run(go())


async def undo_and_report(client: ApiClient, wanted: UndoRequest) -> None:
    """At a terminal, it asks about files that may hold someone else's work."""
    may_ask = is_interactive() and not (wanted.dry_run or wanted.force or wanted.all)
    if may_ask and not wanted.redo:
        planned = await _post(client, replace(wanted, dry_run=True))
        _warn_of_assumed(planned, replace(wanted, dry_run=True))
        if planned.assumed and not await _agrees("Undo them all the same?"):
            say("Nothing was undone.")
            return
        wanted = replace(wanted, only_if=planned.plan)
    done = await _post(client, wanted)
    _write_result(done, wanted)
    if not may_ask:
        _warn_of_assumed(done, wanted)
    if done.conflicts or done.unsure:
        forced = replace(wanted, force=True, turns=1, only_if=None)
        if may_ask and await _agrees("Replace those too?"):
            _write_result(await _post(client, forced), forced)
        elif not (wanted.force or wanted.all):
            say(f"`byline undo {'--redo ' if wanted.redo else ''}--force` replaces those too.")
    if not wanted.dry_run and not wanted.redo:
        say("`byline undo --redo` brings back what was there just now.")


async def _post(client: ApiClient, wanted: UndoRequest) -> UndoResult:
    return await client.post(UndoResult, "undo", body=wanted)


async def _agrees(question: str) -> bool:
    with suppress(EOFError):
        return await ask(f"{question} [y/N]") in ("y", "yes")
    return False


def _write_result(done: UndoResult, wanted: UndoRequest) -> None:
    would = "would be " if wanted.dry_run else ""
    for verb, paths in (("restored", done.restored), ("removed", done.removed)):
        for path in paths:
            write(f"{would}{verb}: {path}")
    for path in done.not_covered:
        warn(f"changed, but not covered by undo: {path}")
    for commit in done.commits:
        warn(_describe(commit))
    for path in done.private:
        say(f"{path} stays private, until `byline privacy unmark` is run on it.")
    for path in done.conflicts:
        warn(f"{would}left, since you or another session changed it too: {path}")
        if path.rpartition("/")[2] == ".git":
            say("It has new commits, which undo never replaces. Move it away, then use --force.")
    for path in done.unsure:
        warn(f"{would}left, since the change may not be the agent's: {path}")


def _warn_of_assumed(done: UndoResult, wanted: UndoRequest) -> None:
    would = "would be " if wanted.dry_run else ""
    for path in done.assumed:
        warn(f"{would}undone, though the change may be yours: {path}")


def _describe(kept: KeptCommit) -> str:
    place = kept.branch if kept.repository == ".git" else f"{kept.branch} of {kept.repository}"
    if kept.commit is None:
        return f"The branch {place} stays deleted: undo leaves git's history alone."
    return f"The commit {kept.commit[:7]} stays on {place}: undo leaves git's history alone."
