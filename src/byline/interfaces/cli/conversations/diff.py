"""`byline diff`."""

import asyncio
from typing import Annotated

import typer

from byline.core.errors import UsageError
from byline.core.text import plural
from byline.interfaces.cli.options import AsJson, Workspace
from byline.interfaces.cli.paths import chosen_workspace
from byline.interfaces.cli.terminal.output import say, warn, write, write_json
from byline.server.api.client import ApiClient
from byline.server.schemas import FileDiff, SessionSummary, TurnDiff

_MOST_SEARCHED = 100  # Sessions.
_STYLES = {"+": "green", "-": "red", "@": "dim", "\\": "dim"}


def diff(
    turn: Annotated[
        str | None, typer.Option(metavar="N|all", help="That turn, from 1, or all of them as one.")
    ] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="By default, the latest that changed files.")
    ] = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only list the files.")] = False,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Show what the agent changed in your files.

    It shows the last turn that changed any, with what its commands did.
    """
    from byline.core.config import Home
    from byline.interfaces.cli.connection import connect_to_server

    async def fetch() -> TurnDiff:
        async with connect_to_server(Home.locate()) as connection:
            client, query = connection.client, {} if turn is None else {"turn": turn}
            chosen = session or await latest_to_change(client, str(chosen_workspace(workspace)))
            return await client.get(TurnDiff, "sessions", chosen, "diff", **query)

    found = asyncio.run(fetch())
    if as_json:
        write_json(found)
    else:
        _write_diff(found, stat)


async def latest_to_change(client: ApiClient, workspace: str) -> str:
    """The workspace's latest session that has changed files, or else its latest."""
    listed = await client.get(list[SessionSummary], "sessions", workspace=workspace)
    sessions = [it.id for it in sorted(listed, key=lambda it: it.updated) if not it.parent]
    if not sessions:
        raise UsageError(f"No session has worked in {workspace}. See `byline sessions`.")
    for session in reversed(sessions[-_MOST_SEARCHED:]):
        if (await client.get(TurnDiff, "sessions", session, "diff")).turns:
            return session
    return sessions[-1]


def _write_diff(found: TurnDiff, only_names: bool) -> None:
    which = f"Turn {found.turn}" if isinstance(found.turn, int) else "All turns"
    count = plural(len(found.files) + found.more_files, "file")
    say(f"{which} of session {found.session}: {count} changed.")
    for file in found.files:
        if only_names:
            remarks = "".join(f" ({remark})" for remark in _remarks(file))
            write(f"{file.status:<8} {file.path} +{file.added} -{file.removed}{remarks}")
        else:
            _write_file(file)
    if found.more_files:
        warn(f"Not listed: {plural(found.more_files, 'more file')}.")
    for path in found.not_covered:
        warn(f"changed, but not covered by snapshots: {path}")
    if found.partial:
        warn("Snapshots of the oldest turns have been dropped, so changes may be missing.")


def _write_file(file: FileDiff) -> None:
    if remarks := _remarks(file) or ([] if file.diff else ["no lines changed"]):
        write(f"# {file.path}: {', '.join([file.status, *remarks])}", "yellow")
    if not file.diff:
        return
    write("--- /dev/null" if file.status == "added" else f"--- a/{file.path}", "bold")
    write("+++ /dev/null" if file.status == "deleted" else f"+++ b/{file.path}", "bold")
    for line in file.diff.removesuffix("\n").split("\n"):
        write(line.removesuffix("\r"), _STYLES.get(line[:1]))


def _remarks(file: FileDiff) -> list[str]:
    remarks = {
        "reverted": file.reverted,
        "private, so not shown": file.private,
        "binary": file.binary,
        "too large to show whole": file.too_large,
        "may include someone else's changes": file.unsure,
        f"permissions {' to '.join(file.permissions or ())}": bool(file.permissions),
    }
    return [remark for remark, applies in remarks.items() if applies]
