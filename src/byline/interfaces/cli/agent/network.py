"""`byline network`."""

from typing import Annotated

import typer

from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import list_rows, local_time


def network(
    session: Annotated[str | None, typer.Option(metavar="ID", help="Only this session's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the agent's connections, allowed and refused."""
    from byline.store.sessions.network_log import list_visits
    from byline.store.sessions.records import find_session

    with open_store() as database:
        found = list_visits(database, find_session(database, session).id if session else None)
    columns = {
        "TIME": lambda row: local_time(row["time"]),
        "SESSION": lambda row: row["session"],
        "HOST": lambda row: f"{row['host']}:{row['port']}",
        "ADDRESS": lambda row: row["address"] or "-",
        "OUTCOME": lambda row: f"{'allowed' if row['allowed'] else 'refused'}: {row['reason']}",
    }
    list_rows(found, as_json, columns, "The agent has not tried to reach the network.")
