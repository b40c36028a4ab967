"""The target and the reason that `kill` and `revive` take."""

from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, Settings
from byline.core.errors import UsageError
from byline.interfaces.cli.terminal.output import warn
from byline.llm.routing.switches import printable, target_for

if TYPE_CHECKING:
    from byline.store import Database

TARGET_HELP = "A lane, a vendor or a model. Write lane:NAME or vendor:NAME if a name is both."
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the log and for callers.")]


def find_target(target: str, home: Home, database: "Database") -> tuple[str, Settings]:
    """The target's canonical name, and the settings that it was checked against."""
    from byline.interfaces.cli.running_settings import settings_in_force

    try:
        settings = settings_in_force(home, database)
    except UsageError as error:  # A broken file must not stand in the way of a kill.
        warn(f"{error}\nSo the name could not be checked against your lanes and aliases.")
        try:
            return target_for(target, Settings()), Settings()
        except UsageError:
            return printable(target.strip().lower()), Settings()
    return target_for(target, settings), settings
