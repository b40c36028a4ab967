"""`byline serve`."""

import asyncio
import logging

from byline.core.config import Home
from byline.interfaces.cli.clients.proxy import Port, listen_on
from byline.interfaces.cli.terminal.output import say, write


def serve(port: Port = None) -> None:
    """Run the daemon, with its web page, until Ctrl-C.

    It runs sessions in the background, starts schedules, and serves the API and the proxy.
    """
    from byline.core.errors import BylineError
    from byline.interfaces.cli.connection import daemon_is_running
    from byline.interfaces.web.site import mount
    from byline.server import daemon

    home = Home.locate()
    if daemon_is_running(home):
        raise BylineError(f"`byline serve` is already running for {home.root}.")

    def ready(url: str) -> None:
        write(url)
        say("Open that address to sign in.")
        say(
            f"`byline run` and `byline chat` now use this daemon. Its API's token: {home.api_token}"
        )

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("byline").setLevel(logging.INFO)
    asyncio.run(daemon.serve(home, listen_on(port), mount, ready))
