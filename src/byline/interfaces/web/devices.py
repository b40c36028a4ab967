"""The Devices page: letting other devices reach Byline, pairing them and revoking them."""

import asyncio
from pathlib import Path
from typing import Any

import segno
from aiohttp import web
from markupsafe import Markup

from byline.core.config.devices import TLS_PORT, DeviceSettings, checked_devices
from byline.core.config.shape import WrongSetting
from byline.core.errors import BylineError, Conflict, UsageError
from byline.interfaces.web.pages import MANAGER, go_to, page, posted, reads, writes
from byline.server.api.auth import DEVICE, DEVICE_COOKIE
from byline.server.devices.access import ACCESS
from byline.server.devices.registry import PAIRING_MINUTES

routes = web.RouteTableDef()

_HERE = "/control/devices"
_LABELS = {
    "devices.listen": "Where to listen",
    "devices.address": "The address",
    "devices.certificate": "The certificate",
    "devices.key": "The key",
}


@routes.get(_HERE)
@reads
def devices_page(request: web.Request) -> web.Response:
    return _page(request, invitation=None)


@routes.post(f"{_HERE}/pair")
@writes
def invite(request: web.Request) -> web.Response:
    access = request.app[ACCESS]
    if not access.address:
        raise Conflict("No other device can reach Byline yet. Switch that on first.")
    invitation = access.registry.invite()
    picture = segno.make(invitation.link(access.address), micro=False).svg_inline(
        omitsize=True, light="#fff", title="The QR code"
    )
    return _page(request, invitation=invitation, qr=Markup(picture), minutes=PAIRING_MINUTES)


@routes.get(f"{_HERE}/pair")
@reads
def is_inviting(request: web.Request) -> web.Response:
    return web.json_response(request.app[ACCESS].registry.is_inviting())


@routes.post(f"{_HERE}/revoke")
async def revoke(request: web.Request) -> web.Response:
    access = request.app[ACCESS]
    (device,) = await posted(request, "id")
    access.spare_this_request()
    revoked = await asyncio.to_thread(access.registry.revoke, device)
    await access.cut_revoked()
    if DEVICE not in request or request[DEVICE].id != revoked.id:
        return go_to(_HERE)
    response = go_to("/pair")
    response.del_cookie(DEVICE_COOKIE, secure=True)
    return response


@routes.post(f"{_HERE}/access")
async def set_access(request: web.Request) -> web.Response:
    """A form with no fields switches it off."""
    access, config = request.app[ACCESS], request.app[MANAGER].services.home.config
    if access.options:
        raise Conflict("Byline was started with options for this, which the page cannot change.")
    given = await posted(request, *DeviceSettings.__struct_fields__)
    await access.change(_checked(DeviceSettings(*given), config.parent))
    return go_to(_HERE)


def _checked(given: DeviceSettings, folder: Path) -> DeviceSettings:
    try:
        return checked_devices(given, folder)
    except WrongSetting as error:
        key, _, problem = str(error).partition(" ")
        raise UsageError(f"{_LABELS[key]} {problem.replace('`', '')}") from None


def _page(request: web.Request, **facts: Any) -> web.Response:
    access = request.app[ACCESS]
    try:
        devices, problem = access.registry.devices(), access.problem
    except BylineError as error:
        devices, problem = [], str(error)
    return page(
        request,
        "devices.html",
        access=access,
        devices=devices,
        problem=problem,
        this=request[DEVICE].id if DEVICE in request else None,
        everywhere=f"0.0.0.0:{TLS_PORT}",
        **facts,
    )
