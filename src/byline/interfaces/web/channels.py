"""The Channels page: adding, pairing, testing and removing ways to reach the user."""

import secrets
from typing import Any, NamedTuple

from aiohttp import web
from markupsafe import Markup

from byline.core.errors import BylineError
from byline.interfaces.channels import manage
from byline.interfaces.channels.secrets import ChannelSecrets
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    page,
    posted,
    reads,
    render,
    whole_number,
)

routes = web.RouteTableDef()

_HERE = "/control/channels"
_SETTINGS = ("kind", "url", "user", "workspace", "model")
_TO_A_PAGE = 50


class Outcome(NamedTuple):
    """What is shown once, under one channel."""

    name: str
    tone: str = "good"
    text: str = ""
    secret: str | None = None
    pairing: manage.PairingCode | None = None
    qr: Markup | None = None


@routes.get(_HERE)
@reads
def channels_page(request: web.Request) -> web.Response:
    return _page(request)


@routes.get(f"{_HERE}/states")
@reads
def states(request: web.Request) -> web.Response:
    """For the script that keeps each channel's state up to date."""
    found = {
        it.name: {"html": render("channel_state.html", channel=it), "pairing": it.pairing}
        for it in _channels(request)
    }
    return web.json_response(found)


@routes.get(f"{_HERE}/sent")
@reads
def sent(request: web.Request) -> web.Response:
    name, most = request.query.get("name", ""), whole_number(request, "most") or _TO_A_PAGE
    found = manage.sent(database_of(request), request.app[MANAGER].services.home, name, most + 1)
    return page(request, "channel_sent.html", name=name, messages=found, most=most)


@routes.post(_HERE)
async def add(request: web.Request) -> web.Response:
    manager = request.app[MANAGER]
    name, address, token, secret = await posted(request, "name", "address", "token", "secret")
    written: dict[str, Any] = {it: form(request, it)[0].strip() for it in _SETTINGS}
    written["notify"] = [it for it in ("result", "failure", "approval") if form(request, it)[0]]
    given = ChannelSecrets(address, token, secret, *form(request, "password"))
    made = await manage.add(manager.services.home, manager.store, name, written, given)
    name = name.lower()
    if not address and not (await manager.store.reading(_is_paired, request, name)):
        return await _pairing(request, name)
    text = "Saved. Send it a test to see that it works."
    return await _shown(request, Outcome(name, text=text, secret=made))


@routes.post(f"{_HERE}/pair")
async def pair(request: web.Request) -> web.Response:
    return await _pairing(request, *await posted(request, "name"))


@routes.post(f"{_HERE}/test")
async def test(request: web.Request) -> web.Response:
    manager, (name,) = request.app[MANAGER], await posted(request, "name")
    try:
        await manage.send_test(manager.services.home, manager.store, name, is_served=True)
    except BylineError as error:
        return await _shown(request, Outcome(name, "bad", f"The test was not sent. {error}"))
    return await _shown(request, Outcome(name, text="A test message was sent."))


@routes.post(f"{_HERE}/remove")
async def remove(request: web.Request) -> web.Response:
    manager = request.app[MANAGER]
    await manage.remove(manager.services.home, manager.store, *await posted(request, "name"))
    return go_to(_HERE)


async def _pairing(request: web.Request, name: str) -> web.Response:
    import segno

    manager = request.app[MANAGER]
    try:
        code = await manage.pair(manager.services.home, manager.store, name, is_served=True)
    except BylineError as error:
        return await _shown(request, Outcome(name, "bad", str(error)))
    qr = segno.make(code.link, micro=False).svg_inline(omitsize=True, light="#fff")
    return await _shown(request, Outcome(name, pairing=code, qr=Markup(qr)))


async def _shown(request: web.Request, outcome: Outcome) -> web.Response:
    return await request.app[MANAGER].store.reading(_page, request, outcome)


def _page(request: web.Request, outcome: Outcome | None = None) -> web.Response:
    topic = f"https://ntfy.sh/byline-{secrets.token_hex(10)}"
    return page(request, "channels.html", channels=_channels(request), outcome=outcome, topic=topic)


def _channels(request: web.Request) -> list[manage.ChannelStatus]:
    return manage.list_channels(database_of(request), request.app[MANAGER].services.home, True)


def _is_paired(request: web.Request, name: str) -> bool:
    return any(it.name == name and it.person for it in _channels(request))
