"""An occurrence as people and models are told of it. No I/O."""

from contextlib import suppress
from datetime import tzinfo

from byline.agent.calendars.deeds import EventFacts
from byline.agent.calendars.events import Occurrence, address_of
from byline.agent.calendars.ical import Component, Line, Malformed
from byline.agent.calendars.times import DAY, Length, span_in_words


def facts_of(it: Occurrence, zone: tzinfo) -> EventFacts:
    start, end = it.start.astimezone(zone), it.end.astimezone(zone)
    is_date, own = it.begins.is_date, it.begins.zone
    there = ""
    if it.begins.form == "zoned" and start.utcoffset() != it.start.astimezone(own).utcoffset():
        there = span_in_words(it.start, it.end, own)
        there += f" in {key}" if (key := getattr(own, "key", "")) else ""
    return EventFacts(
        title=it.title,
        when=when(it, zone),
        when_there=there,
        start=(start.date() if is_date else start).isoformat(),
        end=((end - DAY).date() if is_date else end).isoformat(),
        repeats=_repeats(it),
        place=it.event.text("LOCATION"),
        notes=it.event.text("DESCRIPTION"),
        reminders=_reminders(it.event),
        busy=not it.is_transparent,
    )


def when(it: Occurrence, zone: tzinfo) -> str:
    return span_in_words(it.start, it.end, zone, it.begins.is_date)


def people(event: Component) -> list[Line]:
    return event.every("ORGANIZER") + event.every("ATTENDEE")


def person(line: Line) -> str:
    name = line.parameter("CN")
    return f"{name} <{address_of(line)}>" if name else address_of(line)


def _repeats(it: Occurrence) -> str:
    series, words = it.series, []
    if not (series.master and series.repeats):
        return ""
    for rule in series.rules:
        until = series.until(rule, series.start_of(series.master))
        ending = (
            f", until {until.wall:%a %Y-%m-%d}" if until else "" if rule.count else ", with no end"
        )
        words.append(rule.in_words() + ending)
    return "; ".join(words + (["on listed dates"] if series.master.first("RDATE") else []))


def _reminders(event: Component) -> tuple[int, ...]:
    minutes = []
    for alarm in event.parts("VALARM"):
        with suppress(Malformed, ValueError, OverflowError):  # It may be at a fixed time.
            minutes.append(-int(Length.parse(alarm.text("TRIGGER")).roughly.total_seconds() // 60))
    return tuple(minutes)
