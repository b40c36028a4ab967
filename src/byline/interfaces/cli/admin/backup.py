"""`byline backup` and `byline restore`."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import is_interactive, say, warn, write


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, as in byline.tar.gz.")],
) -> None:
    """Save the whole of Byline's home to one file.

    That is the store, settings, keys, memory, skills, snapshots and your own models. Byline can go
    on running.
    """
    from byline.store.backup.create import back_up

    home, path = Home.locate(), new_file(file)
    if path.is_relative_to(home.root):
        raise UsageError(f"Name a file outside {home.root}, which is what is being saved.")
    if not any(home.root.iterdir()):
        raise UsageError(f"There is nothing in {home.root}. Check BYLINE_HOME.")
    back_up(home, path, say)
    write(f"Wrote {path}.")
    warn("It holds your keys and conversations unencrypted. Keep it out of any workspace.")


def restore(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="From `byline backup` or `byline store backup`.")
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Put a backup in the place of Byline's home.

    Stop Byline first. What is replaced is moved aside, and not deleted. Today's privacy marks,
    revocations and kill switches stay in force.
    """
    from byline.store.backup import restore as restoring

    home, path = Home.locate(), real(file)
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path == home.database:
        raise UsageError(f"{path} is the store itself. Name a backup.")
    done = restoring.restore(home, path, partial(_confirm, yes))
    write(f"Restored {'the store' if done.is_store_alone else home.root} from {path}.")
    if done.aside:
        write(f"What it replaced is in {done.aside}. Delete that once you are content.")
    if done.was_on_server:
        say("It is in byline.db now. `byline store copy URL` moves it to an empty database.")


def new_file(typed: Path) -> Path:
    path = real(typed)
    if path.exists():
        raise UsageError(f"{path} is there already. Name a new file.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.")
    return path


def _confirm(yes: bool, concerns: list[str]) -> None:
    from byline.interfaces.cli.terminal.ask import ask

    for concern in concerns:
        warn(concern)
    if yes:
        return
    if not is_interactive():
        raise UsageError("Nothing was restored. To go on all the same, pass --yes.")
    with suppress(EOFError):
        if asyncio.run(ask("Restore all the same? [y/N]")) in ("y", "yes"):
            return
    raise BylineError("Nothing was restored.")
