"""OAuth sign-ins that the page begins, and the address to which a provider sends the browser."""

import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from aiohttp import web

from byline.agent.mail import accounts as mail
from byline.agent.mcp import manage
from byline.agent.mcp.access import Access
from byline.core.errors import BylineError, UsageError
from byline.interfaces.web.markup import web_host
from byline.interfaces.web.pages import link, render
from byline.server.api.hosts import address_of, is_remote
from byline.server.api.request import Handler
from byline.server.devices.access import ACCESS

CALLBACK = "/oauth/callback"  # For a client that the user registers.

_SECONDS = 1800


@dataclass(frozen=True)
class SignIn:
    """One that waits for the browser to come back."""

    kind: str
    name: str
    url: str
    page: str  # The address at which it was begun.
    comes_back: bool  # Otherwise the user has to paste the address.
    finish: Callable[[str], Awaitable[object]]
    expires: float = field(default_factory=lambda: time.time() + _SECONDS)


WAITING = web.AppKey("sign_ins", dict[tuple[str, str], SignIn])  # By kind and name.


def waiting(request: web.Request) -> dict[tuple[str, str], SignIn]:
    return {key: it for key, it in request.app[WAITING].items() if time.time() < it.expires}


async def begin_for_connector(request: web.Request, access: Access, name: str) -> None:
    page, options = address_of(request), manage.entry_named(access, name).oauth
    redirect = options.redirect_uri or (
        manage.FIXED_REDIRECT
        if options.has_fixed_redirect
        else page + "/oauth/{issuer_hash}/callback"
    )
    url = await manage.begin_sign_in(access, name, redirect)

    async def finish(callback: str) -> None:
        await manage.finish_sign_in(access, callback)

    comes_back = redirect.startswith(f"{page}/oauth/")
    _keep(request, SignIn("connector", name, url, page, comes_back, finish))


async def begin_for_mail(request: web.Request, access: Access, name: str) -> None:
    home, store = access.home, access.store
    # As in the terminal, so that one registration serves both. Providers ignore a loopback port.
    is_microsoft = mail.settings_of(home, name).provider in ("outlook", "microsoft365")
    comes_back = not is_remote(request)  # On a phone, that address is the phone's own.
    port = request.url.port if comes_back else request.app[ACCESS].port
    redirect = f"http://{'localhost' if is_microsoft else '127.0.0.1'}:{port}/"
    pending = await mail.begin_sign_in(home, store, name, redirect)

    async def finish(callback: str) -> None:
        await mail.finish_sign_in(home, store, name, pending, callback)

    _keep(request, SignIn("mail", name, pending.url, address_of(request), comes_back, finish))


async def finish_sign_in(request: web.Request, callback: str) -> SignIn:
    """Nothing is read or sent unless `callback` has the state of a sign-in. That works once."""
    state = _state_in(callback)
    for key, it in waiting(request).items():
        if state and secrets.compare_digest(state, _state_in(it.url)):
            del request.app[WAITING][key]
            await it.finish(callback)
            return it
    raise UsageError(
        "That address is not the answer to a sign-in that is under way. "
        "Begin again, on the Connectors page."
    )


@web.middleware
async def callback(request: web.Request, handler: Handler) -> web.StreamResponse:
    """It comes from another site, and so without the cookie. It shows nothing of the user's."""
    is_ours = request.path.startswith("/oauth/") or (
        request.path == "/" and "state" in request.query
    )
    if not (is_ours and request.method == "GET"):
        return await handler(request)
    try:
        done = await finish_sign_in(request, address_of(request) + request.raw_path)
    except BylineError as error:
        status, text = 400, render("signed_in.html", problem=str(error), onward="")
    else:
        # Not a redirect: a browser keeps a strict cookie from one that began on another site.
        onward = done.page + link("/control/connectors", signed_in=f"{done.kind}/{done.name}")
        status, text = 200, render("signed_in.html", problem="", onward=onward)
    headers = {"referrer-policy": "no-referrer"}
    return web.Response(status=status, text=text, content_type="text/html", headers=headers)


def _keep(request: web.Request, sign_in: SignIn) -> None:
    if not web_host(sign_in.url):
        raise BylineError(f"{sign_in.name} names no web address to sign in at.")
    request.app[WAITING][sign_in.kind, sign_in.name] = sign_in


def _state_in(address: str) -> bytes:
    query = dict(parse_qsl(address.partition("?")[2].partition("#")[0]))
    return query.get("state", "").encode(errors="replace")
