"""Reading the times and changes that a model asks for. No I/O."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from byline.agent.calendars.edits import Changes, until_value
from byline.agent.calendars.events import Occurrence, Window
from byline.agent.calendars.ical import Malformed
from byline.agent.calendars.rules import Rule
from byline.agent.calendars.times import DAY, NO_TIME, Length, Time, midnight, parse_wall
from byline.agent.tools.calendar.call import CalendarCall
from byline.core.errors import BylineError
from byline.core.system.timetable import check_zone

_LONGEST_WINDOW = 3660 * DAY
_USUAL_LENGTH = Length(0, timedelta(hours=1))


@lru_cache(maxsize=64)  # Checking a name lists every zone on the disk.
def zone_named(name: str) -> ZoneInfo:
    return ZoneInfo(check_zone(name))


def window(call: CalendarCall, user: ZoneInfo, now: datetime) -> Window:
    zone = _zone(call, user)
    today = Time(midnight(now.astimezone(zone)), zone, "date")
    start = _time(call.start, zone) if call.start else today
    if call.end:
        end = _end(_time(call.end, zone)).utc
    else:
        end = Length(366 if call.words else 7).after(start)
    if end <= start.utc:
        raise BylineError("`end` must be after `start`, which by default is today.")
    if end - start.utc > _LONGEST_WINDOW:
        raise BylineError("Ask for at most 10 years at a time.")
    return start.utc, end


def hours(text: str) -> tuple[timedelta, timedelta]:
    clock = r"([01]?\d|2[0-4])(?::([0-5]\d))?"
    if not (
        found := re.fullmatch(rf"{clock} *(?:-|\u2013|to) *{clock}", text.strip() or "09:00-17:00")
    ):
        raise BylineError("Give `hours` as in 09:00-17:00.")
    numbers = [int(it or 0) for it in found.groups()]
    return timedelta(hours=numbers[0], minutes=numbers[1]), timedelta(
        hours=numbers[2], minutes=numbers[3]
    )


def changes(call: CalendarCall, user: ZoneInfo, old: Occurrence | None) -> Changes:
    zone = _zone(call, user)
    start = _start(call, zone, old)
    begins = start or (old.begins if old else None)
    if begins is None:
        raise BylineError("A new event needs a `start`.")
    ends_repeating = call.repeat.strip().lower() == "none"
    # As in calendar programs, a new all-day event leaves the day free.
    busy = not begins.is_date if call.busy is None and not old else call.busy
    return Changes(
        title=call.title.strip() or None,
        place=call.place,
        notes=call.notes,
        start=start,
        length=_length(call, zone, begins, old),
        rule=_rule(call.repeat, begins) if call.repeat.strip() and not ends_repeating else None,
        ends_repeating=ends_repeating,
        reminder=call.reminder,
        busy=busy,
    )


def _zone(call: CalendarCall, user: ZoneInfo) -> ZoneInfo:
    return zone_named(call.zone) if call.zone else user


def _time(text: str, zone: ZoneInfo, is_exact: bool = False) -> Time:
    """`is_exact` refuses a reading that the clocks skip or show twice."""
    text = text.strip().upper()
    try:
        moment = datetime.fromisoformat(text).replace(microsecond=0)
    except ValueError:
        raise BylineError(
            f"{text[:40]!r} is not a time. Give one as in 2026-01-31 or 2026-01-31T09:30."
        ) from None
    if not 1900 <= moment.year <= 2900:
        raise BylineError("Give a year from 1900 to 2900.")
    if len(text) <= len("2026-01-31"):
        return Time(moment, zone, "date")
    found = Time(moment, UTC, "utc") if zone.key == "UTC" else Time(moment, zone, "zoned", zone.key)
    if moment.tzinfo:
        return found.at_instant(moment)
    first, second = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if is_exact and found.at_instant(found.utc).wall != moment:
        raise BylineError(
            f"The clocks of {zone.key} skip {moment:%Y-%m-%d %H:%M}. Give another time."
        )
    if is_exact and first.utcoffset() != second.utcoffset():
        raise BylineError(
            f"The clocks of {zone.key} show that time twice. Give {first.isoformat()} or "
            f"{second.isoformat()}."
        )
    return found


def _end(last: Time) -> Time:
    return last.at(last.wall + DAY) if last.is_date else last


def _start(call: CalendarCall, zone: ZoneInfo, old: Occurrence | None) -> Time | None:
    if not call.start:
        if call.zone and not call.end:
            raise BylineError("`zone` needs a `start`.")
        return None
    start = _time(call.start, zone, is_exact=True)
    if not old or (start.is_date and old.begins.is_date):
        return start
    if start.is_date and not call.end:
        raise BylineError(
            "Give `start` with a time. To make the event all-day, give `end` as a date too."
        )
    if start.is_date or old.begins.is_date or call.zone:
        return start
    master = old.series.master if call.scope != "one" else None
    own = old.series.start_of(master) if master else old.begins
    return start if own.is_date else own.at_instant(start.utc)  # It stays in its own zone.


def _length(
    call: CalendarCall, zone: ZoneInfo, start: Time, old: Occurrence | None
) -> Length | None:
    if call.end:
        end = _time(call.end, zone, is_exact=True)
        if end.is_date != start.is_date:
            raise BylineError("`start` and `end` must both be dates, or both have times.")
        length = Length.between(start, _end(end))
        if length.roughly <= NO_TIME:
            raise BylineError("`end` must be after `start`.")
        return length
    if call.minutes and start.is_date:
        raise BylineError("With `minutes`, give `start` with a time.")
    if call.minutes:
        return Length(0, timedelta(minutes=call.minutes))
    if old and old.begins.is_date == start.is_date:
        return None
    return Length(1) if start.is_date else _USUAL_LENGTH


def _rule(text: str, start: Time) -> Rule:
    text = text.strip().upper().removeprefix("RRULE:")
    try:
        rule = Rule.parse(text if "=" in text else f"FREQ={text}")
        until = rule.parts.get("UNTIL", "")
        last = parse_wall(until) if until else None
    except Malformed as error:
        raise BylineError(
            f"`repeat` is wrong: {str(error)[:200]}. An example: FREQ=WEEKLY;BYDAY=MO,TH;COUNT=8."
        ) from None
    if any(name.startswith("X-") for name in rule.parts) or (last and rule.count):
        raise BylineError("`repeat` can have COUNT or UNTIL but not both, and no X- part.")
    if start.wall.fold:
        raise BylineError("A series cannot begin at the second showing of a time that is repeated.")
    if last and last.year > 2900:
        rule, last = rule.having(UNTIL=None), None
    # Programs differ on a start that the rule does not give.
    if not rule.gives(start.wall):
        raise BylineError(
            f"`repeat` does not fall on {start.wall:%a %Y-%m-%d %H:%M}. Give a `start` on "
            "which it does."
        )
    if not last:
        return rule
    if last.date() < start.wall.date():
        raise BylineError("The UNTIL in `repeat` is before the start.")
    if until.endswith("Z") and "T" in until:
        ends = start.aligned(Time(last, UTC, "utc"))
    else:
        ends = start.at(last if "T" in until else last + DAY - timedelta(seconds=1))
    return rule.having(UNTIL=until_value(ends))
