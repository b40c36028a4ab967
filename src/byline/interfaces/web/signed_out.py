"""The screens of a browser that has not signed in. They hold nothing of the user's."""

from aiohttp import web

from byline.interfaces.web.pages import POLICY, render
from byline.server.api import hosts
from byline.server.api.auth import Screen
from byline.server.devices.access import ACCESS
from byline.server.devices.registry import LONGEST_NAME

# The first that a browser's description holds names its device, until the user does.
_KINDS = {
    "iPhone": "iPhone", "iPad": "iPad", "Android": "Android phone", "Macintosh": "Mac",
    "Windows": "Windows PC", "CrOS": "Chromebook", "Linux": "Linux computer",
}  # fmt: skip

FRAME_FILES = ("base.css", "parts.css", "signed_out.css", "theme.js", "icon.svg")
OPEN_PATHS = frozenset(f"/static/{name}" for name in (*FRAME_FILES, "sign_in.js", "pair.js"))


def show(request: web.Request, screen: Screen, problem: str = "", name: str = "") -> web.Response:
    if screen.kind == "signed_out" and hosts.is_remote(request):
        agent = request.headers.get("user-agent", "")
        text = render(
            "pair.html",
            problem=problem,
            name=name or next((kind for word, kind in _KINDS.items() if word in agent), ""),
            longest_name=LONGEST_NAME,
            has_authority=request.app[ACCESS].authority is not None,
        )
    else:
        text = render("signed_out.html", screen=screen, is_own=hosts.is_from_own_page(request))
    response = web.Response(status=screen.status, text=text, content_type="text/html")
    if screen.browser_origin:  # Its script tries whether that name resolves.
        response.headers["content-security-policy"] = POLICY.replace(
            "connect-src 'self'", f"connect-src {screen.browser_origin}"
        )
    return response
