"""The port that `[wyoming]` names, and what the user is told of it. It needs no extra."""

import ipaddress
import socket

from byline.core.config import Home
from byline.core.config.settings import WyomingSettings
from byline.core.errors import BylineError, UsageError
from byline.core.system import extras
from byline.core.system.files import expand


def open_socket(settings: WyomingSettings, home: Home) -> socket.socket:
    extras.require("voice")
    folder = expand(settings.workspace) if settings.workspace else None
    if folder and not (folder.is_absolute() and folder.is_dir()):
        raise UsageError(f"{home.config}: wyoming.workspace must be the whole path of a folder.")
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError, ValueError) as error:
        address = f"{settings.host}:{settings.port}"
        reason = getattr(error, "strerror", None) or str(error)
        raise BylineError(
            f"Wyoming cannot listen on {address}: {reason.partition(' (while')[0]}. "
            f"See [wyoming] in {home.config}."
        ) from None


def summary(settings: WyomingSettings) -> str:
    served = f"Wyoming is served at {settings.host}:{settings.port}"
    if settings.workspace:
        return f"{served}, with the agent in {settings.workspace}."
    return f"{served}. To offer the agent too, set wyoming.workspace."


def warning(listener: socket.socket, settings: WyomingSettings) -> str | None:
    if ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        return None
    agent = f", and have the agent read and change {settings.workspace} and its memory of you"
    return (
        "Wyoming has no authentication and no encryption. Anyone who can reach port "
        f"{settings.port} can use your models{agent if settings.workspace else ''}."
    )
