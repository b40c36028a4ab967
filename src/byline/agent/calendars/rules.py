"""Recurrence rules, on a wall clock, with bounded work.

dateutil is asked only for the days of one year at a time. Given a whole rule, it counts from the
first occurrence, and searches until the year 9999 for a day that never comes, such as 30 February.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import groupby, product
from typing import Any, Self

from dateutil import rrule

from byline.agent.calendars.ical import Malformed

WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
MOST_STEPS = 100_000

_SECONDS = {"SECONDLY": 1, "MINUTELY": 60, "HOURLY": 3600}
_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"} | {
    "HOURLY": "hour", "MINUTELY": "minute", "SECONDLY": "second",
}  # fmt: skip
_RANGES = {
    "INTERVAL": (1, 10**6), "COUNT": (1, 10**9), "BYSECOND": (0, 60), "BYMINUTE": (0, 59),
    "BYHOUR": (0, 23), "BYMONTH": (1, 12), "BYMONTHDAY": (-31, 31), "BYYEARDAY": (-366, 366),
    "BYWEEKNO": (-53, 53), "BYSETPOS": (-366, 366),
}  # fmt: skip
_DAY = re.compile(rf"([+-]?(?:[1-4]?[1-9]|[1-4]0|5[0-3]))?({'|'.join(WEEKDAYS)})")
_STEPS_FOR_A_YEAR = 100


@dataclass(frozen=True)
class Rule:
    """An RRULE. Its UNTIL is left to the caller, who knows the zone."""

    parts: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        pairs = (it.partition("=") for it in "".join(text.upper().split()).split(";"))
        rule = cls({name: value for name, _, value in pairs if value})
        if rule.parts.get("FREQ") not in _UNITS:
            raise Malformed("its rule has no valid FREQ")
        if rule.parts.get("COUNT") in ("0", "-1"):  # Some programs' way to say that there is none.
            del rule.parts["COUNT"]
        for name, value in rule.parts.items():
            if not _is_valid(name, value):
                raise Malformed(f"its rule has {name}={value}, which cannot be used")
        return rule

    def __str__(self) -> str:
        parts = {"FREQ": self.parts["FREQ"]} | self.parts
        return ";".join(f"{name}={value}" for name, value in parts.items())

    def having(self, **changes: str | None) -> "Rule":
        return Rule({name: it for name, it in (self.parts | changes).items() if it})

    def numbers(self, name: str) -> list[int]:
        return sorted({int(it) for it in self.parts.get(name, "").split(",") if it})

    @property
    def count(self) -> int | None:
        return next(iter(self.numbers("COUNT")), None)

    @property
    def interval(self) -> int:
        return next(iter(self.numbers("INTERVAL")), 1)

    def in_words(self) -> str:
        """All but its UNTIL."""
        unit = _UNITS[self.parts["FREQ"]]
        words = f"every {unit}" if self.interval == 1 else f"every {self.interval} {unit}s"
        if days := self.parts.get("BYDAY"):
            words += f" on {days}"
        rest = [f"{k}={v}" for k, v in self.parts.items() if k in _RANGES and k.startswith("BY")]
        words += f" ({', '.join(rest)})" if rest else ""
        return words + (f", {self.count} times in all" if self.count else "")

    def gives(self, start: datetime) -> bool:
        """Whether a series that begins at `start` is in step with this rule."""
        return start in _Expansion(self, start).times(start, start)

    def between(self, start: datetime, low: datetime, high: datetime) -> Iterator[datetime]:
        """Its times from `low` to `high`, both included, but for `start`, which always counts."""
        left = self.count
        for moment in _Expansion(self, start).times(start if left else max(start, low), high):
            if moment <= start:
                continue
            if moment > high or left == 1:
                return
            left = left and left - 1
            if moment >= low:
                yield moment


def _is_valid(name: str, value: str) -> bool:
    if name in _RANGES:
        low, high = _RANGES[name]
        items = value.split(",") if name.startswith("BY") else [value]
        numbers = [int(it) if re.fullmatch(r"[+-]?[0-9]{1,10}", it) else high + 1 for it in items]
        return all(low <= it <= high and (it or not low) for it in numbers)
    if name == "BYDAY":
        return all(map(_DAY.fullmatch, value.split(",")))
    allowed = {"WKST": WEEKDAYS, "RSCALE": ("GREGORIAN",), "SKIP": ("OMIT",)}
    return value in allowed.get(name, ()) or name in ("FREQ", "UNTIL") or name.startswith("X-")


class _Expansion:
    def __init__(self, rule: Rule, start: datetime) -> None:
        self._rule, self._start, self._frequency = rule, start, rule.parts["FREQ"]
        self._week_start = WEEKDAYS.index(rule.parts.get("WKST", "MO"))
        self._steps = 0

    def times(self, low: datetime, high: datetime) -> Iterator[datetime]:
        """In order, and perhaps some on each side."""
        positions = self._rule.numbers("BYSETPOS")
        whole_period = {"YEARLY": 366, "MONTHLY": 31, "WEEKLY": 7}.get(self._frequency, 0)
        margin = whole_period if positions else 0
        moments = self._candidates(low.toordinal() - margin, high.toordinal() + margin)
        if not positions:
            yield from moments
            return
        for _, group in groupby(moments, self._period):
            found = list(group)
            yield from sorted({found[it - (it > 0)] for it in positions if abs(it) <= len(found)})

    def _candidates(self, first: int, last: int) -> Iterator[datetime]:
        interval, origin, clock = self._rule.interval, self._period(self._start), self._clock()
        years = [
            date.fromordinal(min(max(it, 1), date.max.toordinal())).year for it in (first, last)
        ]
        for year in range(years[0], years[1] + 1):
            self._step(_STEPS_FOR_A_YEAR)
            for day in self._days(year):
                for at in clock if first <= day.toordinal() <= last else ():
                    self._step(1)
                    if (self._period(moment := datetime.combine(day, at)) - origin) % interval == 0:
                        yield moment

    def _step(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise Malformed("it repeats too often to be worked out")

    def _period(self, moment: datetime) -> int:
        day = moment.toordinal()
        match self._frequency:
            case "YEARLY":
                return moment.year
            case "MONTHLY":
                return moment.year * 12 + moment.month
            case "WEEKLY":
                return (day - 1 - self._week_start) // 7
            case "DAILY":
                return day
        seconds = day * 86_400 + moment.hour * 3600 + moment.minute * 60 + moment.second
        return seconds // _SECONDS[self._frequency]

    def _clock(self) -> list[time]:
        """The times of day that it may have."""
        unit, start = _SECONDS.get(self._frequency, 86_400), self._start
        fields = (
            ("BYHOUR", 3600, 24, start.hour),
            ("BYMINUTE", 60, 60, start.minute),
            ("BYSECOND", 1, 60, start.second),
        )
        choices = [
            self._rule.numbers(name) or (range(count) if unit <= seconds else [own])
            for name, seconds, count, own in fields
        ]
        return [time(h, m, s) for h, m, s in product(*choices) if s < 60]

    def _days(self, year: int) -> list[datetime]:
        rule, start, frequency = self._rule, self._start, self._frequency
        by: dict[str, Any] = {
            name.lower(): rule.numbers(name) or None
            for name in ("BYMONTH", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO")
        }
        is_numbered = frequency in ("MONTHLY", "YEARLY")
        days = [
            rrule.weekday(WEEKDAYS.index(name), int(number) if number and is_numbered else None)
            for number, name in set(_DAY.findall(rule.parts.get("BYDAY", "")))
        ]
        if not (days or by["bymonthday"] or by["byyearday"]):
            if frequency == "WEEKLY" or by["byweekno"]:
                days = [rrule.weekdays[start.weekday()]]
            elif is_numbered:
                by["bymonthday"] = [start.day]
                by["bymonth"] = by["bymonth"] or ([start.month] if frequency == "YEARLY" else None)
        if frequency == "MONTHLY":  # This makes "2TU" count within each month.
            by["bymonth"] = by["bymonth"] or range(1, 13)
        days = days or list(rrule.weekdays)
        found: set[datetime] = set()
        # Given both "MO" and "1FR", dateutil would want a day to be both.
        numbered = [it for it in days if it.n and (abs(it.n) <= 5 or not by["bymonth"])]
        for group in filter(None, (numbered, [it for it in days if not it.n])):
            first = datetime(year, 1, 1)
            found.update(
                rrule.rrule(rrule.YEARLY, first, 10_000, self._week_start, byweekday=group, **by)
            )
        return sorted(found)
