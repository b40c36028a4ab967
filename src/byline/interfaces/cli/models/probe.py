"""`byline probe`."""

from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.options import AsJson


def probe(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="As LANE/ID, or an alias.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    history: Annotated[
        bool, typer.Option("--history", help="List its earlier probes, and call nothing.")
    ] = False,
    cron: Annotated[
        str | None,
        typer.Option(metavar="FIELDS", help='Schedule it for these times, as in "0 9 * * mon".'),
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Schedule it once: 09:30 or 2h, say.")
    ] = None,
    zone: Annotated[
        str | None, typer.Option(metavar="NAME", help="A schedule's zone; by default, yours.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Tell which tokenizer is behind a model's name.

    It says what it costs, makes a few tiny calls with made-up texts, and compares their prompt
    counts with known tokenizers and with the last probe. With no terminal it does not ask. Exits
    with 1 on a finding or a failure.
    """
    from byline.interfaces.cli.models import probing

    is_scheduled = cron is not None or at is not None
    if zone and not is_scheduled:
        raise UsageError("--zone goes with --cron or --at.")
    if history and is_scheduled:
        raise UsageError("--history does not go with --cron or --at.")
    if history:
        probing.show_history(Home.locate(), model, as_json)
    elif is_scheduled:
        probing.schedule(Home.locate(), model, cron, at, zone, ask_first=not yes, as_json=as_json)
    elif not probing.probe_now(Home.locate(), model, ask_first=not yes, as_json=as_json):
        raise typer.Exit(1)
