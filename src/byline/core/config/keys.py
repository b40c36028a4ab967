"""Where each lane's key is kept. Nothing here reads one: only the proxy does."""

import os
from pathlib import Path

from byline.core.config.headers import header_variables
from byline.core.config.home import Home
from byline.core.config.remote import is_remote, require_own_proxy
from byline.core.config.settings import Lane, Settings
from byline.core.errors import BylineError, UsageError
from byline.core.system.files import write_private
from byline.core.text import is_header_safe

TOKEN_PREFIX = "byl_"


def key_variable(name: str, lane: Lane) -> str | None:
    if lane.key_env:
        return lane.key_env
    # A vendor's usual variable is not handed to some other host that speaks the same dialect.
    is_the_vendor = name == lane.kind or lane.url == Lane(lane.kind).url
    return lane.host.key_env if is_the_vendor else None


def takes_a_key(lane: Lane) -> bool:
    return lane.kind != "local" and lane.host.auth != "login"


def key_variables(settings: Settings) -> set[str]:
    keys = {found for it in settings.all_lanes.items() if (found := key_variable(*it))}
    keys |= {it.password_env for it in settings.mail.values() if it.password_env}
    keys |= {it.password_env for it in settings.calendars.values() if it.password_env}
    if settings.temporal and settings.temporal.api_key_env:
        keys.add(settings.temporal.api_key_env)
    keys = keys.union(*(it.variables for it in settings.channels.values()))
    return keys.union(*map(header_variables, settings.lanes.values()))


def key_source(home: Home, name: str, lane: Lane) -> Path | str | None:
    """The file or the name of the variable that holds the lane's key. A file comes first."""
    if lane.host.auth == "login":
        return Path(lane.login) if lane.login and os.path.isfile(lane.login) else None
    # Asked several times on each call, and pathlib or a failed `stat` costs five times as much.
    if os.access(path := f"{home.keys}/{name}", os.F_OK) and os.path.isfile(path):
        return Path(path)
    variable = key_variable(name, lane)
    value = os.environ.get(variable or "", "").strip()
    # `byline connect` has users put a token of Byline's own in a vendor's usual variable.
    return variable if value and (lane.key_env or not value.startswith(TOKEN_PREFIX)) else None


def obstacle(home: Home, name: str, lane: Lane) -> str | None:
    """Why the lane cannot be called, if it cannot."""
    if key_source(home, name, lane) or (lane.host.auth == "optional" and not lane.key_env):
        return None
    if is_remote():  # The keys are with the proxy, which will say if one is missing.
        return None
    if lane.login:
        return f"Lane {name} has no login: there is no file {lane.login}. Run `codex login`."
    if lane.host.auth == "login":
        return f'Lane {name} needs login = "PATH/auth.json" under [lanes.{name}] in config.toml.'
    variable = key_variable(name, lane)
    other_way = f"set {variable}" if variable else f"give the lane a key_env in {home.config}"
    return f"Lane {name} has no key. Run `byline keys set {name}`, or {other_way}."


def is_usable(home: Home, settings: Settings, first_party_only: bool, name: str) -> bool:
    lane = settings.all_lanes[name]
    return (lane.first_party or not first_party_only) and not obstacle(home, name, lane)


def check_private(path: Path) -> None:
    if path.stat().st_mode & 0o077:
        raise BylineError(f"A key that others can read is not used. Run: chmod 600 {path}")


def check_key(key: str) -> None:
    require_own_proxy("keys")
    if not key:
        raise UsageError("No key was given, so nothing was stored.")
    if not is_header_safe(key):
        raise UsageError("A key is one word of plain ASCII, with no spaces. Nothing was stored.")


def store_key(home: Home, name: str, key: str) -> None:
    check_key(key)
    home.keys.mkdir(mode=0o700, exist_ok=True)
    write_private(home.keys / name, f"{key}\n".encode())


def remove_key(home: Home, name: str) -> None:
    (home.keys / name).unlink(missing_ok=True)


def stored_keys(home: Home) -> list[str]:
    return sorted(path.name for path in home.keys.glob("[!.]*"))
