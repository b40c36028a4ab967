"""`byline undo`."""

import asyncio
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from byline.core.errors import UsageError
from byline.core.system.files import is_utf8
from byline.interfaces.cli.conversations.diff import latest_to_change
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import chosen_workspace
from byline.interfaces.cli.terminal.ask import ask
from byline.interfaces.cli.terminal.output import is_interactive, say, warn, write, write_json
from byline.server.api.client import ApiClient
from byline.server.schemas import KeptCommit, UndoRequest, UndoResult


def undo(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Only these files and folders.")
    ] = None,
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
    turn: Annotated[
        str | None, typer.Option(metavar="N|all", help="That turn, as `byline diff` numbers them.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Undo the agent's changes to your files.

    It takes back the last turn that changed any file, or any PATH. Your own edits stay.
    """
    from byline.core.config import Home
    from byline.interfaces.cli.connection import connect_to_server

    folder = str(chosen_workspace(workspace))
    wanted = UndoRequest(folder, turns, redo, dry_run, all=everything, force=force, session=session)
    named = tuple(_absolute(path, folder) for path in paths or ())
    wanted = replace(wanted, paths=named)
    if turn is not None:
        from byline.server.sessions.diff import parse_turn

        wanted = replace(wanted, turn=parse_turn(turn))

    async def go(wanted: UndoRequest) -> None:
        async with connect_to_server(Home.locate()) as connection:
            if wanted.turn and not wanted.session:
                wanted = replace(wanted, session=await latest_to_change(connection.client, folder))
            if as_json:
                write_json(done := await _post(connection.client, wanted))
                _warn_of_assumed(done, wanted)
            else:
                await undo_and_report(connection.client, wanted)

    asyncio.run(go(wanted))


def _absolute(path: str, workspace: str) -> str:
    """From the current folder, or from the workspace for someone who is outside it."""
    if not path or not is_utf8(path):
        raise UsageError("A path must be UTF-8, and not empty. Name its folder instead.")
    start = os.getcwd() if Path.cwd().is_relative_to(workspace) else workspace
    folder, name = os.path.split(os.path.normpath(os.path.join(start, path)))
    return os.path.join(os.path.realpath(folder), name)


async def undo_and_report(
    client: ApiClient, wanted: UndoRequest, redo: str = "`byline undo --redo`"
) -> None:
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
        forced = replace(wanted, force=True, only_if=None)
        if done.restored or done.removed or not wanted.paths:  # The server knows what it left.
            forced = replace(forced, turns=1, turn=None)
        if may_ask and await _agrees("Replace those too?"):
            _write_result(done := await _post(client, forced), forced)
        elif not (wanted.force or wanted.all):
            say(f"`{_command_for(forced)}` replaces those too.")
    if not (wanted.dry_run or wanted.redo) and (done.restored or done.removed or not wanted.paths):
        say(f"{redo} brings back what was there just now.")


def _command_for(forced: UndoRequest) -> str:
    words = ["byline", "undo", *(["--redo"] if forced.redo else []), "--force"]
    if forced.paths:
        words += ["--session", forced.session] if forced.session else []
        words += ["--turn", str(forced.turn)] if forced.turn else []
        words += ["--turns", str(forced.turns)] if forced.turns > 1 else []
    return shlex.join([*words, *forced.paths])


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
    named = [*done.restored, *done.removed, *done.conflicts, *done.unsure, *done.not_covered]
    for asked in wanted.paths:
        whole = Path(wanted.workspace, asked)
        if not any(Path(wanted.workspace, path).is_relative_to(whole) for path in named):
            warn(f"not among that turn's changes: {os.path.relpath(whole, wanted.workspace)}")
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
