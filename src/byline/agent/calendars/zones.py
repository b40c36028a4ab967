"""From a TZID to a time zone."""

import re
from bisect import bisect_right
from datetime import datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from byline.agent.calendars.ical import Component, Malformed
from byline.agent.calendars.rules import Rule
from byline.agent.calendars.times import parse_wall

_MOST_OBSERVANCES = 500


class Zones:
    """Those of one file. A known name comes first, since files' own rules go out of date."""

    def __init__(self, calendar: Component, user: tzinfo) -> None:
        self.user = user
        self._defined = {it.text("TZID"): it for it in calendar.parts("VTIMEZONE")}
        self._found: dict[str, tzinfo | None] = {}

    def find(self, tzid: str) -> tzinfo | None:
        if tzid not in self._found:
            self._found[tzid] = self._find(tzid)
        return self._found[tzid]

    def _find(self, tzid: str) -> tzinfo | None:
        if name := _known().get(tzid):
            return ZoneInfo(name)
        if (defined := self._defined.get(tzid)) and defined.children:
            return DefinedZone(defined)
        pieces = tzid.lower().split("/")  # As in /mozilla.org/20050126_1/Europe/Berlin.
        name = next(filter(None, (_known().get("/".join(pieces[-n:])) for n in (3, 2, 1))), None)
        return ZoneInfo(name) if name else None


@cache
def _known() -> dict[str, str]:
    iana = available_timezones()
    windows = {name: it for name, it in WINDOWS_TO_OLSON.items() if it in iana}
    names = windows | {name: name for name in iana}
    return names | {name.lower(): it for name, it in names.items()}


class DefinedZone(tzinfo):
    """A VTIMEZONE. Skipped and repeated times are read as `ZoneInfo` reads them."""

    def __init__(self, definition: Component) -> None:
        self._observances = definition.children[:_MOST_OBSERVANCES]
        self._until = 0  # The last year that `_changes` covers.
        self._changes: list[tuple[datetime, timedelta, timedelta]] = []  # In UTC, from, to.

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        if moment is None:
            return None
        wall, pick = moment.replace(tzinfo=None), min if moment.fold else max
        changes = self._through(wall.year)
        at = bisect_right(changes, wall, key=lambda it: it[0] + pick(it[1], it[2]))
        return changes[at - 1][2] if at else changes[0][1]

    def fromutc(self, moment: datetime) -> datetime:
        utc = moment.replace(tzinfo=None)
        changes = self._through(utc.year)
        if not (at := bisect_right(changes, utc, key=lambda it: it[0])):
            return moment + changes[0][1]
        when, before, after = changes[at - 1]
        return (moment + after).replace(fold=int(utc - when < before - after))

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> None:
        return None

    def _through(self, year: int) -> list[tuple[datetime, timedelta, timedelta]]:
        if year >= self._until:
            until = min(year + 20, 9998)
            self._changes = sorted(it for part in self._observances for it in _changes(part, until))
            self._until = until
        return self._changes


def _changes(observance: Component, year: int) -> list[tuple[datetime, timedelta, timedelta]]:
    before, after = (_offset(observance.text(it)) for it in ("TZOFFSETFROM", "TZOFFSETTO"))
    start = parse_wall(observance.text("DTSTART"))
    walls = [start]
    walls += [parse_wall(it) for line in observance.every("RDATE") for it in line.value.split(",")]
    if line := observance.first("RRULE"):
        rule, last = Rule.parse(line.value), datetime(year, 12, 31)
        if until := rule.parts.get("UNTIL"):
            last = min(last, parse_wall(until) + timedelta(days=1))
        walls += rule.between(start, datetime(1900, 1, 1), last)  # Outlook's begin in 1601.
    return [(wall - before, before, after) for wall in walls]


def _offset(text: str) -> timedelta:
    if not (found := re.fullmatch(r"([+-]?)([01]\d|2[0-3]):?(\d\d)(\d\d)?", text)):
        raise Malformed("its time zone has no valid offset")
    size = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=int(found[4] or 0))
    return -size if found[1] == "-" else size
