"""`byline revive`."""

import os
from typing import Annotated

import typer

from byline.core.config import DISABLE, Home
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.models.targets import TARGET_HELP, Reason, find_target
from byline.interfaces.cli.terminal.output import say, write


def revive(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)], reason: Reason = ""
) -> None:
    """Allow calls again after `byline kill`.

    It also ends the pause that a lane or a model is given after a failure.
    """
    from byline.server import switches
    from byline.store.ledger import lanes

    home = Home.locate()
    with open_store(home) as database:
        name = switches.revive(
            database, target, reason, lambda typed: find_target(typed, home, database)[0]
        )
        still_off = [*database.query(lanes.switches), *os.environ.get(DISABLE, "").split()]
    write(f"Revived {name}.")
    if still_off:
        say(f"Still off: {', '.join(still_off)}.")
