"""A ChatGPT login, in the file that Codex keeps it in."""

import asyncio
import base64
import http.client
import time
import urllib.error
import urllib.request
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from yarl import URL

from byline.core.config.keys import check_private
from byline.core.conversation import ModelError, timestamp
from byline.core.errors import BylineError
from byline.core.system.files import decode_text, locked, write_private
from byline.core.text import is_header_safe
from byline.llm.providers.wire import Json, count, obj, object_in, text
from byline.proxy.http import web_proxy

_CODEX_CLIENT = "app_EMoamEEZ73f0CkXaXp7hrann"  # For a token that does not name its client.
_MARGIN_SECONDS = 60
_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Login:
    """A ChatGPT access token, and its account."""

    access: str = field(repr=False)
    account: str

    def is_good(self, rejected: str | None) -> bool:
        expires = count(_claims(self.access).get("exp"))
        return self.access != rejected and not 0 < expires < time.time() + _MARGIN_SECONDS


class Logins:
    """Reads and refreshes logins. A refresh token works once, so all processes share a refresh."""

    def __init__(self) -> None:
        self._turns: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(self, path: Path, token_url: str, rejected: str | None) -> Login:
        """`rejected` is an access token that the provider has just turned down."""
        path = path.resolve()
        async with self._turns[path]:
            # A thread cannot be cancelled, so the new tokens are saved even if the client leaves.
            return await asyncio.to_thread(_current, path, token_url, rejected)


def _current(path: Path, token_url: str, rejected: str | None) -> Login:
    if (login := _login_in(_read(path), path)).is_good(rejected):
        return login
    with locked(path.with_name(f"{path.name}.lock")):
        saved = _read(path)
        if (login := _login_in(saved, path)).is_good(rejected):
            return login
        granted = _refresh(token_url, text(saved["tokens"].get("refresh_token")), login)
        names = ("access_token", "refresh_token", "id_token")
        saved["tokens"] |= {name: granted[name] for name in names if granted.get(name)}
        saved["last_refresh"] = timestamp()
        write_private(path, msgspec.json.format(msgspec.json.encode(saved)))
        return _login_in(saved, path)


def _read(path: Path) -> Json:
    check_private(path)
    if (saved := object_in(decode_text(path.read_bytes(), errors="replace"))) is None:
        raise BylineError(f"{path} is not a valid JSON object. Run `codex login`.")
    return saved


def _login_in(saved: Json, path: Path) -> Login:
    tokens = obj(saved.get("tokens"))
    access = text(tokens.get("access_token"))
    claimed = obj(_claims(access).get("https://api.openai.com/auth")).get("chatgpt_account_id")
    account = text(tokens.get("account_id")) or text(claimed)
    if not (is_header_safe(access) and is_header_safe(account)):
        raise BylineError(f"{path} does not hold a ChatGPT login. Run `codex login`.")
    return Login(access, account)


def _refresh(url: str, refresh_token: str, login: Login) -> Json:
    client = text(_claims(login.access).get("client_id")) or _CODEX_CLIENT
    asked = {"client_id": client, "grant_type": "refresh_token", "refresh_token": refresh_token}
    request = urllib.request.Request(
        url, msgspec.json.encode(asked), {"content-type": "application/json"}
    )
    proxies = urllib.request.ProxyHandler(None if web_proxy(URL(url)) else {})
    try:
        # urllib follows no redirect with the body, which is where the token is.
        with urllib.request.build_opener(proxies).open(request, timeout=_PATIENCE_SECONDS) as reply:
            granted = object_in(reply.read(2**20).decode(errors="replace")) or {}
    except urllib.error.HTTPError as error:
        error.close()
        problem = f"The ChatGPT login could not be refreshed (HTTP {error.code})."
        if error.code >= 500 or error.code == 429:
            raise ModelError("server", problem) from None
        raise ModelError("auth", f"{problem} Run `codex login` again.") from None
    except (OSError, http.client.HTTPException):
        raise ModelError("unreachable", f"Cannot reach {url} to refresh the login.") from None
    if not text(granted.get("access_token")):
        raise ModelError("malformed", f"{url} gave no new token for the login.")
    return granted


def _claims(token: str) -> Json:
    try:
        return object_in(base64.urlsafe_b64decode(token.split(".")[1] + "==").decode()) or {}
    except (IndexError, ValueError):
        return {}
