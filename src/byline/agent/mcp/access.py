"""What connectors are reached with: the vault, the gate and the logs."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from byline.agent.accounts.link import NO_SESSION, Link
from byline.agent.mcp import entries
from byline.agent.mcp.credentials import StoredCredentials
from byline.agent.mcp.entries import ServerConfig
from byline.core.config import Home, Settings
from byline.core.config.keys import key_variables
from byline.core.errors import BylineError, describe
from byline.sandbox.network import Gate
from byline.store.db.async_store import AsyncStore


@dataclass
class Access:
    """For one session, or for the user's own commands and pages."""

    home: Home
    settings: Settings
    store: AsyncStore
    session: str = NO_SESSION
    workspace: Path | None = None  # What `${workspaceFolder}` stands for.

    def entries(self) -> tuple[dict[str, ServerConfig], list[str]]:
        """The servers in mcp.json, without their stored secrets, and what is wrong with others."""
        try:
            data = self.home.connectors.read_bytes()
        except FileNotFoundError:
            return {}, []
        except OSError as error:
            return {}, [f"No connector is used. {describe(error)}."]
        return entries.parse(data, os.environ, key_variables(self.settings), self.workspace)

    def stored(self, name: str) -> StoredCredentials:
        return StoredCredentials(self.home, name)

    def signed_in(self) -> list[str]:
        found = []
        for name, entry in self.entries()[0].items():
            with suppress(BylineError):
                if self.stored(name).get(entry.url).login:
                    found.append(name)
        return found

    def link(self, name: str) -> Link:
        return Link(self.store, "connector", name, self.session)

    def gate(self, name: str, *urls: str) -> Gate:
        """`urls` are those that the user wrote down."""
        configured = []
        for url in map(urlsplit, filter(None, urls)):
            # Without a port, an http:// address may redirect to its https:// twin.
            ports = [url.port] if url.port else [443] if url.scheme == "https" else [80, 443]
            configured += [(url.hostname or "", port) for port in ports]
        return self.link(name).gate(configured, self.settings.network.allow)
