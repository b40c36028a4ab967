"""`[devices]`: how other devices reach the daemon."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import Struct

from byline.core.config.shape import WrongSetting
from byline.core.system.files import expand

TLS_PORT = 7469

_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z][a-z0-9-]{0,62}")
_NO_PLAIN_HTTP = (
    "cannot be plain HTTP, since anyone on the network could read your conversations and take "
    "your sign-in."
)


class DeviceSettings(Struct, frozen=True):
    """With `listen`, Byline speaks TLS. With `address` alone, the user's own proxy does."""

    listen: str | None = None
    address: str | None = None
    certificate: str | None = None  # Without one, Byline makes its own.
    key: str | None = None  # Without one, it is in the certificate's file.


def checked_devices(given: DeviceSettings, folder: Path) -> DeviceSettings:
    if given.listen:
        host_and_port(given.listen)
    if given.certificate and not given.listen:
        raise WrongSetting(("devices", "certificate"), "needs `listen`, such as 0.0.0.0.")
    if given.key and not given.certificate:
        raise WrongSetting(("devices", "key"), "needs its `certificate`.")
    certificate, key = (
        str(folder / expand(it)) if it else None for it in (given.certificate, given.key)
    )
    address = _address(given.address) if given.address else None
    return DeviceSettings(given.listen or None, address, certificate, key)


def host_and_port(listen: str) -> tuple[str, int]:
    if listen.lower().startswith("http://"):
        advice = "Leave out http://, and Byline uses TLS, with a certificate of its own if need be."
        raise WrongSetting(("devices", "listen"), f"{_NO_PLAIN_HTTP} {advice}")
    with suppress(ValueError):
        return str(ipaddress.ip_address(listen)), TLS_PORT
    with suppress(ValueError):
        parts = urlsplit("//" + listen.removeprefix("https://"))
        host = ipaddress.ip_address(parts.hostname or "")
        return str(host), TLS_PORT if parts.port is None else parts.port
    raise WrongSetting(
        ("devices", "listen"),
        f"must be an IP address of this computer, or 0.0.0.0 for all, such as 0.0.0.0:{TLS_PORT}.",
    )


def https_origin(host: str, port: int | None) -> str:
    """As a browser writes it."""
    name = f"[{host}]" if ":" in host else host
    return f"https://{name}" if port in (None, 443) else f"https://{name}:{port}"


def _address(given: str) -> str:
    key = ("devices", "address")
    if given.lower().startswith("http://"):
        advice = "Give an https:// address, such as the one that `tailscale serve` or Caddy makes."
        raise WrongSetting(key, f"{_NO_PLAIN_HTTP} {advice}")
    with suppress(ValueError):
        parts = urlsplit(given if "://" in given else f"https://{given}")
        host = (parts.hostname or "").encode("idna").decode()
        if not _NAME.fullmatch(host):
            host = str(ipaddress.ip_address(host))
        if host == "127.0.0.1" or f".{host}".endswith(".localhost"):
            raise WrongSetting(key, f"must be one that other devices can reach, unlike {host}.")
        if parts.scheme == "https" and parts.path in ("", "/") and "@" not in parts.netloc:
            return https_origin(host, parts.port)
    raise WrongSetting(key, "must be like https://byline.example.org, with no path after it.")
