"""The gaps between events. No I/O."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from byline.agent.calendars.events import Window
from byline.agent.calendars.times import DAY, midnight


def working_hours(
    window: Window, zone: tzinfo, hours: tuple[timedelta, timedelta], weekdays: Collection[int]
) -> Iterator[Window]:
    """`hours` are readings of the clock. If the second is not the later, it is on the next day."""
    opens, closes = hours[0], hours[1] if hours[1] > hours[0] else hours[1] + DAY
    day = midnight(window[0].astimezone(zone)) - DAY
    while (start := (day + opens).replace(tzinfo=zone).astimezone(UTC)) < window[1]:
        end = (day + closes).replace(tzinfo=zone).astimezone(UTC)
        if day.weekday() in weekdays and end > window[0]:
            yield max(start, window[0]), min(end, window[1])
        day += DAY


def gaps(within: Iterable[Window], busy: Iterable[Window], shortest: timedelta) -> list[Window]:
    taken, found = _merged(it for it in busy if it[1] > it[0]), []
    for start, end in _merged(within):
        for begins, ends in (it for it in taken if it[0] < end and it[1] > start):
            found.append((start, begins))
            start = ends
        found.append((start, end))
    return [(start, end) for start, end in found if end - start >= shortest]


def _merged(spans: Iterable[Window]) -> list[tuple[datetime, datetime]]:
    merged: list[Window] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
