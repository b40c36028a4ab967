"""`byline kill`."""

import time
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from byline.core.config import Home
from byline.interfaces.cli.database import open_store
from byline.interfaces.cli.models.targets import TARGET_HELP, Reason, find_target
from byline.interfaces.cli.terminal.output import (
    local_time,
    say,
    warn,
    write,
    write_json,
    write_table,
)
from byline.llm.routing.doubts import doubt_of_target, models_heard_of, stopped_by
from byline.llm.routing.switches import WATCH_SECONDS, scope_in_words

if TYPE_CHECKING:
    from byline.store.ledger.lanes import SwitchChange

_MOST_NAMED = 5


def kill(
    target: Annotated[str | None, typer.Argument(metavar="TARGET", help=TARGET_HELP)] = None,
    reason: Reason = "",
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the log, one JSON object per line.")
    ] = False,
) -> None:
    """Stop all calls to a model, a lane or a vendor.

    It takes effect in every process, and lasts until `byline revive`. With no target, show what has
    been switched off and on.
    """
    from byline.server import switches
    from byline.store.ledger import lanes
    from byline.store.ledger.spending import calls_by_model

    home = Home.locate()
    with open_store(home) as database:
        if target is None:
            _show_log(database.query(lanes.switch_log), database.query(lanes.switches), as_json)
            return
        name, settings = find_target(target, home, database)
        switches.kill(database, name, reason)
        heard_of = models_heard_of(home, settings, calls_by_model(database))
    time.sleep(2 * WATCH_SECONDS)  # A call whose receipt had just been opened is cut by then.
    write(f"{name} is switched off. To undo it: byline revive {name}")
    say(f"It stops {scope_in_words(name, settings)}.")
    if stopped := stopped_by(name, settings, heard_of):
        more = f", and {len(stopped) - _MOST_NAMED} more" if len(stopped) > _MOST_NAMED else ""
        say(f"That covers {', '.join(stopped[:_MOST_NAMED])}{more}.")
    elif doubt := doubt_of_target(name, settings, heard_of):
        warn(f"{doubt} Check `byline models --all`.")


def _show_log(log: "list[SwitchChange]", off: dict[str, str], as_json: bool) -> None:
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
