"""Who may come in by the port: the holder of the API's token, or a browser that has signed in."""

import hmac
import re
import secrets

from aiohttp import web

from byline.core.config import Home
from byline.core.config.keys import check_private
from byline.core.system.files import decode_text, write_private
from byline.server.api.errors import failure
from byline.server.api.relay import is_the_proxys
from byline.server.api.request import Handler

_SIGN_IN = "/sign-in"
_ELSEWHERE = "This came by way of another site, so it is refused. Type Byline's address yourself."
_SIGNED_OUT = "To sign in, open the address that <code>byline serve</code> printed when it started."
_FOR_A_PERSON = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
    '<meta name="color-scheme" content="light dark"><title>Byline</title><h1>Byline</h1><p>{}'
)
_COOKIE_SECONDS = 30 * 86_400
_STRANGER = (
    "Open the address that `byline serve` printed, or send `Authorization: Bearer` with the token "
    "in $BYLINE_HOME/api-token. A token for the proxy does not do."
)


class AuthMiddleware:
    """Checks each request's token or cookie, and signs browsers in."""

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
        if request.path == "/favicon.ico":  # Browsers ask for it unprompted, signed in or not.
            return web.Response(status=204)
        if request.path == _SIGN_IN and _same(request.query.get("code"), self._code):
            return (
                self._signed_in(request)
                if _is_our_name(request)
                else _refusal(request, 403, _ELSEWHERE)
            )
        bearer = request.headers.get("authorization", "").rpartition(" ")[2]
        has_token = _same(bearer, self._token)
        if not has_token and not _same(request.cookies.get(self._cookie_name), self._cookie):
            return _refusal(request, 401, _STRANGER)
        if not has_token and not _is_from_our_own_page(request):
            return _refusal(request, 403, _ELSEWHERE)
        return await handler(request)

    def _signed_in(self, request: web.Request) -> web.Response:
        headers = {"location": "/", "cache-control": "no-store", "referrer-policy": "no-referrer"}
        response = web.Response(status=303, headers=headers)
        if request.headers.get("sec-fetch-site", "none") != "none":
            # A browser keeps a strict cookie from a redirect that began on another site.
            onward = '<meta http-equiv="refresh" content="0; url=/">'
            response = web.Response(text=onward, content_type="text/html", headers=headers)
        response.set_cookie(
            self._cookie_name,
            self._cookie,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="Strict",
        )
        return response


def _refusal(request: web.Request, status: int, reason: str) -> web.Response:
    is_a_person = "text/html" in request.headers.get("accept", "")
    if not is_a_person:
        return failure("unauthorized" if status == 401 else "forbidden", reason)
    text = _FOR_A_PERSON.format(_SIGNED_OUT if status == 401 else reason)
    return web.Response(status=status, text=text, content_type="text/html")


def _is_our_name(request: web.Request) -> bool:
    """A stranger's name can be made to resolve to this machine."""
    return re.fullmatch(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", request.host) is not None


def _is_from_our_own_page(request: web.Request) -> bool:
    """A cookie goes along with any page's request to this host, whatever the page's port."""
    origin, own = request.headers.get("origin"), f"http://{request.host}"
    return (
        _is_our_name(request)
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
