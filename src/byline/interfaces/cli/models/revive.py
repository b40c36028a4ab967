"""`byline revive`."""

import os
from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.models.targets import TARGET_HELP, Reason, find_target
from byline.interfaces.cli.terminal.output import (
    say,
    write,
)
from byline.llm.routing.switches import DISABLE, printable


def revive(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)], reason: Reason = ""
) -> None:
    """Allow calls again after `byline kill`.

    It also ends the pause that a lane or a model is given after a failure.
    """
    from byline.store import Database
    from byline.store.db.driver import Driver
    from byline.store.ledger import lanes

    home = Home.locate()
    with Database(home.store) as database, Driver(database) as driver:
        off = lanes.switches(driver)
        as_typed = [form for form in (target.lower(), f"lane:{target.lower()}") if form in off]
        name = as_typed[0] if as_typed else find_target(target, home, driver)[0]
        if not lanes.end_cooldowns(driver, name) and name not in off:
            others = f" These are: {', '.join(off)}." if off else ""
            raise UsageError(f"{name} is not switched off.{others}")
        with driver.transaction():
            lanes.switch(driver, "revive", name, printable(reason))
    write(f"Revived {name}.")
    if still := [*(other for other in off if other != name), *os.environ.get(DISABLE, "").split()]:
        say(f"Still off: {', '.join(still)}.")
