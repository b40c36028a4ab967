"""How the proxy reaches other hosts."""

import ipaddress
import urllib.request
from functools import lru_cache

import aiohttp
from yarl import URL

from byline import __version__

HEADERS = {"user-agent": f"byline/{__version__}"}


def http_session(reuse: bool = True) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=not reuse),
        cookie_jar=aiohttp.DummyCookieJar(),  # Two accounts with one vendor share nothing.
        headers=HEADERS,
        timeout=aiohttp.ClientTimeout(total=None),
    )


@lru_cache(maxsize=256)
def web_proxy(url: URL) -> str | None:
    """The environment's proxy for `url`. aiohttp's `trust_env` would bring in ~/.netrc too."""
    host = url.host or ""
    try:
        loopback = ipaddress.ip_address(host).is_loopback
    except ValueError:
        loopback = host == "localhost"
    if loopback or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(url.scheme)
