"""Putting a login's token on each request. It refreshes, but never starts a sign-in."""

from collections.abc import AsyncGenerator

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError, Tokens

from byline.agent.mcp.access import Access
from byline.agent.mcp.credentials import Credentials, command
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.oauth import Login, tokens_in
from byline.agent.mcp.sdk import explain
from byline.agent.mcp.secrets import SecretScrubber
from byline.core.errors import BylineError

_EXPIRED = "its login has expired"


class TokenAuth(httpx2.Auth):
    """It raises only `OAuthError`, which fails one request and leaves the connection open."""

    def __init__(self, access: Access, entry: ServerConfig, scrubber: SecretScrubber) -> None:
        self._entry, self._login, self._scrubber = entry, Login(access, entry), scrubber

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        await request.aread()
        tokens = await self._current()
        for may_retry in (True, False):
            if tokens:
                request.headers["Authorization"] = f"Bearer {tokens.access_token}"
            response = yield request
            if not (challenge := Challenge.from_response(response, self._entry.url)):
                return
            if not (tokens and may_retry) or challenge.insufficient_scope:
                await self._login.note(challenge)
                raise self._sign_in_needed(_why(challenge, tokens))
            await response.aread()
            tokens = await self._refreshed(tokens)

    async def _current(self) -> Tokens | None:
        tokens = self._read(self._login.credentials())
        if not (tokens and tokens.expires_soon and (tokens.refresh_token or tokens.expired)):
            return tokens
        try:
            return await self._refreshed(tokens)
        except OAuthError:
            if tokens.expired:
                raise
            return tokens

    async def _refreshed(self, stale: Tokens) -> Tokens:
        try:
            found = await self._login.refreshed(stale)
        except (OAuthError, BylineError) as error:
            raise OAuthError(f"its login could not be refreshed: {explain(error)}") from None
        tokens = self._read(found)
        if not tokens or found.is_expired:
            raise self._sign_in_needed(_EXPIRED)
        return tokens

    def _read(self, credentials: Credentials) -> Tokens | None:
        self._scrubber.add(credentials.secrets())
        return tokens_in(credentials)

    def _sign_in_needed(self, why: str) -> OAuthError:
        login = command("login", self._entry.name)
        return AuthorizationRequiredError(f"{why}. To sign in, the user must run {login}")


def _why(challenge: Challenge, tokens: Tokens | None) -> str:
    if challenge.insufficient_scope:
        return f"its login lacks a scope ({' '.join(challenge.scopes)[:200] or 'not named'})"
    return _EXPIRED if tokens else "it asks for a login (HTTP 401)"
