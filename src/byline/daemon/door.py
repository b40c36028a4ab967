"""Who may come in by the port: the holder of the API's token, or a browser that has signed in."""

import hmac
import secrets

from aiohttp import web

from byline.config import Home
from byline.config.keys import check_private
from byline.daemon.api import Handler, failure
from byline.daemon.relay import is_the_proxys
from byline.system.files import decode_text, write_private

_SIGN_IN = "/sign-in"
_OWN_NAMES = ("127.0.0.1", "localhost")
_STRANGER = (
    "Open the address that `byline serve` printed, or send `Authorization: Bearer` with the token "
    "in $BYLINE_HOME/api-token. A token for the proxy does not do."
)


class Door:
    def __init__(self, home: Home, port: int) -> None:
        self._token = _token(home)
        self._code = secrets.token_urlsafe(24)  # It may end up in a log, so it dies with us.
        self._cookie_name = f"byline-{port}"
        self._cookie = hmac.new(self._token.encode(), b"cookie", "sha256").hexdigest()
        self.url = f"http://127.0.0.1:{port}{_SIGN_IN}?code={self._code}"

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_the_proxys(request.path):  # It has tokens of its own.
            return await handler(request)
        if request.path == _SIGN_IN and _same(request.query.get("code"), self._code):
            return self._signed_in()
        bearer = request.headers.get("authorization", "").rpartition(" ")[2]
        has_token = _same(bearer, self._token)
        if not has_token and not _same(request.cookies.get(self._cookie_name), self._cookie):
            return failure(401, _STRANGER)
        if not has_token and not _is_from_our_own_page(request):
            return failure(403, "A browser may call the API only from Byline's own address.")
        return await handler(request)

    def _signed_in(self) -> web.Response:
        headers = {"location": "/", "cache-control": "no-store", "referrer-policy": "no-referrer"}
        response = web.Response(status=303, headers=headers)
        response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="Strict")
        return response


def _is_from_our_own_page(request: web.Request) -> bool:
    """A cookie goes along with any page's request to this host, whatever the page's port."""
    origin, own = request.headers.get("origin"), f"http://{request.host}"
    return (
        request.host.partition(":")[0] in _OWN_NAMES
        and request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        and (origin == own or (origin is None and request.method in ("GET", "HEAD")))
    )


def _same(offered: str | None, secret: str) -> bool:
    return hmac.compare_digest((offered or "").encode(errors="replace"), secret.encode())


def _token(home: Home) -> str:
    if home.api_token.exists():
        check_private(home.api_token)
        if token := decode_text(home.api_token.read_bytes(), "replace").strip():
            return token
    write_private(home.api_token, (token := secrets.token_hex(32)).encode() + b"\n")
    return token
