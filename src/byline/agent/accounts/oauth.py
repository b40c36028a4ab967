"""OAuth 2 for an account that the user registered a client for: a code with PKCE, and refresh."""

import asyncio
import base64
import hashlib
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from msgspec import Struct

from byline.core.errors import BylineError, UsageError
from byline.core.text import is_header_safe
from byline.sandbox.network import Gate

_SECONDS = 30
_EARLY_SECONDS = 60  # A token must outlast the connection that it is fetched for.


class OAuthClient(Struct, frozen=True):
    """A provider's addresses, and the user's own registration there."""

    authorize_url: str
    token_url: str
    client_id: str
    scope: str = ""
    client_secret: str = ""  # Google gives one even to a program on a desktop.


class Tokens(Struct, frozen=True):
    """What a sign-in gave."""

    access: str
    refresh: str
    expires: float

    @property
    def is_fresh(self) -> bool:
        return time.time() + _EARLY_SECONDS < self.expires


class PendingLogin(Struct, frozen=True):
    """A sign-in that waits for the browser. Only `url` may be shown."""

    url: str
    redirect_uri: str
    state: str
    verifier: str


class GrantRefused(BylineError):
    """The provider no longer accepts the sign-in."""


class _Reply(Struct):
    access_token: str = ""
    refresh_token: str | None = None
    expires_in: float = 3600
    error: str = ""


def begin(client: OAuthClient, redirect_uri: str, login_hint: str) -> PendingLogin:
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
    query = {
        "response_type": "code",
        "client_id": client.client_id,
        "redirect_uri": redirect_uri,
        "scope": client.scope,
        "state": state,
        "code_challenge": challenge.decode().rstrip("="),
        "code_challenge_method": "S256",
        "login_hint": login_hint,
    }
    joint = "&" if "?" in client.authorize_url else "?"
    url = client.authorize_url + joint + urlencode(_given(query))
    return PendingLogin(url, redirect_uri, state, verifier)


def answers(pending: PendingLogin, callback: str) -> bool:
    """Whether the address that a browser was sent to belongs to this sign-in."""
    state = _query(callback).get("state", "")
    return secrets.compare_digest(state.encode(errors="replace"), pending.state.encode())


async def finish(gate: Gate, client: OAuthClient, pending: PendingLogin, callback: str) -> Tokens:
    if not answers(pending, callback):
        raise UsageError("That address is not from this sign-in. Give all of it, or begin again.")
    query = _query(callback)
    if "code" not in query:
        raise BylineError(f"The sign-in was refused ({query.get('error', 'no code')[:60]!r}).")
    form = {
        "grant_type": "authorization_code",
        "code": query["code"],
        "redirect_uri": pending.redirect_uri,
        "code_verifier": pending.verifier,
    }
    return await _request(gate, client, form)


async def refresh(gate: Gate, client: OAuthClient, tokens: Tokens) -> Tokens:
    """The old refresh token may then be spent, so call it under `Vault.owned`."""
    if not tokens.refresh:
        raise GrantRefused("The provider gave no refresh token.")
    form = {"grant_type": "refresh_token", "refresh_token": tokens.refresh}
    return await _request(gate, client, form)


async def _request(gate: Gate, client: OAuthClient, form: dict[str, str]) -> Tokens:
    import httpx2

    from byline.sandbox.network.client import client_through

    host = urlsplit(client.token_url).hostname
    form = _given(form | {"client_id": client.client_id, "client_secret": client.client_secret})
    try:
        async with asyncio.timeout(_SECONDS), client_through(gate, timeout=None) as http:
            response = await http.post(client.token_url, data=form)
        reply = msgspec.json.decode(response.content, type=_Reply, strict=False)
    except (httpx2.HTTPError, OSError, ValueError) as error:  # Its words may quote a token.
        raise BylineError(f"{host} gave no usable answer ({type(error).__name__}).") from None
    if reply.error and response.status_code in (200, 400, 401):
        raise GrantRefused(f"{host} refused the sign-in ({reply.error[:40]!r}).")
    if not is_header_safe(reply.access_token):
        raise BylineError(f"{host} gave no token (HTTP {response.status_code}).")
    kept = reply.refresh_token or form.get("refresh_token", "")
    return Tokens(reply.access_token, kept, time.time() + reply.expires_in)


def _query(address: str) -> dict[str, str]:
    return dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))


def _given(fields: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in fields.items() if value}
