"""What a new device uses: the form that takes its code, and the authority's certificate."""

import asyncio

from aiohttp import web

from byline.core.errors import UsageError
from byline.interfaces.web import signed_out
from byline.interfaces.web.pages import go_to, posted
from byline.server.api import hosts
from byline.server.api.auth import DEVICE_COOKIE, Screen
from byline.server.devices.access import ACCESS
from byline.server.devices.registry import TooManyGuesses

routes = web.RouteTableDef()

_PAIR, _AUTHORITY = "/pair", "/byline-authority.crt"
OPEN_PATHS = frozenset({_PAIR, _AUTHORITY})

_LONGEST_FORM = 4096
_COOKIE_SECONDS = 400 * 86_400  # The most that browsers allow.


@routes.get(_PAIR)
async def form(request: web.Request) -> web.Response:
    if not hosts.is_remote(request):
        return go_to("/control/devices")
    return signed_out.show(request, Screen("signed_out", 200))


@routes.post(_PAIR)
async def pair(request: web.Request) -> web.Response:
    if not (hosts.is_remote(request) and hosts.is_from_own_page(request)):
        return signed_out.show(request, Screen("refused", 403))
    registry, name = request.app[ACCESS].registry, ""
    try:
        code, name = await posted(request.clone(client_max_size=_LONGEST_FORM), "code", "name")
        credential = await asyncio.to_thread(registry.pair, code, name)
    except UsageError as error:
        screen = Screen("signed_out", 429 if isinstance(error, TooManyGuesses) else 400)
        return signed_out.show(request, screen, str(error), name)
    if earlier := await asyncio.to_thread(registry.find, request.cookies.get(DEVICE_COOKIE, "")):
        await asyncio.to_thread(registry.revoke, earlier.id)  # Its cookie is being replaced.
    response = go_to("/")
    # Lax, so that a link in a notification opens its conversation.
    response.set_cookie(
        DEVICE_COOKIE,
        credential,
        max_age=_COOKIE_SECONDS,
        secure=True,
        httponly=True,
        samesite="Lax",
    )
    return response


@routes.get(_AUTHORITY)
async def authority(request: web.Request) -> web.Response:
    if not (found := request.app[ACCESS].authority):
        return web.Response(status=404, text="Byline is using no certificate of its own.")
    return web.Response(body=found.public_bytes, content_type="application/x-x509-ca-cert")
