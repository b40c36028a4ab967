"""Reading a store's profile, and agreeing on a version, a transport and capabilities."""

import re

import httpx2

from byline.agent.shopping.ucp import protocol, replies
from byline.agent.shopping.ucp.errors import NotSent, NoUcp, ReplyLost
from byline.agent.shopping.ucp.fields import Json, part, parts, text, texts
from byline.agent.shopping.ucp.http import (
    check_secure,
    exchange,
    json_object,
    origin,
    parse_address,
)
from byline.agent.shopping.ucp.model import Merchant, Transport

_MOST_REDIRECTS = 3


async def discover(
    http: httpx2.AsyncClient, written: httpx2.URL, transport: Transport | None, timeout: float
) -> Merchant:
    """Its requests carry no credentials. It fails only with `NotSent`."""
    store = origin(written)
    profile = await _fetch(http, f"{store}/.well-known/ucp", written, timeout)
    current = text(part(profile, "ucp"), "version")
    others = part(part(profile, "ucp"), "supported_versions")
    version = max({current, *others}.intersection(protocol.VERSIONS), default=None)
    if version is None:
        dates = [it for it in (current, *others) if re.fullmatch(r"\d{4}-\d\d-\d\d", it)]
        raise NoUcp(
            f"{store} speaks UCP {', '.join(dates[:5]) or 'of an unknown version'}, "
            f"and Byline speaks {', '.join(protocol.VERSIONS)}."
        )
    if version != current:
        profile = await _fetch(http, text(others, version), written, timeout)
        if text(part(profile, "ucp"), "version") != version:
            raise NoUcp(f"The profile that {store} lists for UCP {version} is of another version.")
    endpoints = _endpoints(part(profile, "ucp"), version)
    wanted: tuple[Transport, ...] = (transport,) if transport else ("rest", "mcp")
    chosen = next((it for it in wanted if endpoints.get(it)), None)
    if chosen is None:
        raise NoUcp(f"{store} offers no shopping over {' or '.join(map(str.upper, wanted))}.")
    check_secure(endpoint := parse_address(endpoints[chosen]), written)
    return Merchant(
        origin=store,
        endpoint=origin(endpoint) + endpoint.raw_path.decode(),
        version=version,
        transport=chosen,
        capabilities=_shared_capabilities(part(profile, "ucp"), version),
        payment_handlers=replies.payment_handlers(profile),
    )


async def _fetch(
    http: httpx2.AsyncClient, address: str, written: httpx2.URL, timeout: float
) -> Json:
    store = origin(written)
    for _ in range(_MOST_REDIRECTS + 1):  # As from example.com to www.example.com.
        check_secure(url := parse_address(address), written)
        try:
            reply = await exchange(http, http.build_request("GET", url), timeout)
        except ReplyLost as error:
            raise NotSent(str(error)) from None
        if reply.status in (301, 302, 303, 307, 308) and "location" in reply.headers:
            address = str(url.join(reply.headers["location"]))
            continue
        if reply.status >= 500 or reply.status in (408, 429):
            raise NotSent(f"{store} is not available just now (status {reply.status}).")
        profile = json_object(reply.body)
        if reply.status != 200 or not part(profile, "ucp"):
            found = "no profile" if reply.status == 200 else f"status {reply.status}"
            raise NoUcp(f"{store} has no UCP: /.well-known/ucp gives {found}.")
        return profile
    raise NoUcp(f"{store} has no UCP: /.well-known/ucp keeps redirecting.")


def _endpoints(ucp: Json, version: str) -> dict[str, str]:
    services = part(ucp, "services")
    if single := part(services, protocol.SERVICE):  # The first version's form.
        return {it: text(part(single, it), "endpoint") for it in single}
    return {
        text(it, "transport"): text(it, "endpoint")
        for it in reversed(parts(services, protocol.SERVICE))
        if text(it, "version") in (version, "")
    }


def _shared_capabilities(ucp: Json, version: str) -> frozenset[str]:
    by_name = part(ucp, "capabilities")
    listed = [(name, it) for name in by_name for it in parts(by_name, name)]
    listed += [(text(it, "name"), it) for it in parts(ucp, "capabilities")]
    ours = {f"{protocol.SERVICE}.{it}": it for it in protocol.capabilities(version)}
    shared = {name: it for name, it in listed if name in ours and it.get("version") == version}
    while orphans := [name for name, it in shared.items() if _is_orphan(it, shared)]:
        for name in orphans:
            del shared[name]
    return frozenset(ours[name] for name in shared)


def _is_orphan(capability: Json, shared: dict[str, Json]) -> bool:
    parents = [it for it in (text(capability, "extends"), *texts(capability, "extends")) if it]
    return bool(parents) and shared.keys().isdisjoint(parents)
