"""`byline serve`."""

import asyncio
import logging

from byline.cli.output import say, write
from byline.cli.proxy import Port, listen_on
from byline.config import Home


def serve(port: Port = None) -> None:
    """Run sessions and schedules in the background, and the proxy too, until Ctrl-C."""
    from byline.cli.link import daemon_is_running
    from byline.daemon import server
    from byline.errors import BylineError

    home = Home.locate()
    if daemon_is_running(home):
        raise BylineError(f"`byline serve` is already running for {home.root}.")

    def ready(url: str) -> None:
        write(url)
        say(
            f"`byline run` and `byline chat` now use this daemon. Its API's token: {home.api_token}"
        )

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("byline").setLevel(logging.INFO)
    asyncio.run(server.serve(home, listen_on(port), ready))
