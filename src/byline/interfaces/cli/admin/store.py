"""`byline store`."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home
from byline.core.config.load import change_settings, load_settings
from byline.core.config.remote import require_own_proxy
from byline.core.config.store import is_server
from byline.core.errors import BylineError, Conflict, UsageError
from byline.interfaces.cli.admin.backup import new_file
from byline.interfaces.cli.terminal.output import say, write

if TYPE_CHECKING:
    from byline.store import Database

app = typer.Typer(help="Back up Byline's database, or move it to PostgreSQL.", no_args_is_help=True)


@app.command()
def copy(
    url: Annotated[str, typer.Argument(metavar="URL", help="postgresql://USER@HOST/NAME")],
) -> None:
    """Move the store from SQLite to PostgreSQL.

    The database at URL must be empty. config.toml is changed to use the copy.
    """
    from byline.core.system.liveness import FileLiveness
    from byline.store import Database
    from byline.store.db import copying

    home = Home.locate()
    require_own_proxy("store")
    load_settings(home.config)  # It is about to be edited.
    if not is_server(url):
        raise UsageError("Name the database as postgresql://USER@HOST/NAME.")
    if home.store != home.database:
        raise UsageError("config.toml has a database already. Remove it to copy byline.db.")
    if not home.database.exists():
        raise UsageError("There is no store to copy yet. Just set database in config.toml.")
    if others := FileLiveness(home.run).others():
        raise Conflict(f"Byline is running, as process {others[0]}. Stop it first.")
    with Database(home.database) as source, Database(url) as target:
        with source.write() as locked:  # Or a command could add something that is left behind.
            copying.copy(locked, target, _report_progress)
            _check_copy(source, target)
            change_settings(home.config, {("database",): url})
        source.kind.flush()
    kept = home.database.rename(home.moved_database)
    write(f"The store is now {target.kind.name}. Delete {kept} once you are content.")


@app.command()
def backup(file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file.")]) -> None:
    """Copy the store to a new SQLite file.

    Byline can go on running. The copy is of one moment.
    """
    from byline.store import Database
    from byline.store.db import copying

    store = Home.locate().store
    if isinstance(store, Path) and not store.exists():
        raise UsageError(f"There is no store at {store}.")
    path = new_file(file)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        made = Path(scratch, "backup.db")
        with Database(store) as source:
            copying.copy_to_file(source, made, _report_progress)
        os.replace(made, path)
    write(f"Wrote {path}. It holds no keys, config.toml, memory or snapshots.")
    say("`byline backup` saves those too.")


def _report_progress(table: str, rows: int) -> None:
    if rows:
        say(f"{table}: {rows:,}")


def _check_copy(source: "Database", target: "Database") -> None:
    from byline.store.ledger.receipts import verify

    if verify(target) != verify(source):
        raise BylineError("The copy's receipts do not verify as the store's do, so it is not used.")
