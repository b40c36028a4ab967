"""From a calendar's events to their occurrences in a window. No I/O."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property

from byline.agent.calendars.ical import Component, Line, Malformed
from byline.agent.calendars.rules import Rule
from byline.agent.calendars.times import DAY, NO_TIME, Length, Time, parse_wall
from byline.agent.calendars.zones import Zones

Window = tuple[datetime, datetime]  # In UTC. The end is not in it.

_SECONDS_FOR_RULES = 20
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)  # Any later, and some zones could not show it.


@dataclass(frozen=True)
class Occurrence:
    """One time at which an event takes place."""

    series: "Series"
    event: Component  # Whose properties it has: the series' own, or an override.
    slot: (
        Time | None
    )  # Where the rule puts it, which is its RECURRENCE-ID. None if there is no rule.
    begins: Time
    length: Length

    @cached_property
    def start(self) -> datetime:
        return self.begins.utc

    @cached_property
    def end(self) -> datetime:
        return min(self.length.after(self.begins), _LATEST)

    @property
    def title(self) -> str:
        return self.event.text("SUMMARY")

    @property
    def is_transparent(self) -> bool:
        free = self.event.text("X-MICROSOFT-CDO-BUSYSTATUS").upper() == "FREE"
        transparency = self.event.text("TRANSP").upper()
        return transparency == "TRANSPARENT" if transparency else free

    def is_declined_by(self, addresses: frozenset[str]) -> bool:
        return any(
            address_of(it) in addresses and it.parameter("PARTSTAT").upper() == "DECLINED"
            for it in self.event.every("ATTENDEE")
        )

    def meets(self, window: Window) -> bool:
        return self.start < window[1] and (self.end > window[0] or self.start >= window[0])


@dataclass(frozen=True)
class Problem:
    """An event that is missing from a listing, or may be wrong in it. Both texts are untrusted."""

    title: str
    reason: str


@dataclass(eq=False)
class Series:
    """The VEVENTs of one UID: most often one, and then those that override its occurrences."""

    uid: str
    zones: Zones
    master: Component | None = None
    overrides: list[Component] = field(default_factory=list)
    unknown_zones: set[str] = field(default_factory=set)

    @property
    def events(self) -> list[Component]:
        return [self.master, *self.overrides] if self.master else self.overrides

    @property
    def repeats(self) -> bool:
        return bool(self.master and (self.rules or self.master.first("RDATE")))

    @property
    def rules(self) -> list[Rule]:
        lines = self.master.every("RRULE") if self.master else []
        return [Rule.parse(line.value) for line in lines if line.value]

    def time(self, line: Line, value: str | None = None) -> Time:
        value = (line.value if value is None else value).strip().upper()
        wall = parse_wall(value)
        if "T" not in value:
            return Time(wall, self.zones.user, "date")
        if value.endswith("Z"):
            return Time(wall, UTC, "utc")
        if not (tzid := line.parameter("TZID")):
            return Time(wall, self.zones.user, "floating")
        if not (zone := self.zones.find(tzid)):
            self.unknown_zones.add(tzid)
        return Time(wall, zone or self.zones.user, "zoned", tzid)

    def start_of(self, event: Component) -> Time:
        if not (line := event.first("DTSTART") or event.first("RECURRENCE-ID")):
            raise Malformed("it has no start")
        if (start := self.time(line)).wall.year < 1000:
            raise Malformed("it starts before the year 1000")
        return start

    def length_of(self, event: Component) -> Length:
        start = self.start_of(event)
        if end := event.first("DTEND"):
            length = Length.between(
                start, start.aligned(self.time(end)) if start.is_date else self.time(end)
            )
        elif duration := event.first("DURATION"):
            length = Length.parse(duration.value)
        elif self.master and not event.first("DTSTART"):
            return self.length_of(self.master)
        else:
            length = Length()
        if length.roughly < NO_TIME:
            raise Malformed("it ends before it starts")
        return Length(max(1, math.ceil(length.roughly / DAY))) if start.is_date else length

    def slot_of(self, override: Component) -> Time:
        written = self.time(override.every("RECURRENCE-ID")[0])
        return self.start_of(self.master).aligned(written) if self.master else written

    def dates(self, name: str) -> list[tuple[Time, Length | None]]:
        """Its EXDATEs or RDATEs as they are written, each with its length if it is a period."""
        found: list[tuple[Time, Length | None]] = []
        for line in self.master.every(name) if self.master else []:
            for value in filter(str.strip, line.value.split(",")):
                first, _, rest = value.partition("/")
                start, length = self.time(line, first), None
                if "P" in rest.upper():
                    length = Length.parse(rest)
                elif rest:
                    length = Length.between(start, self.time(line, rest))
                found.append((start, length))
        return found

    def until(self, rule: Rule, start: Time) -> Time | None:
        """The last time that the rule allows. A date allows all of that day."""
        if not (value := rule.parts.get("UNTIL")):
            return None
        until = self.time(Line.of("UNTIL", value))
        if until.wall.year > 9000:
            return None
        if until.is_date:
            return start.at(until.wall + DAY - timedelta(seconds=1))
        return start.aligned(until)

    def rule_slots(self, rule: Rule, start: Time, low: datetime, high: datetime) -> list[Time]:
        """By the clocks of `start`, which is not among them."""
        if not (until := self.until(rule, start)):
            return [start.at(wall) for wall in rule.between(start.wall, low, high)]
        walls = rule.between(start.wall, low, min(high, until.wall + DAY))
        return [slot for wall in walls if (slot := start.at(wall)).utc <= until.utc]

    def occurrences(self, window: Window) -> list[Occurrence]:
        """In order, without those that are cancelled. Raises `Malformed`."""
        with reading():
            if not all(event.is_closed for event in self.events):
                raise Malformed("it is cut short")
            if self.master and is_cancelled(self.master):
                return []
            found = [it for it in self._near(window) if it.meets(window)]
            return sorted(
                (it for it in found if not is_cancelled(it.event)), key=lambda it: it.start
            )

    def _near(self, window: Window) -> Iterator[Occurrence]:
        overridden = {
            (slot := self.slot_of(it)).utc: Occurrence(
                self, it, slot, self.start_of(it), self.length_of(it)
            )
            for it in sorted(self.overrides, key=sequence_of)
        }
        if not (master := self.master):
            yield from overridden.values()
            return
        if master.first("EXRULE"):
            raise Malformed("it uses EXRULE, which is not supported")
        start, repeats = self.start_of(master), self.repeats
        excluded = [it for it, _ in self.dates("EXDATE")]
        days = {it.wall.date() for it in excluded if it.is_date}
        instants = {start.aligned(it).utc for it in excluded}

        def stays(slot: Time | None) -> bool:
            return not slot or (slot.utc not in instants and slot.wall.date() not in days)

        yield from (it for it in overridden.values() if stays(it.slot))
        # Each THISANDFUTURE override is the pattern for the slots up to the next.
        patterns = [Occurrence(self, master, start, start, self.length_of(master))]
        patterns += [overridden[at] for at in sorted(overridden) if has_range(overridden[at].event)]
        for pattern, following in zip(patterns, [*patterns[1:], None], strict=True):
            origin = pattern.slot or start
            shift = start.aligned(pattern.begins).wall - origin.wall
            low, high = (it.replace(tzinfo=None) - shift for it in window)
            for slot, length in self._slots(start, low - pattern.length.roughly - DAY, high + DAY):
                is_early = pattern.event is not master and slot.utc < origin.utc
                is_late = following and following.slot and slot.utc >= following.slot.utc
                if stays(slot) and not (is_early or is_late or slot.utc in overridden):
                    begins = slot.at(slot.wall + shift) if shift else slot
                    yield Occurrence(
                        self,
                        pattern.event,
                        slot if repeats else None,
                        begins,
                        length or pattern.length,
                    )

    def _slots(
        self, start: Time, low: datetime, high: datetime
    ) -> list[tuple[Time, Length | None]]:
        slots: list[tuple[Time, Length | None]] = [(start, None)]
        slots += [
            (it, None) for rule in self.rules for it in self.rule_slots(rule, start, low, high)
        ]
        slots += [(start.aligned(it), length) for it, length in self.dates("RDATE")]
        return list({slot.utc: (slot, length) for slot, length in slots}.values())


def series_in(calendar: Component, user_zone: tzinfo) -> list[Series]:
    zones = Zones(calendar, user_zone)
    events = calendar.parts("VEVENT")
    by_uid: dict[str, Series] = {}
    for number, event in sorted(enumerate(events), key=lambda it: sequence_of(it[1])):
        uid = event.text("UID") or f"#{number}"
        series = by_uid.setdefault(uid, Series(uid, zones))
        if event.first("RECURRENCE-ID"):
            series.overrides.append(event)
        elif series.master and _is_another(event, series.master):
            by_uid[f"{uid}#{number}"] = Series(f"{uid}#{number}", zones, event)
        else:
            series.master = event
    return list(by_uid.values())


def _is_another(event: Component, master: Component) -> bool:
    """Some feeds give every event the same UID. A higher SEQUENCE is a newer version."""
    differs = any(event.text(name) != master.text(name) for name in ("DTSTART", "SUMMARY"))
    return differs and sequence_of(event) == sequence_of(master)


def expand(
    calendar: Component, window: Window, user_zone: tzinfo
) -> tuple[list[Occurrence], list[Problem]]:
    found: list[Occurrence] = []
    problems = [] if calendar.is_closed else [Problem("", "the file is cut short")]
    deadline = time.monotonic() + _SECONDS_FOR_RULES
    for series in series_in(calendar, user_zone):
        title = series.events[0].text("SUMMARY")
        try:
            if time.monotonic() > deadline and series.repeats:
                raise Malformed("the calendar's rules take too long to work out")
            found += (own := series.occurrences(window))
        except Malformed as error:
            problems.append(Problem(title, str(error)))
            continue
        if own and series.unknown_zones:
            reason = f"its zone {min(series.unknown_zones)!r} is unknown, so the user's was assumed"
            problems.append(Problem(title, reason))
    return found, problems


@contextmanager
def reading() -> Iterator[None]:
    """For arithmetic on a stranger's numbers."""
    try:
        yield
    except (ValueError, OverflowError, IndexError):
        raise Malformed("one of its dates or numbers is out of range") from None


def sequence_of(event: Component) -> int:
    text = event.text("SEQUENCE")
    return int(text) if text.isdecimal() and len(text) < 12 else 0


def is_cancelled(event: Component) -> bool:
    return event.text("STATUS").upper() == "CANCELLED"


def has_range(event: Component) -> bool:
    line = event.first("RECURRENCE-ID")
    return bool(line and line.parameter("RANGE").upper() == "THISANDFUTURE")


def address_of(person: Line) -> str:
    return (person.parameter("EMAIL") or person.value).lower().removeprefix("mailto:")
