"""Making, changing and cancelling events, as iCalendar text. No I/O."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from icalendar import Timezone

from byline.agent.calendars import ical
from byline.agent.calendars.deeds import Scope
from byline.agent.calendars.events import Occurrence, Series, has_range, sequence_of, series_in
from byline.agent.calendars.ical import Component, Line
from byline.agent.calendars.rules import WEEKDAYS, Rule
from byline.agent.calendars.times import DAY, Length, Time
from byline.core.errors import BylineError

MARK = "X-BYLINE-CHANGE"  # By which a write is known again after its reply was lost.

_SECOND = timedelta(seconds=1)
_RECURRENCE = ("RRULE", "RDATE", "EXDATE")
_YEARS_OF_ZONE = 30


@dataclass(frozen=True)
class Changes:
    """What is None stays as it is."""

    title: str | None = None
    place: str | None = None
    notes: str | None = None
    start: Time | None = None
    length: Length | None = None
    rule: Rule | None = None
    ends_repeating: bool = False
    reminder: int | None = None  # Minutes before. Below 0, none.
    busy: bool | None = None


@dataclass(frozen=True)
class Edit:
    """What the server is to hold afterwards."""

    kept: Component | None = None  # In place of the old resource. None deletes any.
    added: Component | None = None  # A new resource, which has no UID of its own yet.
    dropped: int = 0  # Occurrences that had been changed singly, and are no more.


def create(changes: Changes, start: Time, length: Length) -> Edit:
    event = Component("VEVENT", [Line.of("UID", "new")])
    header = [Line.of("VERSION", "2.0"), Line.of("PRODID", "-//Byline//Calendar//EN")]
    calendar = Component("VCALENDAR", header, [event])
    _describe(event, changes)
    _schedule(event, start, length)
    if changes.rule:
        event.put(Line.of("RRULE", str(changes.rule)))
    _define_zone(calendar, start)
    return Edit(added=calendar)


def cancel(calendar: Component, chosen: Occurrence, scope: Scope | None) -> Edit:
    calendar, series = _copy(calendar, chosen)
    slot = chosen.slot
    if not slot or scope == "series" or (scope == "following" and _is_first(series, slot)):
        return Edit()
    if scope == "following":
        _end_before(calendar, series, slot)
    else:
        for override in _overrides_at(series, slot):
            calendar.children.remove(override)
        if series.master:
            series.master.lines.append(slot.line("EXDATE"))
    return Edit(_revised(calendar)) if calendar.parts("VEVENT") else Edit()


def change(calendar: Component, chosen: Occurrence, scope: Scope | None, changes: Changes) -> Edit:
    original, (calendar, series) = calendar, _copy(calendar, chosen)
    slot = chosen.slot
    if changes.start:
        _define_zone(calendar, changes.start)
    if slot and scope == "one":
        _change_one(calendar, series, chosen, slot, changes)
        return Edit(_revised(calendar))
    if slot and scope == "following" and not _is_first(series, slot):
        _begin_at(calendar, series, slot)
        dropped = _change_all(calendar, _series(calendar, chosen), chosen, changes)
        return Edit(cancel(original, chosen, scope).kept, calendar, dropped)
    dropped = _change_all(calendar, series, chosen, changes)
    return Edit(_revised(calendar), dropped=dropped)


def stamped(calendar: Component, mark: str, now: datetime, uid: str | None = None) -> bytes:
    """Ready to send."""
    calendar = calendar.copy()
    calendar.drop("METHOD")  # CalDAV forbids it.
    moment = Time(now.astimezone(UTC).replace(tzinfo=None), UTC, "utc")
    for event in calendar.parts("VEVENT"):
        for line in (moment.line("DTSTAMP"), moment.line("LAST-MODIFIED"), Line.of(MARK, mark)):
            event.put(line)
        if uid:
            event.put(Line.of("UID", uid))
    return calendar.encode()


def _series(calendar: Component, chosen: Occurrence) -> Series:
    found = series_in(calendar, chosen.series.zones.user)
    if len(found) != 1:
        raise BylineError("The server keeps several events in one file, so none can be changed.")
    return found[0]


def _copy(calendar: Component, chosen: Occurrence) -> tuple[Component, Series]:
    return (copy := calendar.copy()), _series(copy, chosen)


def _master(series: Series) -> Component:
    if not series.master:
        raise BylineError('The calendar has only some occurrences of this event. Use scope "one".')
    return series.master


def _revised(calendar: Component) -> Component:
    events = calendar.parts("VEVENT")
    sequence = Line.of("SEQUENCE", str(max(map(sequence_of, events)) + 1))
    for event in events:
        event.put(sequence)
    return calendar


def _is_first(series: Series, slot: Time) -> bool:
    start = series.start_of(_master(series))
    return all(slot.utc <= it.utc for it in (start, *(it for it, _ in series.dates("RDATE"))))


def _overrides_at(series: Series, slot: Time) -> list[Component]:
    found = [it for it in series.overrides if series.slot_of(it).utc == slot.utc]
    if any(map(has_range, found)):
        raise BylineError("Later occurrences follow this one, so it cannot be changed alone.")
    return found


def _change_one(
    calendar: Component, series: Series, chosen: Occurrence, slot: Time, changes: Changes
) -> None:
    if changes.rule or changes.ends_repeating:
        raise BylineError('One occurrence has no rule. Use scope "following" or "series".')
    for old in _overrides_at(series, slot):
        calendar.children.remove(old)
    calendar.children.append(event := chosen.event.copy())
    event.drop(*_RECURRENCE)
    event.put(slot.line("RECURRENCE-ID"))
    _describe(event, changes)
    _schedule(event, changes.start or chosen.begins, changes.length or chosen.length)


def _change_all(calendar: Component, series: Series, chosen: Occurrence, changes: Changes) -> int:
    """Returns how many overrides are dropped."""
    master = _master(series)
    for override in series.overrides:  # What was changed singly stays so.
        is_chosen = chosen.slot and series.slot_of(override).utc == chosen.slot.utc
        _describe(override, changes, unless_unlike=None if is_chosen else master)
    _describe(master, changes)
    if changes.start or changes.length:
        _move_all(series, chosen, changes)
    if changes.ends_repeating:
        master.drop(*_RECURRENCE)
        _schedule(master, changes.start or chosen.begins, changes.length or chosen.length)
    elif changes.rule:
        master.put(Line.of("RRULE", str(changes.rule)))
    else:
        return 0
    stranded = [it for it in series.overrides if not _is_slot(series, series.slot_of(it))]
    calendar.children = [it for it in calendar.children if it not in stranded]
    return len(stranded)


def _is_slot(series: Series, slot: Time) -> bool:
    start = series.start_of(_master(series))
    slots = [start, *(start.aligned(it) for it, _ in series.dates("RDATE"))]
    slots += [
        it for rule in series.rules for it in series.rule_slots(rule, start, slot.wall, slot.wall)
    ]
    return series.repeats and any(it.utc == slot.utc for it in slots)


def _move_all(series: Series, chosen: Occurrence, changes: Changes) -> None:
    """Every slot moves as far on the clock as the chosen one, and its exceptions with it."""
    master = _master(series)
    if any(map(has_range, series.overrides)):
        raise BylineError('Another program has moved part of this series. Use scope "one".')
    old, old_length = series.start_of(master), series.length_of(master)
    origin = chosen.slot or old
    target, length = changes.start or origin, changes.length or old_length
    if target.is_date != old.is_date and not changes.length:
        length = chosen.length

    def moved(slot: Time) -> Time:
        return target.at(old.aligned(slot).wall + (target.wall - origin.wall))

    for override in series.overrides:
        slot, begins, own = (
            series.slot_of(override),
            series.start_of(override),
            series.length_of(override),
        )
        is_chosen = slot.utc == origin.utc
        if is_chosen and changes.start:
            _schedule(override, target, changes.length or own)
        elif is_chosen or (begins.utc, own) == (slot.utc, old_length):
            _schedule(override, begins if is_chosen else moved(slot), length)
        override.put(moved(slot).line("RECURRENCE-ID"))
    lines = [
        _date_line(name, moved(it), own)
        for name in ("EXDATE", "RDATE")
        for it, own in series.dates(name)
    ]
    days = (target.wall.date() - origin.wall.date()).days
    for rule in [] if changes.rule or changes.ends_repeating else series.rules:
        if until := series.until(rule, old):
            rule = rule.having(UNTIL=until_value(moved(_last_slot_by(old, until))))
        lines.append(Line.of("RRULE", str(_moved_rule(rule, days, target.wall != origin.wall))))
    master.drop(*_RECURRENCE)
    master.lines += lines
    _schedule(master, moved(old), length)


def _last_slot_by(start: Time, until: Time) -> Time:
    """An UNTIL at the end of a day would, once moved, let in another occurrence or lose one."""
    wall = datetime.combine(until.wall, start.wall.time())
    return start.at(wall if wall <= until.wall else wall - DAY)


def _moved_rule(rule: Rule, days: int, is_moved: bool) -> Rule:
    by = {name for name in rule.parts if name.startswith("BY")}
    has_times = by & {"BYHOUR", "BYMINUTE", "BYSECOND"}
    is_within_days = rule.parts["FREQ"] in ("HOURLY", "MINUTELY", "SECONDLY")
    if not (is_within_days or (is_moved and has_times)):
        if not (days and by):
            return rule
        if (
            by == {"BYDAY"}
            and set(rule.parts["BYDAY"].split(",")) <= set(WEEKDAYS)
            and rule.parts["FREQ"] in ("DAILY", "WEEKLY")
        ):
            later = {day: WEEKDAYS[(at + days) % 7] for at, day in enumerate(WEEKDAYS)}
            weekdays = ",".join(later[it] for it in rule.parts["BYDAY"].split(","))
            # The week's start moves too, or alternate weeks would be paired anew.
            week_start = later[rule.parts.get("WKST", "MO")] if rule.interval > 1 else None
            return rule.having(BYDAY=weekdays, WKST=week_start)
    raise BylineError(f"It repeats {rule.in_words()}, so moving it needs a new `repeat` too.")


def until_value(last: Time) -> str:
    """In the form that RFC 5545 wants beside a start like `last`."""
    return last.value if last.form != "zoned" else f"{last.utc:%Y%m%dT%H%M%SZ}"


def _end_before(calendar: Component, series: Series, slot: Time) -> None:
    master = _master(series)
    start = series.start_of(master)
    lines = _dates_on_one_side(calendar, series, slot, later=False)
    for rule in series.rules:
        until, earlier = series.until(rule, start), _count_before(series, rule, slot)
        if not ((until and until.utc < slot.utc) or (rule.count and earlier >= rule.count)):
            rule = rule.having(COUNT=None, UNTIL=until_value(slot.at(slot.wall - _SECOND)))
        lines.append(Line.of("RRULE", str(rule)))
    master.drop(*_RECURRENCE)
    master.lines += lines


def _begin_at(calendar: Component, series: Series, slot: Time) -> None:
    master = _master(series)
    start = series.start_of(master)
    on_rule = (series.rule_slots(rule, start, slot.wall, slot.wall) for rule in series.rules)
    if any(map(has_range, series.overrides)) or not all(on_rule):
        raise BylineError('This series cannot be split here. Use scope "one" or "series".')
    lines = _dates_on_one_side(calendar, series, slot, later=True)
    for rule in series.rules:
        if rule.count:
            rule = rule.having(COUNT=str(rule.count - _count_before(series, rule, slot)))
        lines.append(Line.of("RRULE", str(rule)))
    _schedule(master, slot, series.length_of(master))
    master.drop(*_RECURRENCE)
    master.lines += lines


def _count_before(series: Series, rule: Rule, slot: Time) -> int:
    if not rule.count:
        return 0
    start = series.start_of(_master(series))
    return 1 + len(series.rule_slots(rule, start, start.wall, slot.wall - _SECOND))


def _dates_on_one_side(calendar: Component, series: Series, slot: Time, later: bool) -> list[Line]:
    """Removes the other side's overrides, and gives this side's EXDATEs and RDATEs."""
    for override in series.overrides:
        if (series.slot_of(override).utc >= slot.utc) != later:
            calendar.children.remove(override)
    return [
        _date_line(name, it, length)
        for name in ("EXDATE", "RDATE")
        for it, length in series.dates(name)
        if (slot.aligned(it).utc >= slot.utc) == later
    ]


def _date_line(name: str, start: Time, length: Length | None) -> Line:
    if length is None or start.is_date:
        return start.line(name)
    period = f"{start.line(name, ';VALUE=PERIOD').raw}/PT{int(length.roughly.total_seconds())}S"
    return Line(name, period)


def _schedule(event: Component, start: Time, length: Length) -> None:
    event.put(start.line("DTSTART"))
    event.drop("DTEND", "DURATION")
    if (end := length.after(start)) > start.utc:
        event.put(start.at_instant(end).line("DTEND"))


def _describe(event: Component, changes: Changes, unless_unlike: Component | None = None) -> None:
    transparency = None if changes.busy is None else "OPAQUE" if changes.busy else "TRANSPARENT"
    texts = {
        "SUMMARY": changes.title,
        "LOCATION": changes.place,
        "DESCRIPTION": changes.notes,
        "TRANSP": transparency,
    }
    # Other programs show these in place of the standard ones.
    copies = {"LOCATION": ("X-APPLE-STRUCTURED-LOCATION", "GEO"), "DESCRIPTION": ("X-ALT-DESC",)}
    for name, text in texts.items():
        if text is None or (unless_unlike and event.text(name) != unless_unlike.text(name)):
            continue
        event.drop(name, *copies.get(name, ()))
        if text:
            event.put(Line.of_text(name, text))
    if changes.reminder is not None:
        event.children = [it for it in event.children if it.name != "VALARM"]
        if changes.reminder >= 0:
            alarm = {
                "ACTION": "DISPLAY",
                "DESCRIPTION": "Reminder",
                "TRIGGER": f"-PT{changes.reminder}M",
            }
            event.children.append(Component("VALARM", [Line.of(*it) for it in alarm.items()]))


def _define_zone(calendar: Component, start: Time) -> None:
    defined = {it.text("TZID") for it in calendar.parts("VTIMEZONE")}
    if start.form == "zoned" and start.tzid not in defined and isinstance(start.zone, ZoneInfo):
        years = date(start.wall.year - 1, 1, 1), date(start.wall.year + _YEARS_OF_ZONE, 1, 1)
        text = Timezone.from_tzinfo(start.zone, start.tzid, *years).to_ical()
        calendar.children[:0] = ical.parse(b"BEGIN:VCALENDAR\r\n" + text).children
