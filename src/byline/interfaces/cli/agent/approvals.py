"""`byline approvals`."""

from typing import Annotated

import typer
from msgspec.structs import asdict

from byline.core.errors import UsageError
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import list_rows, local_time, write

app = typer.Typer()


@app.callback(invoke_without_command=True)
def approvals(context: typer.Context, as_json: AsJson = False) -> None:
    """List or revoke what you have allowed the agent to do.

    With no command, list what is allowed for a session, or always.
    """
    if context.invoked_subcommand:
        return
    from byline.store.access.grants import list_grants

    with open_store() as database:
        found = [asdict(grant) for grant in list_grants(database)]
    columns = {
        "KIND": lambda row: row["kind"],
        "SUBJECT": lambda row: row["subject"],
        "FOR": lambda row: row["session"] or "always",
        "SINCE": lambda row: local_time(row["time"]),
    }
    list_rows(found, as_json, columns, "You have allowed nothing beyond what config.toml says.")


@app.command()
def revoke(
    subject: Annotated[
        str, typer.Argument(metavar="SUBJECT", help="As `byline approvals` lists it.")
    ],
) -> None:
    """Take an approval back, for every session."""
    from byline.store.access import grants

    with open_store() as database:
        if not grants.revoke(database, subject):
            raise UsageError(f"Nothing is allowed for {subject}. See `byline approvals`.")
    write(f"You will be asked about {subject} again.")
