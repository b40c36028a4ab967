"""`byline devices`."""

import sys
from typing import Annotated

import typer

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.interfaces.cli.options import AsJson
from byline.interfaces.cli.terminal.output import list_rows, local_time, say, takes_colour, write

app = typer.Typer(help="Pair, list or revoke phones and other devices.")


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_all(as_json)


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the paired devices."""
    from byline.server.devices.registry import DeviceRegistry

    fields = ("id", "name", "paired", "last_seen")
    devices = DeviceRegistry(Home.locate()).devices()
    rows = [{name: getattr(device, name) for name in fields} for device in devices]
    columns = {
        "ID": lambda row: row["id"],
        "NAME": lambda row: row["name"],
        "PAIRED": lambda row: local_time(row["paired"]),
        "LAST SEEN": lambda row: local_time(row["last_seen"]),
    }
    list_rows(rows, as_json, columns, "No device is paired. Pair one with `byline devices pair`.")


@app.command()
def pair() -> None:
    """Show a QR code, and a code to type, that pair one device."""
    import segno

    from byline.interfaces.cli.connection import daemon_is_running
    from byline.server.devices.address import public_address
    from byline.server.devices.registry import PAIRING_MINUTES, DeviceRegistry

    home = Home.locate()
    if not (daemon_is_running(home) and (address := public_address(home))):
        raise BylineError(
            "No other device can reach Byline yet. Run `byline serve --listen 0.0.0.0`, or "
            "switch it on under Control, Devices."
        )
    invitation = DeviceRegistry(home).invite()
    link = invitation.link(address)
    if takes_colour(sys.stdout):
        is_unicode = sys.stdout.encoding.lower().startswith("utf")
        # Light modules are drawn, so the colours are fixed whatever the terminal's theme.
        print("\x1b[97;40m", end="")
        segno.make(link, micro=False).terminal(compact=is_unicode, border=2)
        print("\x1b[0m", end="")
    write(link)
    write(f"Or open {address} on the device, and type {invitation.code}")
    say(f"It works once, within {PAIRING_MINUTES} minutes. That device can then do all you can.")


@app.command()
def revoke(
    device: Annotated[str, typer.Argument(metavar="DEVICE", help="Its name or id.")],
) -> None:
    """Sign a device out, and cut whatever it has open."""
    from byline.server.devices.registry import DeviceRegistry

    write(f"Revoked {DeviceRegistry(Home.locate()).revoke(device).name}.")
