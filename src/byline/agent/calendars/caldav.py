"""The part of CalDAV (RFC 4791) that finds an account's calendars and reads their events."""

import asyncio
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from byline.agent.calendars import ical, multistatus
from byline.agent.calendars.connection import Connection
from byline.agent.calendars.events import Window
from byline.agent.calendars.multistatus import CALDAV, DAV, Response
from byline.core.errors import BylineError
from byline.core.text import visible

_NAMESPACES = 'xmlns:D="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav"'
_PROPERTIES = (
    f"<D:propfind {_NAMESPACES}><D:prop><D:resourcetype/><D:displayname/>"
    "<D:current-user-principal/><D:current-user-privilege-set/><C:calendar-home-set/>"
    "<C:calendar-user-address-set/><C:supported-calendar-component-set/></D:prop></D:propfind>"
)
_QUERY = (
    f"<C:calendar-query {_NAMESPACES}><D:prop><D:getetag/><C:calendar-data/></D:prop><C:filter>"
    '<C:comp-filter name="VCALENDAR"><C:comp-filter name="VEVENT">{range}</C:comp-filter>'
    "</C:comp-filter></C:filter></C:calendar-query>"
)
_MOST_HOMES = 5


@dataclass(frozen=True)
class Calendar:
    """One collection of events, or a feed."""

    account: str
    label: str  # The account's name, and its own after a slash if the account has several.
    url: str  # Empty for a feed.
    is_writable: bool
    own_addresses: frozenset[str]  # The user's, by which a declined invitation is known.


@dataclass(frozen=True)
class Resource:
    """One event with all its occurrences, or a whole feed."""

    url: str
    etag: str
    data: bytes


async def discover(connection: Connection) -> list[Calendar]:
    account = connection.account
    own = {it.lower() for it in (account.user, account.email) if "@" in it}
    if account.is_feed:
        return [Calendar(account.name, account.name, "", False, frozenset(own))]
    # Nextcloud is often installed in a folder, or without the well-known redirect.
    places = [account.url, f"{account.url.rstrip('/')}/remote.php/dav/"]
    # Only from a root: the mistyped address of one calendar must not open all the others.
    if not urlsplit(account.url).path.strip("/"):
        places.insert(1, connection.join(account.url, "/.well-known/caldav"))
    for place in places:
        found, addresses = await _calendars_from(connection, place)
        if found:
            return _labelled(account.name, found, frozenset(own | addresses))
    raise BylineError(
        f"No calendar was found at the address of {account.name}. Check its url and user. If it "
        "is a read-only address of an .ics file, set `feed = true`."
    )


async def _calendars_from(connection: Connection, url: str) -> tuple[list[Response], set[str]]:
    """From a calendar, a home, a principal or a root. Also the user's mail addresses."""
    here = await _properties(connection, url, depth=1)
    found, principal = _event_calendars(here), here
    if named := [href for it in here for href in it.hrefs(f"{DAV}current-user-principal")]:
        principal = await _properties(connection, connection.join(here[0].href, named[0]), 0)
    if principal and not any(map(_is_calendar, here)):
        homes = [href for it in principal for href in it.hrefs(f"{CALDAV}calendar-home-set")]
        for home in homes[:_MOST_HOMES]:
            url = connection.join(principal[0].href, home)
            found += _event_calendars(await _properties(connection, url, depth=1))
    addresses = (
        href for it in principal for href in it.hrefs(f"{CALDAV}calendar-user-address-set")
    )
    return found, {it.lower().removeprefix("mailto:") for it in addresses}


def _event_calendars(responses: list[Response]) -> list[Response]:
    def holds_events(it: Response) -> bool:
        kinds = it.within(f"{CALDAV}supported-calendar-component-set", f"{CALDAV}comp")
        return not kinds or any(kind.get("name", "").upper() == "VEVENT" for kind in kinds)

    return [it for it in responses if _is_calendar(it) and holds_events(it)]


def _is_calendar(response: Response) -> bool:
    return bool(response.within(f"{DAV}resourcetype", f"{CALDAV}calendar"))


def _labelled(account: str, found: list[Response], own: frozenset[str]) -> list[Calendar]:
    calendars: dict[str, Calendar] = {}
    for url, it in sorted({it.href.rstrip("/"): it for it in found}.items()):
        name = it.text(f"{DAV}displayname") or unquote(url)
        name = visible(" ".join(name.rpartition("/")[2].split())[:60])
        label = account if len(found) == 1 else f"{account}/{name}"
        if label.lower() in calendars:
            label += f" {len(calendars) + 1}"
        privileges = f"{DAV}current-user-privilege-set"
        may_write = privileges not in it.properties or any(
            it.within(privileges, DAV + right)
            for right in ("all", "write", "write-content", "bind")
        )
        calendars[label.lower()] = Calendar(account, label, f"{url}/", may_write, own)
    return list(calendars.values())


async def events(
    connection: Connection, calendar: Calendar, window: Window | None
) -> list[Resource]:
    """At least those in the window. Without one, all."""
    if connection.account.is_feed:
        return [await _feed(connection)]
    asked = (
        {"start": f"{window[0]:%Y%m%dT%H%M%SZ}", "end": f"{window[1]:%Y%m%dT%H%M%SZ}"}
        if window
        else {}
    )
    await connection.record("list", {"calendar": calendar.url, **asked})
    query = _QUERY.format(
        range='<C:time-range start="{start}" end="{end}"/>'.format(**asked) if asked else ""
    )
    status, found = await _ask(connection, "REPORT", calendar.url, query, depth=1)
    if found is None and window:  # One event that a server cannot expand fails its whole search.
        return await events(connection, calendar, None)
    if found is None:
        raise BylineError(
            f"The server of {calendar.account} would not list events (HTTP {status})."
        )
    return [
        Resource(it.href, it.text(f"{DAV}getetag"), it.text(f"{CALDAV}calendar-data").encode())
        for it in found
        if it.href.rstrip("/") != calendar.url.rstrip("/") or not it.properties
    ]


async def _feed(connection: Connection) -> Resource:
    name = connection.account.name
    await connection.record("download", {})
    reply = await connection.send("GET", connection.account.url)
    if reply.status != 200:
        raise BylineError(
            f"The feed {name} could not be read (HTTP {reply.status}). If its address was reset, "
            f"`byline calendars add {name} --feed` stores the new one."
        )
    try:
        ical.parse(reply.body[: 2**16])
    except ical.Malformed:
        raise BylineError(f"The address of {name} does not lead to an .ics file.") from None
    return Resource("", "", reply.body)


async def _properties(connection: Connection, url: str, depth: int) -> list[Response]:
    await connection.record("find calendars", {"url": url})
    status, found = await _ask(connection, "PROPFIND", url, _PROPERTIES, depth)
    if status == 429 or status in (500, 502, 503, 504):
        raise BylineError(
            f"The server of {connection.account.name} is busy or down (HTTP {status})."
        )
    return found or []


async def _ask(
    connection: Connection, method: str, url: str, query: str, depth: int
) -> tuple[int, list[Response] | None]:
    headers = {"Depth": str(depth), "Content-Type": "application/xml; charset=utf-8"}
    body = f'<?xml version="1.0" encoding="utf-8"?>{query}'.encode()
    reply = await connection.send(method, url, body, headers)
    found = await asyncio.to_thread(multistatus.read, reply.body) if reply.status == 207 else None
    if found is None:
        return reply.status, None
    return reply.status, [
        Response(connection.join(reply.url, it.href), it.properties) for it in found
    ]
