"""`byline worker`."""

import asyncio
import logging
from typing import Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.remote import TOKEN, URL, is_remote
from byline.core.errors import UsageError
from byline.interfaces.cli.terminal.output import say


def worker(
    steps: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="Steps to run at once.")
    ] = 32,
) -> None:
    """Run the daemon's sessions from Temporal, until Ctrl-C.

    A worker holds no provider's key, so it needs a proxy.
    """
    from byline.server.temporal import require_extra

    home = Home.locate()
    if (temporal := load_settings(home.config).temporal) is None:
        raise UsageError('A worker needs [temporal] in config.toml, with address = "HOST:7233".')
    if not is_remote():
        raise UsageError(f"A worker holds no keys, so it needs a proxy. Set {URL} and {TOKEN}.")
    require_extra()
    from byline.server.temporal.worker import work

    logging.basicConfig(format="%(asctime)s %(message)s")
    asyncio.run(work(home, temporal, steps, lambda: say(f"Working for {temporal.address}.")))
