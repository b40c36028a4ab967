"""`byline privacy`."""

from pathlib import Path
from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.settings import PrivacySettings
from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import list_rows, local_time, say, warn, write

app = typer.Typer()

Paths = Annotated[list[Path], typer.Argument(metavar="PATH", help="Files or folders.")]

_CAUSES = {
    "setting": "it matched [privacy] in config.toml",
    "user": "you marked it",
    "written": "a private session wrote it",
    "git": "it holds copies of private files",
    "moved": "it was moved from a private folder",
}


@app.callback(invoke_without_command=True)
def privacy(context: typer.Context, as_json: AsJson = False) -> None:
    """List or change the files that are private.

    Only a session started with --private can reach them. With no command, list them.
    """
    if context.invoked_subcommand:
        return
    from byline.sandbox.boundary import Boundary
    from byline.sandbox.privacy import PrivacyGuard

    home = Home.locate()
    with open_store(home) as database:
        wanted = load_settings(home.config).privacy.paths
        guard = PrivacyGuard(home, database, Boundary(Path.cwd().resolve()), wanted, False, say)
        guard.settle()
        marks = guard.marks()
    list_rows(
        [{"path": str(it.path), "cause": it.cause, "time": it.time} for it in marks],
        as_json,
        {
            "PATH": lambda row: row["path"],
            "SINCE": lambda row: local_time(row["time"]),
            "BECAUSE": lambda row: _CAUSES[row["cause"]],
        },
        "Nothing is private. Use `byline privacy mark PATH`, or [privacy] in config.toml.",
    )


@app.command()
def mark(paths: Paths) -> None:
    """Make files or folders private."""
    from byline.agent.exposure.private_files import PrivateFiles
    from byline.sandbox.privacy import marking

    if missing := [path for path in paths if not real(path).exists()]:
        raise UsageError(f"There is no {missing[0]}.")
    with open_store() as database:
        marking.mark(database, map(real, paths), "user")
        PrivateFiles(database, say).refresh(_common_names())
    for path in paths:
        write(f"{real(path)} is private. `byline seen` says who has been shown it already.")


@app.command()
def unmark(paths: Paths) -> None:
    """Let any model see these files or folders again."""
    from byline.agent.exposure.private_files import unmark_within
    from byline.sandbox.boundary import Boundary
    from byline.sandbox.privacy import PrivacyGuard

    home = Home.locate()
    wanted = load_settings(home.config).privacy.paths
    with open_store(home) as database:
        for path in map(real, paths):
            guard = PrivacyGuard(home, database, Boundary(path), wanted, False, say)
            inside = unmark_within(database, guard.marks(), path)
            if not inside and not guard.is_private(path):
                raise UsageError(f"{path} is not private. See `byline privacy`.")
            for below in (it.path for it in inside if real(it.path) != path):
                if not guard.is_private(below):
                    write(f"{below} is no longer private.")
            if guard.is_private(path) and path.exists():
                warn(f"{path} is still private, by [privacy] in config.toml or a folder above it.")
                raise typer.Exit(1)
            if guard.is_private(path):
                write(f"The text that was in {path} is no longer private.")
            else:
                write(f"{path} is no longer private.")


def _common_names() -> tuple[str, ...]:
    """A mark must be made even while config.toml is broken."""
    try:
        return load_settings(Home.locate().config).privacy.common
    except UsageError:
        return PrivacySettings().common
