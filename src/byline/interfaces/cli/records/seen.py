"""`byline seen`."""

from pathlib import Path
from typing import Annotated

import typer

from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.paths import real
from byline.interfaces.cli.terminal.output import local_time, warn, write, write_json, write_table

_HEADINGS = {
    "shown": "Was shown it, in whole or in part:",
    "retold": "Was shown text written by a model that had been shown it:",
    "possible": "Was shown the output of a program that could have read it:",
}


def seen(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file or a folder.")],
    as_json: AsJson = False,
) -> None:
    """Show which models were shown a file, and when."""
    from byline.agent.exposure.seen import who_saw

    target = real(path)
    if not target.exists():
        warn(f"There is no {target} now. This goes by what once had that path.")
    with open_store() as database:
        found = who_saw(target, database)
    if as_json:
        for sighting in found.sightings:
            write_json(sighting)
        if found.outside or found.deleted:
            write_json(
                {"exposure": "unexamined", "outside": found.outside, "deleted": found.deleted}
            )
        return
    for exposure, heading in _HEADINGS.items():
        rows = [
            (
                it.model,
                it.lane,
                local_time(it.first),
                local_time(it.last),
                str(len(it.receipts)),
                it.token or it.session or "-",
                it.how,
            )
            for it in found.sightings
            if it.exposure == exposure
        ]
        if rows:
            write(heading)
            write_table(("MODEL", "LANE", "FIRST", "LAST", "CALLS", "SESSION", "THROUGH"), rows)
            write("")
    if not found.sightings:
        write(f"No call that could be examined held any of {target}.")
    write(f"Calls of outside clients that could not be examined: {found.outside:,}.")
    if found.deleted:
        write(f"Calls of deleted sessions, which cannot be examined: {found.deleted:,}.")
