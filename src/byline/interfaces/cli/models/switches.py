"""`byline kill` and `byline revive`."""

import os
import time
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home, Settings
from byline.core.errors import UsageError
from byline.interfaces.cli.terminal.output import (
    local_time,
    say,
    warn,
    write,
    write_json,
    write_table,
)
from byline.llm.routing import known_models
from byline.llm.routing.switches import DISABLE, WATCH_SECONDS, covered, printable, target_for

if TYPE_CHECKING:
    from byline.store.db.driver import Driver
    from byline.store.ledger.lanes import Switching

_MOST_NAMED = 5
_TARGET = "A lane, a vendor or a model. lane:NAME and vendor:NAME tell the first two apart."
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the log and for callers.")]


def kill(
    target: Annotated[str | None, typer.Argument(metavar="[TARGET]", help=_TARGET)] = None,
    reason: Reason = "",
    as_json: Annotated[
        bool, typer.Option("--json", help="The log, one JSON object to a line.")
    ] = False,
) -> None:
    """Stop all calls to a target, in every process. With no target, show the log."""
    from byline.store import Database
    from byline.store.db.driver import Driver
    from byline.store.ledger import lanes
    from byline.store.ledger.spending import calls_by_model

    home = Home.locate()
    with Database(home.store) as database, Driver(database) as driver:
        if target is None:
            return _show_log(lanes.switch_log(driver), lanes.switches(driver), as_json)
        name, settings = _spelt(target, home, driver)
        with driver.transaction():
            lanes.switch(driver, "kill", name, printable(reason))
        stopped = covered(name, [*known_models(settings), *calls_by_model(database)], settings)
    time.sleep(2 * WATCH_SECONDS)  # A call whose receipt had just been opened is cut by then.
    write(f"{name} is switched off. To undo it: byline revive {name}")
    if stopped:
        more = f", and {len(stopped) - _MOST_NAMED} more" if len(stopped) > _MOST_NAMED else ""
        say(f"That covers {', '.join(stopped[:_MOST_NAMED])}{more}.")
    elif name.removeprefix("lane:") not in settings.all_lanes:
        warn("That covers no model that Byline knows or has called. Check `byline models --all`.")
    return None


def revive(
    target: Annotated[str, typer.Argument(metavar="TARGET", help=_TARGET)], reason: Reason = ""
) -> None:
    """Undo a kill. End any cooldown of that lane or model too."""
    from byline.store import Database
    from byline.store.db.driver import Driver
    from byline.store.ledger import lanes

    home = Home.locate()
    with Database(home.store) as database, Driver(database) as driver:
        off = lanes.switches(driver)
        as_typed = [form for form in (target.lower(), f"lane:{target.lower()}") if form in off]
        name = as_typed[0] if as_typed else _spelt(target, home, driver)[0]
        if not lanes.end_cooldowns(driver, name) and name not in off:
            others = f" These are: {', '.join(off)}." if off else ""
            raise UsageError(f"{name} is not switched off.{others}")
        with driver.transaction():
            lanes.switch(driver, "revive", name, printable(reason))
    write(f"Revived {name}.")
    if still := [*(other for other in off if other != name), *os.environ.get(DISABLE, "").split()]:
        say(f"Still off: {', '.join(still)}.")


def _spelt(target: str, home: Home, driver: "Driver") -> tuple[str, Settings]:
    from byline.interfaces.cli.running_settings import settings_in_force

    try:
        settings = settings_in_force(home, driver)
    except UsageError as error:  # A broken file must not stand in the way of a kill.
        warn(f"{error}\nSo the name could not be checked against your lanes and aliases.")
        try:
            return target_for(target, Settings()), Settings()
        except UsageError:
            return printable(target.strip().lower()), Settings()
    return target_for(target, settings), settings


def _show_log(log: "list[Switching]", off: dict[str, str], as_json: bool) -> None:
    latest = {entry.target: entry for entry in log}
    rows = [(entry, entry.target in off and latest[entry.target] is entry) for entry in log]
    if as_json:
        for entry, in_force in rows:
            write_json(asdict(entry) | {"in_force": in_force})
    elif rows:
        cells = (
            (local_time(e.time), e.action, e.target, "yes" if in_force else "", e.reason)
            for e, in_force in rows
        )
        write_table(("TIME", "ACTION", "TARGET", "IN FORCE", "REASON"), cells)
    else:
        say("Nothing has been switched off. To stop calls: byline kill TARGET --reason TEXT")
