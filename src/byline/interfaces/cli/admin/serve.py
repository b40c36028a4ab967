"""`byline serve`."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from byline.core.config import Home, load_settings
from byline.core.config.devices import DeviceSettings, checked_devices
from byline.core.config.shape import WrongSetting
from byline.core.errors import BylineError, UsageError
from byline.interfaces.cli.clients.proxy import Port, listen_on
from byline.interfaces.cli.terminal.output import say, warn, write

if TYPE_CHECKING:
    from aiohttp import web

    from byline.server.devices.access import DeviceAccess
    from byline.server.sessions.manager import SessionManager


def serve(
    port: Port = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="IP[:PORT]", help="Also serve paired devices there, over TLS."),
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The https address that devices use: without --listen, your proxy's.",
        ),
    ] = None,
    certificate: Annotated[
        str | None, typer.Option(metavar="FILE", help="For --listen. By default Byline makes one.")
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
) -> None:
    """Run the daemon, with its web page, until Ctrl-C.

    It runs sessions in the background, starts schedules, and serves the API and the proxy.
    """
    from byline.interfaces.channels import service as channels
    from byline.interfaces.cli.connection import daemon_is_running
    from byline.interfaces.web import site
    from byline.interfaces.wyoming import listening
    from byline.server import daemon

    options = _device_options(DeviceSettings(listen, address, certificate, key))
    home = Home.locate()
    if daemon_is_running(home) and not daemon.may_have_replicas(home):
        raise BylineError(f"`byline serve` is already running for {home.root}.")

    wyoming = load_settings(home.config).wyoming
    wyoming_socket = listening.open_socket(wyoming, home) if wyoming.enabled else None

    def mount(app: "web.Application", manager: "SessionManager") -> None:
        site.mount(app, manager)
        app.cleanup_ctx.append(lambda _: channels.serving(manager))
        if wyoming_socket:
            from byline.interfaces.wyoming.server import serving

            app.cleanup_ctx.append(lambda _: serving(manager, wyoming, wyoming_socket))

    def ready(url: str, access: "DeviceAccess") -> None:
        write(url)
        say("Open that address to sign in.")
        say(
            f"`byline run` and `byline chat` now use this daemon. Its API's token: {home.api_token}"
        )
        if access.address:
            say(f"Paired devices reach it at {access.address}. Pair one: `byline devices pair`")
        if access.authority:
            say(f"Its certificate authority's SHA-256 fingerprint: {access.authority.fingerprint}")
        if wyoming_socket:
            say(listening.summary(wyoming))
            if warning := listening.warning(wyoming_socket, wyoming):
                warn(warning)

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("byline").setLevel(logging.INFO)
    asyncio.run(daemon.serve(home, listen_on(port), mount, ready, options))


def _device_options(given: DeviceSettings) -> DeviceSettings | None:
    try:
        return None if given == DeviceSettings() else checked_devices(given, Path.cwd())
    except WrongSetting as error:
        raise UsageError(str(error).replace("devices.", "--", 1)) from None
