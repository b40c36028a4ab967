"""What the vault holds for a connector. All of it is bound to the server's URL."""

import hashlib
import math
import shlex
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import Any

from msgspec import Struct

from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.secrets import secrets_within
from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.errors import BylineError
from byline.core.text import is_valid_name


class Credentials(Struct, frozen=True, omit_defaults=True):
    """One connector's secrets. `tokens` and `pending` are the SDK's models, as JSON."""

    url: str  # Empty for a local server.
    headers: dict[str, str] = {}
    env: dict[str, str] = {}
    client_secret: str = ""
    issuer: str = ""  # The only authorization server that a pre-registered client is shown to.
    login: str = ""  # New at each sign-in, and the same through refreshes.
    tokens: dict[str, Any] | None = None  # With their expiry and their token endpoint.
    is_expired: bool = False  # A refresh was refused.
    retired: tuple[str, ...] = ()  # Earlier tokens, which a server may still quote.
    challenge: dict[str, str] | None = None  # The server's last demand, for the next sign-in.
    pending: dict[str, Any] | None = None  # A sign-in that awaits its callback.

    def current_tokens(self) -> list[str]:
        tokens = self.tokens or {}
        found = tokens.get("access_token"), tokens.get("refresh_token")
        return [it for it in (*found, tokens.get("extra", {}).get("id_token")) if type(it) is str]

    def has_run_out(self) -> bool:
        tokens = self.tokens or {}
        is_past = (tokens.get("expires_at") or math.inf) <= time.time()
        return self.is_expired or (is_past and not tokens.get("refresh_token"))

    def secrets(self) -> Iterator[str]:
        client = (self.tokens or {}).get("client") or {}
        given = *self.headers.values(), *self.env.values(), self.client_secret
        for value in (*given, *self.current_tokens(), *self.retired, client.get("client_secret")):
            if value and len(value) >= 4:
                yield value
                yield from secrets_within(value)

    def applied_to(self, entry: ServerConfig) -> ServerConfig:
        return replace(
            entry,
            headers=entry.headers | self.headers,
            env=entry.env | self.env,
            oauth=replace(entry.oauth, secret=entry.oauth.secret or self.client_secret),
            login=self.login,
        )


class StoredCredentials:
    """One connector's place in the vault. Whoever writes to it holds `owned`."""

    def __init__(self, home: Home, name: str) -> None:
        self._name = name
        self._vault = Vault(home, "connectors", Credentials, "connector", "")
        # mcp.json allows any name, and tells capitals apart.
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:32]
        self._key = name if is_valid_name(name) else digest

    def any(self) -> Credentials | None:
        """Whatever URL they are for."""
        try:
            return self._vault.get(self._key)
        except BylineError:
            raise BylineError(
                f"The stored secrets of connector {self._name} are damaged. "
                f"Run {command('logout', self._name)}."
            ) from None

    def get(self, url: str) -> Credentials:
        found = self.any()
        return found if found and found.url == url else Credentials(url)

    def put(self, credentials: Credentials) -> None:
        self._vault.put(self._key, credentials)

    def remove(self) -> None:
        self._vault.remove(self._key, missing_ok=True)

    def owned(self) -> AbstractAsyncContextManager[None]:
        return self._vault.owned(self._key)


def command(action: str, name: str) -> str:
    return f"`byline connectors {action} {shlex.quote(name)}`"
