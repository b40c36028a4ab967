"""iCalendar's dates, times and lengths, and their wording."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Literal, Self

from byline.agent.calendars.ical import Line, Malformed

DAY = timedelta(days=1)
NO_TIME = timedelta()

_WALL = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d):?(\d\d)?)?Z?", re.IGNORECASE)
_LENGTH = re.compile(
    r"([+-]?)P(?=.*\d)(?:(\d+)W)?(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Time:
    """A reading of some zone's clocks, and the form in which it is written."""

    wall: datetime
    zone: tzinfo  # The user's, for a date or a floating time.
    form: Literal["date", "floating", "utc", "zoned"]
    tzid: str = ""

    @property
    def utc(self) -> datetime:
        """Instants are compared in UTC only, since Python compares one zone's by their clocks."""
        return self.wall.replace(tzinfo=self.zone).astimezone(UTC)

    @property
    def is_date(self) -> bool:
        return self.form == "date"

    def at(self, wall: datetime) -> Self:
        return replace(self, wall=midnight(wall) if self.is_date else wall)

    def at_instant(self, instant: datetime) -> Self:
        return self.at(instant.astimezone(self.zone).replace(tzinfo=None))

    def aligned(self, other: "Time") -> Self:
        """`other` in this one's form, as when an EXDATE is written unlike its DTSTART."""
        if other.is_date:
            return self.at(datetime.combine(other.wall, self.wall.time()))
        names_a_day = self.is_date and (other.form != "utc" or other.wall.time() == time())
        if names_a_day or other.form == "floating" or other.zone is self.zone:
            return self.at(other.wall)
        return self.at_instant(other.utc)

    @property
    def value(self) -> str:
        text = re.sub("[-:]", "", self.wall.isoformat(timespec="seconds"))
        return text[:8] if self.is_date else text + ("Z" if self.form == "utc" else "")

    def line(self, name: str, parameters: str = "") -> Line:
        if self.wall.fold:  # The second of two like readings can be written only in UTC.
            return Time(self.utc.replace(tzinfo=None), UTC, "utc").line(name, parameters)
        if self.is_date:
            parameters += ";VALUE=DATE"
        elif self.form == "zoned":
            parameters += (
                f';TZID="{self.tzid}"' if re.search("[:;,]", self.tzid) else f";TZID={self.tzid}"
            )
        return Line.of(name, self.value, parameters)


@dataclass(frozen=True)
class Length:
    """Days by the calendar, which may have 23 or 25 hours, and then exact time."""

    days: int = 0
    exact: timedelta = NO_TIME

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _LENGTH.fullmatch(text)):
            raise Malformed(f"{text!r} is not a duration")
        sign = -1 if found[1] == "-" else 1
        weeks, days, hours, minutes, seconds = (sign * int(it or 0) for it in found.groups()[1:])
        return cls(weeks * 7 + days, timedelta(hours=hours, minutes=minutes, seconds=seconds))

    @classmethod
    def between(cls, start: Time, end: Time) -> Self:
        return cls((end.wall - start.wall).days) if start.is_date else cls(0, end.utc - start.utc)

    @property
    def roughly(self) -> timedelta:
        return self.days * DAY + self.exact

    def after(self, start: Time) -> datetime:
        return (start.at(start.wall + self.days * DAY) if self.days else start).utc + self.exact


def parse_wall(text: str) -> datetime:
    if found := _WALL.fullmatch(text.strip()):
        year, month, day, hour, minute, second = (int(it or 0) for it in found.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, min(second, 59))
    raise Malformed(f"{text[:40]!r} is not a date or a time")


def midnight(day: date) -> datetime:
    return datetime.combine(day, time())


def span_in_words(start: datetime, end: datetime, zone: tzinfo, all_day: bool = False) -> str:
    """As in "Tue 2027-01-05 09:00 to 10:00 CET"."""
    first, last = start.astimezone(zone), end.astimezone(zone)
    if all_day:
        last -= DAY
        more = f" to {last:%a %Y-%m-%d}" if last.date() > first.date() else ""
        return f"{first:%a %Y-%m-%d}{more}, all day"
    words = f"{first:%a %Y-%m-%d %H:%M}"
    if first.utcoffset() != last.utcoffset():
        words += f" {_zone_in_words(first)}"
    if end > start:
        words += (
            f" to {last:%H:%M}" if last.date() == first.date() else f" to {last:%a %Y-%m-%d %H:%M}"
        )
    return f"{words} {_zone_in_words(last)}"


def _zone_in_words(moment: datetime) -> str:
    name = moment.tzname() or ""
    return name if name.isalpha() else f"UTC{moment:%z}"
