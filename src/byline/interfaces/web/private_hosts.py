"""Listing a local or private host that a tool was refused, since no approval can open one."""

from ipaddress import ip_address
from typing import NamedTuple

from aiohttp import web

from byline.agent.details import RefusedHost
from byline.agent.entries import Entry, ToolFinished
from byline.agent.session import load_entries
from byline.core import hosts
from byline.core.config import Settings
from byline.core.config.load import change_settings
from byline.core.errors import NotFound
from byline.interfaces.web.pages import (
    MANAGER,
    database_of,
    form,
    go_to,
    session_of,
    settings_of,
    writes,
)

routes = web.RouteTableDef()


class Offer(NamedTuple):
    """A host that the page offers to list, or to take off the list again."""

    entry: str  # With its port, so that it opens no other.
    address: str | None  # If that is not what it is named by.
    is_listed: bool


def offers(result: Entry, settings: Settings) -> list[Offer]:
    refused = result.refused if isinstance(result, ToolFinished) else ()
    return [
        Offer(entry, None if it.address == it.host else it.address, entry in settings.network.allow)
        for it in refused
        if it.needs_listing and not _may_hold_credentials(it)
        for entry in [hosts.join(it.host, it.port)]
    ]


@routes.post("/c/{id}/hosts/{position:[0-9]{1,9}}")
@writes
def list_host(request: web.Request) -> web.Response:
    session, position = session_of(request).id, int(request.match_info["position"])
    (entry, is_wanted), settings = form(request, "entry", "listed"), settings_of(request)
    results = load_entries(database_of(request), session, position, position + 1)
    if not any(it.entry == entry for result in results for it in offers(result, settings)):
        raise NotFound("That step was not refused such a host.")
    others = [it for it in settings.network.allow if it != entry]
    allowed = [*others, entry] if is_wanted else others
    change_settings(request.app[MANAGER].services.home.config, {("network", "allow"): allowed})
    return go_to(f"/c/{session}")


def _may_hold_credentials(refused: RefusedHost) -> bool:
    """A cloud's metadata service hands out the machine's keys, which must not be a click away."""
    is_link_local = bool(refused.address and ip_address(refused.address).is_link_local)
    return is_link_local or refused.host.partition(".")[0] in ("metadata", "instance-data")
