"""The names under which the daemon is reached, and which of them a request used."""

import re

from aiohttp import web

# Browsers resolve every name under it to this machine. Previews are directly under `localhost`.
BROWSER_DOMAIN = "byline.localhost"
# Set on a request that came over TLS or by the user's proxy.
PUBLIC_ORIGIN = web.RequestKey("public_origin", str)

_HOST = re.compile(r"(.*?)(:[0-9]{1,5})?", re.DOTALL)


def name_and_port(request: web.Request) -> tuple[str, str]:
    """The port has its colon, or is empty. Behind a tunnel it need not be the daemon's."""
    found = _HOST.fullmatch(request.host.lower())
    assert found
    return found[1], found[2] or ""


def is_remote(request: web.Request) -> bool:
    return PUBLIC_ORIGIN in request


def origin_of(request: web.Request) -> str:
    """As the browser has it. On this machine that holds a secret: see `address_of`."""
    return request.get(PUBLIC_ORIGIN) or f"http://{request.host}"


def address_of(request: web.Request) -> str:
    """An origin that leads the same browser to Byline, and that others may be told."""
    name, port = name_and_port(request)
    if name.endswith(f".{BROWSER_DOMAIN}") and not is_remote(request):
        return f"http://127.0.0.1{port}"
    return origin_of(request)


def origin_pattern(request: web.Request) -> str:
    """The browser's origin without its secret, for a policy that a stranger's page can read."""
    name, port = name_and_port(request)
    is_secret = name.endswith(f".{BROWSER_DOMAIN}")
    return f"http://*.{BROWSER_DOMAIN}{port}" if is_secret else origin_of(request)


def is_navigation(request: web.Request) -> bool:
    """Whether a browser is loading this into a tab."""
    if destination := request.headers.get("sec-fetch-dest"):
        # A service worker that passes a navigation on may leave only its mode.
        is_navigating = request.headers.get("sec-fetch-mode") == "navigate"
        return request.method == "GET" and is_navigating and destination in ("document", "empty")
    return request.method == "GET" and "upgrade-insecure-requests" in request.headers


def is_from_own_page(request: web.Request) -> bool:
    """A cookie goes along with any page's request to its host, whatever the page's port."""
    origin = request.headers.get("origin")
    return request.headers.get("sec-fetch-site", "none") in ("none", "same-origin") and (
        origin == origin_of(request) or (origin is None and request.method in ("GET", "HEAD"))
    )


def is_link_to_page(request: web.Request) -> bool:
    """The site that holds such a link can neither read the page nor change anything by it."""
    return is_navigation(request) and not request.path.startswith("/api/")
