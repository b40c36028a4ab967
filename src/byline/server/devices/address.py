"""The address at which other devices reach the daemon."""

import socket
from contextlib import suppress

import psutil

from byline.core.config import Home
from byline.core.errors import BylineError
from byline.core.system.files import write_private

_FILE = "address"
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vmnet", "vboxnet", "lxc", "lxd", "podman", "cni")


def public_address(home: Home) -> str | None:
    """Such as `https://byline.example.org`, for links. None unless the daemon is offering one."""
    with suppress(FileNotFoundError):
        return (home.devices / _FILE).read_text() or None
    return None


def publish(home: Home, address: str | None) -> None:
    """For other processes, which cannot know the daemon's options."""
    if address is None:
        (home.devices / _FILE).unlink(missing_ok=True)
    else:
        home.devices.mkdir(mode=0o700, exist_ok=True)
        write_private(home.devices / _FILE, address.encode())


def network_host() -> str:
    """This machine's likeliest address on the network that a phone is on."""
    up = {name for name, it in psutil.net_if_stats().items() if it.isup}
    found = [
        it.address
        for name, addresses in psutil.net_if_addrs().items()
        if name in up and not name.startswith(_VIRTUAL)
        for it in addresses
        if it.family == socket.AF_INET and not it.address.startswith(("127.", "169.254."))
    ]
    if not found:
        raise BylineError("This computer is on no network that another device could reach it by.")
    return str(min(found, key=lambda it: (not it.startswith("192.168."), not it.startswith("10."))))
