"""The events of all the calendars that one call may use."""

import asyncio
import hashlib
import re
from base64 import b32encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from zoneinfo import ZoneInfo

from byline.agent.accounts.link import Link
from byline.agent.calendars import accounts, caldav, ical
from byline.agent.calendars.caldav import Calendar, Resource
from byline.agent.calendars.connection import Connection
from byline.agent.calendars.events import Occurrence, Problem, Window, expand
from byline.agent.calendars.times import DAY
from byline.core.config import Home
from byline.core.config.calendars import CalendarSettings
from byline.core.errors import BylineError
from byline.store.db.async_store import AsyncStore

_MARGIN = 2 * DAY  # Servers differ on where all-day and floating events lie.


@dataclass(frozen=True)
class Entry:
    """An occurrence, and where it is kept."""

    calendar: Calendar
    resource: Resource
    occurrence: Occurrence

    @cached_property
    def id(self) -> str:
        """A digest that outlasts edits, and the day on which to look. So no list of ids is kept."""
        it = self.occurrence
        place = self.calendar.account, self.calendar.url, it.series.uid, it.slot and it.slot.value
        digest = b32encode(hashlib.sha256(repr(place).encode()).digest()).decode().lower()
        return f"{digest[:6]}-{it.begins.value[:8]}"

    @property
    def is_declined(self) -> bool:
        return self.occurrence.is_declined_by(self.calendar.own_addresses)

    @property
    def is_busy(self) -> bool:
        return not (self.occurrence.is_transparent or self.is_declined)


@dataclass
class Listing:
    """What was found in a window, and what could not be."""

    entries: list[Entry] = field(default_factory=list)
    calendars: list[Calendar] = field(default_factory=list)  # Those that were read.
    problems: list[tuple[Calendar, Problem]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # Of whole calendars, in Byline's words.


@dataclass
class Agenda:
    """It lasts for one call, in which no server is asked the same thing twice."""

    home: Home
    store: AsyncStore
    session: str
    zone: ZoneInfo
    usable: dict[str, CalendarSettings]
    withheld: Sequence[CalendarSettings]  # Those that this call may not read.
    is_private: bool

    def __post_init__(self) -> None:
        self._connections: dict[str, Connection] = {}
        self._calendars: dict[str, list[Calendar]] = {}
        self._resources: dict[tuple[Calendar, Window | None], list[Resource]] = {}
        self._failures: dict[str, BylineError] = {}

    async def aclose(self) -> None:
        for connection in self._connections.values():
            await connection.aclose()

    def connection(self, account: str) -> Connection:
        if account not in self._connections:
            if account not in self.usable:
                raise BylineError(f"The calendar {account} cannot be used in this session.")
            found = accounts.resolve(self.home, account, self.usable[account])
            link = Link(self.store, "calendar", account, self.session)
            self._connections[account] = Connection(found, link)
        return self._connections[account]

    async def calendars(self, name: str = "") -> tuple[list[Calendar], list[str]]:
        """Those that `name` means, or all; and why any account's are missing."""
        name = name.strip().lower()
        account = name.partition("/")[0]
        wanted = [account] if account in self.usable else list(self.usable)
        await asyncio.gather(*map(self._discover, wanted))
        found = [it for each in wanted for it in self._calendars.get(each, [])]
        failures = [str(self._failures[it]) for it in wanted if it in self._failures]
        named = [
            it
            for it in found
            if name in ("", it.account, it.label.lower(), it.label.lower().partition("/")[2])
        ]
        if not named:
            known = ", ".join(self.usable) or "none"
            missing = f"No calendar here is called {name[:80]!r}. The accounts are: {known}."
            raise BylineError(
                " ".join(failures)
                or (missing if name else "No calendar can be used in this session.")
            )
        return named, failures

    async def read(self, window: Window, name: str = "") -> Listing:
        """Raises only if no calendar at all can be read."""
        calendars, failures = await self.calendars(name)
        listing = Listing(failures=failures)
        await asyncio.gather(*(self._read(it, window, listing) for it in calendars))
        if not listing.calendars:
            raise BylineError(" ".join(dict.fromkeys(listing.failures)))
        listing.entries.sort(key=lambda it: (it.occurrence.start, it.occurrence.end, it.id))
        listing.calendars.sort(key=lambda it: it.label)
        return listing

    async def find(self, id: str) -> Entry:
        id, failures = id.strip().lower().removeprefix("id="), []
        if found := re.fullmatch(r"([a-z2-7]{6}-)([12]\d{3}[01]\d[0-3]\d)", id):
            try:
                day = datetime.strptime(found[2], "%Y%m%d").replace(tzinfo=UTC)
            except ValueError:
                raise BylineError(f"{id} is not an event's id. Use one from `list`.") from None
            for days in (2, 366):  # It may have been moved since it was listed.
                listing = await self.read((day - days * DAY, day + days * DAY))
                failures = listing.failures
                matches = [it for it in listing.entries if it.id.startswith(found[1])]
                if matches:
                    return min(matches, key=lambda it: it.id != id)
        raise BylineError(
            " ".join([f"There is no event {id[:40]!r}. Use an id from `list`.", *failures])
        )

    async def _discover(self, account: str) -> None:
        if account in self._calendars or account in self._failures:
            return
        try:
            found = await caldav.discover(self.connection(account))
        except BylineError as error:
            self._failures[account] = _naming(account, error)
            return
        # A private calendar may also lie within an account that is not.
        hidden = {it.url.rstrip("/") + "/" for it in self.withheld if it.private and not it.feed}
        self._calendars[account] = [it for it in found if it.url not in hidden]

    async def _read(self, calendar: Calendar, window: Window, listing: Listing) -> None:
        settings = self.usable[calendar.account]
        # The dates are the model's choice, so they could carry private data out.
        is_whole = settings.feed or (self.is_private and not settings.private)
        key = calendar, None if is_whole else (window[0] - _MARGIN, window[1] + _MARGIN)
        try:
            if key not in self._resources:
                self._resources[key] = await caldav.events(self.connection(calendar.account), *key)
        except BylineError as error:
            listing.failures.append(str(_naming(calendar.account, error)))
            return
        entries, problems = await asyncio.to_thread(
            _entries, calendar, self._resources[key], window, self.zone
        )
        listing.calendars.append(calendar)
        listing.entries += entries
        listing.problems += [(calendar, it) for it in problems]


def _naming(account: str, error: BylineError) -> BylineError:
    """The gate's errors name only a host."""
    return error if f" {account}" in str(error) else BylineError(f"Calendar {account}: {error}")


def _entries(
    calendar: Calendar, resources: list[Resource], window: Window, zone: tzinfo
) -> tuple[list[Entry], list[Problem]]:
    entries: list[Entry] = []
    problems: list[Problem] = []
    for resource in resources:
        try:
            found, own = expand(ical.parse(resource.data), window, zone)
        except ical.Malformed as error:
            found, own = [], [Problem("", str(error))]
        entries += [Entry(calendar, resource, it) for it in found]
        problems += own
    return entries, problems
