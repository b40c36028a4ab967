"""The screens of a browser that has not signed in. They hold nothing of the user's."""

from aiohttp import web

from byline.interfaces.web.pages import POLICY, render
from byline.server.api import hosts
from byline.server.api.auth import Screen

_FILES = ("base.css", "parts.css", "signed_out.css", "theme.js", "sign_in.js", "icon.svg")
OPEN_PATHS = frozenset(f"/static/{name}" for name in _FILES)


def show(request: web.Request, screen: Screen) -> web.Response:
    text = render("signed_out.html", screen=screen, is_own=hosts.is_from_own_page(request))
    response = web.Response(status=screen.status, text=text, content_type="text/html")
    if screen.browser_origin:  # Its script tries whether that name resolves.
        response.headers["content-security-policy"] = POLICY.replace(
            "connect-src 'self'", f"connect-src {screen.browser_origin}"
        )
    return response
