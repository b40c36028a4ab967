"""Web search, through the JSON API of a SearXNG instance."""

from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct

from byline.core import hosts
from byline.core.errors import BylineError
from byline.sandbox.network.gate import Gate, NetworkAttempt, Refused

_ADVICE = {
    403: " SearXNG does that until json is added to search.formats in its settings.yml.",
    429: " Its limiter takes Byline for a bot. Add this machine to pass_ip in its limiter.toml.",
}


class SearchHit(Struct, frozen=True):
    """One result of a web search."""

    title: str
    url: str
    snippet: str


class _Result(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Reply(msgspec.Struct):
    results: list[_Result]
    unresponsive_engines: list[tuple[str, str]] = []


async def search(query: str, engine: str, log: Callable[[NetworkAttempt], None]) -> list[SearchHit]:
    from byline.sandbox.network import download

    if not query.strip():
        raise BylineError("There is nothing to search for.")
    try:
        parts = urlsplit(engine)
        host = hosts.canonical(parts.hostname or "")
    except ValueError:
        raise BylineError("The search engine needs an http:// or https:// address.") from None
    path = parts.path.rstrip("/").removesuffix("/search") + "/search"
    url = parts._replace(path=path, query=urlencode({"q": query, "format": "json"})).geturl()
    try:
        got = await download.get(url, Gate(lambda: [host], _deny, log), "application/json")
    except Refused:
        raise BylineError(f"The search engine at {host} redirects to another host.") from None
    if got.status >= 300:
        advice = _ADVICE.get(got.status, "")
        raise BylineError(f"The search engine at {host} answered with status {got.status}.{advice}")
    try:
        reply = msgspec.json.decode(got.data, type=_Reply)
    except (msgspec.DecodeError, UnicodeError):
        raise BylineError(f"The search engine at {host} did not answer as SearXNG does.") from None
    hits = [SearchHit(r.title or r.url, r.url, r.content or "") for r in reply.results if r.url]
    if not hits and reply.unresponsive_engines:
        failures = ", ".join(f"{name} ({why})" for name, why in reply.unresponsive_engines)
        raise BylineError(f"SearXNG found nothing, and these sources failed: {failures}.")
    return hits


async def _deny(host: str) -> bool:
    return False
