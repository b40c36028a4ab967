"""Signing in, refreshing and revoking, by the SDK's steps. Imported late, as the SDK is."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace as replace_in
from typing import Any
from urllib.parse import urlsplit

import anyio
from mcp.client.oauth import (
    AuthorizationRequiredError,
    Challenge,
    Discovery,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    Tokens,
)
from msgspec.structs import replace

from byline.agent.mcp.access import Access
from byline.agent.mcp.credentials import Credentials, command
from byline.agent.mcp.entries import ServerConfig
from byline.agent.mcp.sdk import explain
from byline.agent.mcp.secrets import SecretScrubber
from byline.core.errors import BylineError
from byline.sandbox.network.client import client_through

_MOST_RETIRED = 20
_STEPS = OAuthSteps()
# The SDK's own messages for these name its arguments.
_REASONS = {
    "access_denied": "access was denied",
    "expired": "it was not finished within half an hour",
    "resource_mismatch": "the server's metadata is for another address than its own",
    "pkce_not_advertised": "its authorization server does not offer PKCE with S256",
    "issuer_not_listed": "the server names another authorization server than its client's",
}


class Login:
    """One remote connector's OAuth login."""

    def __init__(self, access: Access, entry: ServerConfig) -> None:
        self._access, self._entry = access, entry
        self._stored, self._link = access.stored(entry.name), access.link(entry.name)

    def credentials(self) -> Credentials:
        return self._stored.get(self._entry.url)

    async def begin(self, redirect_uri: str, more_scopes: Sequence[str] = ()) -> str:
        """Returns the address at which the user signs in."""
        found, options = self.credentials(), self._entry.oauth
        with self._explained():
            context = replace_in(
                self._context(options.issuer or found.issuer, redirect_uri),
                tokens=tokens_in(found),
                additional_scopes=more_scopes,
                challenge=None
                if found.challenge is None
                else Challenge(server_url=self._entry.url, params=found.challenge),
            )
            discovery = await _discover(context)
            issuer = discovery.authorization_server.issuer
            context = replace_in(context, settings=self._context(issuer, redirect_uri).settings)
            scopes = await _STEPS.select_scopes(context, discovery)
            sent = {"issuer": issuer, "scopes": scopes, "redirect_uri": redirect_uri}
            await self._link.record("sign in", sent)
            client = await _STEPS.get_client(context, discovery, scopes)
            pending = await _STEPS.start_authorization(context, discovery, client, scopes)
        await self._change(pending=pending.model_dump(mode="json"))
        return pending.url

    async def finish(self, callback: str) -> None:
        async with self._stored.owned():
            found = self.credentials()
            if not found.pending:
                raise BylineError("That sign-in is already over.")
            pending = PendingAuthorization.model_validate(found.pending)
            found = replace(found, pending=None)  # A code is tried only once.
            self._stored.put(found)
            issuer = pending.discovery.authorization_server.issuer
            with self._explained():
                tokens = await _STEPS.finish_authorization(self._context(issuer), pending, callback)
            bound_to = issuer if self._entry.oauth.secret else ""
            found = replace(found, login=secrets.token_hex(8), challenge=None, issuer=bound_to)
            self._stored.put(_with_tokens(found, tokens))

    async def refreshed(self, stale: Tokens) -> Credentials:
        """With tokens other than `stale`, unless the login has ended."""
        async with self._stored.owned():
            found = self.credentials()  # Whoever held the lock may have refreshed them.
            tokens = tokens_in(found)
            if tokens != stale or found.is_expired:
                return found
            issuer = stale.authorization_server.issuer
            await self._link.record("refresh", {"issuer": issuer})
            with anyio.CancelScope(shield=True):  # The old token is spent once it has been sent.
                try:
                    found = _with_tokens(found, await _STEPS.refresh(self._context(issuer), stale))
                except AuthorizationRequiredError:
                    found = replace(found, is_expired=True)
                self._stored.put(found)
            return found

    async def note(self, challenge: Challenge) -> None:
        """Some servers say only in a refusal where to sign in, and for which scopes."""
        params = dict(challenge.params)
        earlier = self.credentials().challenge
        if challenge.insufficient_scope and earlier and earlier.get("error") == params["error"]:
            wanted = [*earlier.get("scope", "").split(), *challenge.scopes]
            params["scope"] = " ".join(dict.fromkeys(wanted))
        if params != earlier:
            await self._change(challenge=params, unless_for_another_url=True)

    async def end(self) -> bool:
        """Forgets the tokens. Returns whether their issuer has revoked them."""
        async with self._stored.owned():
            found = self.credentials()
            ended = replace(_with_tokens(found, None), login="", pending=None, challenge=None)
            self._stored.put(ended)
        if not (tokens := tokens_in(found)):
            return False
        issuer = tokens.authorization_server.issuer
        await self._link.record("sign out", {"issuer": issuer})
        try:
            return await _STEPS.revoke(self._context(issuer), tokens)
        except (OAuthError, BylineError):
            return False

    async def _change(self, unless_for_another_url: bool = False, **fields: Any) -> None:
        async with self._stored.owned():
            found = self._stored.any()
            if not (unless_for_another_url and found and found.url != self._entry.url):
                self._stored.put(replace(self.credentials(), **fields))

    def _context(self, issuer: str, redirect_uri: str | None = None) -> StepContext:
        entry, options, client = self._entry, self._entry.oauth, None
        if options.client_id and issuer:
            client = RegisteredClient(
                issuer=issuer, client_id=options.client_id, client_secret=options.secret or None
            )
        settings = ServerSettings(
            client=client,
            issuer=issuer if options.issuer else None,
            scopes=options.scopes or None,
            redirect_uri=redirect_uri,
            allow_fixed_redirect_uri=True,  # A pre-registered client has no other kind.
            allow_insecure_http=True,  # It covers only the addresses that the user wrote.
        )
        gate = self._access.gate(entry.name, entry.url, options.issuer)
        return StepContext(
            server_url=entry.url,
            settings=settings,
            client_name="Byline",
            client_metadata_url=options.metadata_url or None,
            http_client_factory=lambda: client_through(gate),
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        name = self._entry.name
        try:
            yield
        except PreRegistrationRequiredError as error:
            raise BylineError(
                f"{error.issuer} does not let clients register themselves. Register one there, "
                f"and give it to {command('add', name)} with --client-id, or put it under `oauth` "
                "in mcp.json."
            ) from None
        except (OAuthError, ValueError) as error:
            reason = _REASONS.get(getattr(error, "reason", "")) or explain(error)
            scrubber = SecretScrubber([*self._entry.secrets, *self.credentials().secrets()])
            reason = scrubber.text(reason)[:500].rstrip(".")
            raise BylineError(f"Signing in to {name} failed: {reason}.") from None


async def _discover(context: StepContext) -> Discovery:
    try:
        return await _STEPS.discover(context)
    except OAuthError as error:
        if error.reason != "issuer_mismatch":
            raise
        # Under the 2025-03-26 protocol a server is its own issuer, whatever its metadata calls it.
        lenient = replace_in(context.settings, skip_issuer_metadata_validation=True)
        found = await _STEPS.discover(replace_in(context, settings=lenient))
        server = urlsplit(context.server_url)
        if found.authorization_server.issuer != f"{server.scheme}://{server.netloc}":
            raise
        return found


def tokens_in(credentials: Credentials) -> Tokens | None:
    return Tokens.model_validate(credentials.tokens) if credentials.tokens else None


def _with_tokens(old: Credentials, tokens: Tokens | None) -> Credentials:
    retired = tuple(dict.fromkeys([*old.current_tokens(), *old.retired]))[:_MOST_RETIRED]
    stored = tokens.model_dump(mode="json") if tokens else None
    return replace(old, tokens=stored, retired=retired, is_expired=False)
