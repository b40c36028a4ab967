"""`[temporal]`: the Temporal server that runs turns, and how to sign in to it."""

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from byline.core.config.shape import WrongSetting
from byline.core.system.files import expand

SECRETS = ".temporal"  # A folder in the home, which neither tools nor backups are given.

_FILES = ("api_key_file", "certificate", "key", "ca_file")
_NEED_TLS = ("api_key_env", *_FILES, "server_name")


class Temporal(Struct, frozen=True):
    """It names where secrets are, and holds none, since settings are kept in the store."""

    address: str
    namespace: str = "default"
    queue: str = "byline"
    tls: bool | None = None  # By default, on if anything below is set.
    api_key_env: str | None = None
    api_key_file: str | None = None
    certificate: str | None = None
    key: str | None = None
    ca_file: str | None = None
    server_name: str | None = None  # If the server's certificate is not for its address.


def checked_temporal(given: Temporal, folder: Path) -> Temporal:
    if "@" in given.address:  # A password there would be printed, and stored with the settings.
        raise WrongSetting(("temporal", "address"), "must be HOST:PORT, with no user or password.")
    if given.server_name and not re.fullmatch(
        r"[\w.-]+|[\da-fA-F:.]+", given.server_name, re.ASCII
    ):
        raise WrongSetting(("temporal", "server_name"), "must be a host's name, with no port.")
    for name in _FILES:
        if "\0" in (getattr(given, name) or ""):
            raise WrongSetting(("temporal", name), "must be a file's path.")
    needing_tls = [name for name in _NEED_TLS if getattr(given, name)]
    if needing_tls and given.tls is False:
        raise WrongSetting(("temporal", needing_tls[0]), "needs TLS. Remove `tls = false`.")
    if given.api_key_env and given.api_key_file:
        raise WrongSetting(("temporal", "api_key_env"), "does not go with `api_key_file`.")
    if given.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", given.api_key_env, re.ASCII):
        raise WrongSetting(("temporal", "api_key_env"), "must be a variable's name, not the key.")
    for one, other in (("certificate", "key"), ("key", "certificate")):
        if getattr(given, one) and not getattr(given, other):
            raise WrongSetting(("temporal", one), f"needs its `{other}`.")
    paths = {name: folder / expand(it) for name in _FILES if (it := getattr(given, name))}
    for name in paths.keys() & {"api_key_file", "key"}:
        if os.path.realpath(paths[name].parent) != os.path.realpath(folder / SECRETS):
            raise WrongSetting(
                ("temporal", name),
                f"must be in {folder / SECRETS}, which tools cannot read, or a link there.",
            )
    files = {name: str(path) for name, path in paths.items()}
    return replace(given, tls=bool(given.tls or needing_tls), **files)
