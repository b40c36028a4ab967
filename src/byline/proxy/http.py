"""How the proxy reaches other hosts."""

import urllib.request
from functools import lru_cache

import aiohttp
from yarl import URL

from byline import __version__
from byline.core import hosts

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
    host, proxies = url.host or "", urllib.request.getproxies()
    # urllib reads no ranges or ports, but only it knows the exceptions in macOS's settings.
    is_listed = hosts.bypasses_proxy(host, url.port, proxies.get("no", ""))
    return None if is_listed or urllib.request.proxy_bypass(host) else proxies.get(url.scheme)
