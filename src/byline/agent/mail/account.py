"""One mail account in use: its settings, its way out and its secret."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from byline.agent.accounts import oauth
from byline.agent.accounts.link import Link
from byline.agent.vault import Vault
from byline.core.config import Home
from byline.core.config.mail import MailAccount, Server, server_at
from byline.core.errors import BylineError
from byline.sandbox.network import Gate


class MailSecret(Struct, frozen=True, omit_defaults=True):
    """What the vault holds for an account."""

    password: str = ""
    client_secret: str = ""
    tokens: oauth.Tokens | None = None


def vault(home: Home) -> Vault[MailSecret]:
    return Vault(home, "mail", MailSecret, "mail login", "byline mail logout")


@dataclass(frozen=True)
class Account:
    """As one session, or the user's own command, uses it."""

    home: Home
    settings: MailAccount
    link: Link

    @property
    def name(self) -> str:
        return self.link.name

    @property
    def user(self) -> str:
        return self.settings.user or self.settings.address

    @property
    def uses_oauth(self) -> bool:
        return bool(self.settings.client_id)

    @property
    def stored(self) -> MailSecret:
        return vault(self.home).get(self.name) or MailSecret()

    @property
    def sign_in_advice(self) -> str:
        return f"Run `byline mail login {self.name}`."

    def server(self, protocol: str) -> Server:
        if not (written := getattr(self.settings, protocol)):
            raise BylineError(f"[mail.{self.name}] in config.toml has no `{protocol}` server.")
        return server_at(written, protocol)

    def oauth_client(self) -> oauth.OAuthClient:
        it = self.settings
        urls = it.authorize_url or "", it.token_url or ""
        return oauth.OAuthClient(
            *urls, it.client_id or "", it.scope or "", self.stored.client_secret
        )

    def oauth_gate(self) -> Gate:
        url = urlsplit(self.settings.token_url or "")
        port = url.port or (443 if url.scheme == "https" else 80)
        return self.link.gate([(url.hostname or "", port)])

    async def secret(self, refused: str = "") -> str:
        """The password, or an access token that is fresh and is not the `refused` one."""
        if self.uses_oauth:
            return await self._access_token(refused)
        variable = self.settings.password_env
        if password := os.environ.get(variable, "") if variable else self.stored.password:
            return password
        advice = f"Set {variable} where Byline runs." if variable else self.sign_in_advice
        raise BylineError(f"The mail account {self.name} has no password. {advice}")

    async def _access_token(self, refused: str) -> str:
        async with vault(self.home).owned(self.name):
            stored = self.stored
            if not (tokens := stored.tokens):
                raise BylineError(f"The account {self.name} is signed out. {self.sign_in_advice}")
            if tokens.is_fresh and tokens.access != refused:
                return tokens.access
            await self.link.record("refresh", {"to": self.settings.token_url})
            try:
                tokens = await oauth.refresh(self.oauth_gate(), self.oauth_client(), tokens)
            except oauth.GrantRefused as error:
                raise BylineError(
                    f"The login of {self.name} has expired. {error} {self.sign_in_advice}"
                ) from None
            vault(self.home).put(self.name, replace(stored, tokens=tokens))
            return tokens.access
