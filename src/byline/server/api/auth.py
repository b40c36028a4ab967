"""Who may come in: the holder of the API's token, a signed-in browser or a paired device.

A browser sends a host's cookies to all its ports. So its cookie is kept under a secret host name,
and 127.0.0.1 keeps only that name, in `localStorage`, which belongs to one port.
"""

import hmac
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from aiohttp import web

from byline.core.config import Home
from byline.core.config.keys import check_private
from byline.core.system.files import decode_text, locked, write_private
from byline.server.api import hosts
from byline.server.api.errors import failure
from byline.server.api.relay import is_the_proxys
from byline.server.api.request import Handler
from byline.server.devices.access import ACCESS
from byline.server.devices.registry import Device

SIGNED_IN = web.RequestKey("signed_in", bool)
DEVICE_COOKIE = "__Host-byline"
DEVICE = web.RequestKey("device", Device)  # Set on a paired device's request.

_SIGN_IN = "/sign-in"
_LOOPBACK = ("127.0.0.1", "localhost")
_COOKIE_SECONDS = 30 * 86_400
_RETURNING = "returning"  # In place of a credential: this browser knows the secret name.
_ELSEWHERE = "This came by way of another site, so it is refused. Type Byline's address yourself."
_UNPAIRED = "This device is not paired, or no longer. Load the page again to pair it."
_STRANGER = (
    "Open the address that `byline serve` printed, or send `Authorization: Bearer` with the token "
    "in $BYLINE_HOME/api-token. A token for the proxy does not do."
)


@dataclass(frozen=True)
class Screen:
    """What a browser is shown in place of the page that it asked for."""

    kind: Literal["signed_out", "refused", "signing_in", "returning"]
    status: int
    browser_origin: str = ""  # Only for one that has just shown the code.


# The web page supplies these two.
SHOW_SCREEN = web.AppKey[Callable[[web.Request, Screen], web.Response]]("show_screen")
OPEN_PATHS = web.AppKey("open_paths", frozenset[str])  # They hold nothing of the user's.


class AuthMiddleware:
    """Checks each request's token or cookie, and signs browsers in."""

    def __init__(self, home: Home, port: int) -> None:
        self._token = _token(home)
        self._code = secrets.token_urlsafe(24)  # It may end up in a log, so it dies with us.
        self._cookie_name = f"byline-{port}"
        self._browser_host = f"{self._derived('host')[:24]}.{hosts.BROWSER_DOMAIN}"
        self._cookies = dict.fromkeys(_LOOPBACK, self._derived("client"))
        self._cookies[self._browser_host] = self._derived("browser")
        self.url = f"http://127.0.0.1:{port}{_SIGN_IN}?code={self._code}"

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_remote = hosts.is_remote(request)
        if is_remote and request.path in ("/healthz", "/metrics"):  # They can do without a token.
            return web.Response(status=404)
        if is_the_proxys(request.path):  # It has tokens of its own.
            return await handler(request)
        if request.path == "/favicon.ico":  # Browsers ask for it unprompted, signed in or not.
            return web.Response(
                status=204, headers={"cross-origin-resource-policy": "cross-origin"}
            )
        has_code = request.path == _SIGN_IN and _same(request.query.get("code"), self._code)
        if has_code and not is_remote:
            return self._sign_in(request)
        bearer = request.headers.get("authorization", "").rpartition(" ")[2]
        if request.path in request.app[OPEN_PATHS]:
            return await handler(request)
        if not _same(bearer, self._token):
            refusal = await _check_device(request) if is_remote else self._check_cookie(request)
            if refusal is not None:
                return refusal
        request[SIGNED_IN] = True
        return await handler(request)

    def _check_cookie(self, request: web.Request) -> web.Response | None:
        name, _ = hosts.name_and_port(request)
        cookie = request.cookies.get(self._cookie_name)
        if name not in self._cookies:  # A stranger's name can be made to resolve to this machine.
            return _refusal(request, 403 if cookie else 401)
        if not _same(cookie, self._cookies[name]):
            if cookie == _RETURNING and name in _LOOPBACK and hosts.is_navigation(request):
                return request.app[SHOW_SCREEN](request, Screen("returning", 200))
            return _refusal(request, 401)
        # The step from 127.0.0.1 counts as a link from another site. No other site knows the name.
        is_returning = name == self._browser_host and hosts.is_navigation(request)
        return None if is_returning or hosts.is_from_own_page(request) else _refusal(request, 403)

    def _sign_in(self, request: web.Request) -> web.Response:
        name, port = hosts.name_and_port(request)
        if name not in self._cookies:
            return _refusal(request, 403)
        # `shared` is the choice of somebody whose browser cannot resolve the secret name.
        if name in _LOOPBACK and hosts.is_navigation(request) and "shared" not in request.query:
            screen = Screen("signing_in", 200, f"http://{self._browser_host}{port}")
            response, value = request.app[SHOW_SCREEN](request, screen), _RETURNING
        else:
            response = web.Response(status=303, headers={"location": "/"})
            value = self._cookies[name]
        response.headers["referrer-policy"] = "no-referrer"
        response.set_cookie(
            self._cookie_name,
            value,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="Strict" if value == self._cookies["127.0.0.1"] else "Lax",
        )
        return response

    def _derived(self, purpose: str) -> str:
        return hmac.new(self._token.encode(), purpose.encode(), "sha256").hexdigest()


@web.middleware
async def mark_remote(request: web.Request, handler: Handler) -> web.StreamResponse:
    access = request.app[ACCESS]
    if access.is_shut_out(request) and request.transport:
        request.transport.abort()  # As a new connection would fail.
        return web.Response(status=503)
    if origin := access.public_origin(request):
        request[hosts.PUBLIC_ORIGIN] = origin
    return await handler(request)


async def _check_device(request: web.Request) -> web.Response | None:
    credential = request.cookies.get(DEVICE_COOKIE)
    if not (credential and (device := await request.app[ACCESS].admit(request, credential))):
        return _refusal(request, 401)
    if not (hosts.is_from_own_page(request) or hosts.is_link_to_page(request)):
        return _refusal(request, 403)
    request[DEVICE] = device
    return None


def _refusal(request: web.Request, status: int) -> web.Response:
    if "text/html" in request.headers.get("accept", ""):
        screen = Screen("signed_out" if status == 401 else "refused", status)
        return request.app[SHOW_SCREEN](request, screen)
    if status == 401:
        is_device = hosts.is_remote(request) and "authorization" not in request.headers
        return failure("unauthorized", _UNPAIRED if is_device else _STRANGER)
    return failure("forbidden", _ELSEWHERE)


def _same(offered: str | None, secret: str) -> bool:
    return hmac.compare_digest((offered or "").encode(errors="replace"), secret.encode())


def _token(home: Home) -> str:
    with locked(home.root / ".api-token.lock"):  # Two daemons may start at once.
        return _read_or_make_token(home)


def _read_or_make_token(home: Home) -> str:
    if home.api_token.exists():
        check_private(home.api_token)
        if token := decode_text(home.api_token.read_bytes(), "replace").strip():
            return token
    write_private(home.api_token, (token := secrets.token_hex(32)).encode() + b"\n")
    return token
