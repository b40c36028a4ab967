"""The folders that Byline owns."""

import os
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import platformdirs

from byline.core.config.store import server_in
from byline.core.config.temporal import SECRETS
from byline.core.errors import BylineError, describe
from byline.core.system.cache import cache_folder
from byline.core.system.files import expand

_LONGEST_SOCKET_FOLDER = 75  # A socket's whole path must fit in 104 bytes on macOS.
_DATABASE, _GUARDS = "byline.db", "guards.json"


class HomeServer(str):
    """The URL of a home's store. Whoever opens it needs the files beside byline.db too."""

    instead_of: Path


def guards_file_of(database: Path) -> Path | None:
    """None for a file that is not a home's store, such as a backup."""
    return database.with_name(_GUARDS) if database.name == _DATABASE else None


@dataclass(frozen=True)
class Home:
    """The paths of Byline's own files."""

    root: Path
    cache: Path

    @classmethod
    def find(cls) -> Self:
        """Without making it."""
        root = os.environ.get("BYLINE_HOME") or platformdirs.user_data_dir("byline")
        return cls(expand(root).resolve(), cache_folder())

    @classmethod
    def locate(cls) -> Self:
        home = cls.find()
        _make_private(home.root)
        return home

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def fingerprints(self) -> Path:
        return self.root / "fingerprints.toml"

    @property
    def database(self) -> Path:
        return self.root / _DATABASE

    @property
    def store(self) -> Path | str:
        """The file, unless config.toml names a server."""
        if self.restoring.exists():
            raise BylineError(
                f"A restore of {self.root} has not finished. Unless it is still running, run "
                "`byline restore` again with the same file."
            )
        if url := server_in(self.config):
            server = HomeServer(url)
            server.instead_of = self.database
            return server
        if self.moved_database.exists() and not self.database.exists():
            raise BylineError(f"The store was moved to PostgreSQL. Set database in {self.config}.")
        return self.database

    @property
    def moved_database(self) -> Path:
        return self.root / "byline.db.copied"

    @property
    def guards(self) -> Path:
        return self.root / _GUARDS

    @property
    def clock(self) -> Path:
        return self.root / "clock.json"

    @property
    def restoring(self) -> Path:
        """It exists while a restore moves files, and so after one that was cut short."""
        return self.root / "restoring"

    @property
    def replaced(self) -> Path:
        """What each restore has replaced."""
        return self.root / "replaced"

    @cached_property
    def keys(self) -> Path:
        return self.root / "keys"

    @property
    def vault(self) -> Path:
        """Secrets that Byline uses for the agent, and that no model sees."""
        return self.root / "vault"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def history(self) -> Path:
        return self.root / "history"

    @property
    def log(self) -> Path:
        return self.root / "proxy.log"

    @property
    def api_token(self) -> Path:
        return self.root / "api-token"

    @property
    def instructions(self) -> Path:
        return self.root / "AGENTS.md"

    @property
    def connectors(self) -> Path:
        return self.root / "mcp.json"

    @property
    def memory(self) -> Path:
        return self.root / "memory"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def scratch(self) -> Path:
        """Each session's home and /tmp. As a hidden entry, it is left out of backups."""
        return self.root / ".scratch"

    @property
    def devices(self) -> Path:
        """Paired devices and TLS keys. Hidden, so that no restore brings back a revoked one."""
        return self.root / ".devices"

    @property
    def temporal_secrets(self) -> Path:
        return self.root / SECRETS

    @property
    def models(self) -> Path:
        """The user's own, which unlike those in the cache cannot be fetched again."""
        return self.root / "models"

    @property
    def listings(self) -> Path:
        return self.root / "listings"

    @property
    def manifests(self) -> Path:
        return self.root / "manifests"

    @property
    def claims(self) -> Path:
        return self.root / "claims"

    def daemon_socket(self) -> Path:
        # Homes with long paths share one folder of sockets.
        name = os.fsencode(self.root)
        if server_in(self.config):  # Hosts may share this folder, but a socket works on one alone.
            name += os.fsencode(os.uname().nodename)
        return self.sockets() / f"{zlib.crc32(name):08x}.daemon"

    def sockets(self) -> Path:
        """The folder for proxies' sockets, made if need be."""
        folder = self.run
        if len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
            folder = Path("/tmp").resolve() / f"byline-{os.getuid()}"
        _make_private(folder)
        return folder


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.getuid():
            raise BylineError(f"Byline cannot keep its files in {folder}: another user owns it.")
        if status.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise BylineError(
            f"Byline cannot keep its files in {describe(error)}. "
            "Set BYLINE_HOME to a folder that you can write to."
        ) from None
