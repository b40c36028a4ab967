"""What each action of the calendar tool does."""

import asyncio
import unicodedata
from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from byline.agent.calendars import facts, free_time, plans
from byline.agent.calendars.agenda import Agenda, Entry, Listing
from byline.agent.calendars.caldav import Calendar, Resource
from byline.agent.calendars.deeds import ChangeCalendar, ReadCalendars
from byline.agent.calendars.events import Window
from byline.agent.calendars.ical import Malformed
from byline.agent.calendars.plans import Plan
from byline.agent.calendars.times import DAY
from byline.agent.calendars.writes import Uncertain, Writer
from byline.agent.entries import Note, Sources, encode
from byline.agent.tools.base import ApprovalRefused, ToolContext, ToolOutput
from byline.agent.tools.calendar import arguments, report
from byline.agent.tools.calendar.call import CalendarCall
from byline.core.errors import BylineError
from byline.core.system import timetable
from byline.core.text import QUOTE, plural, quotation
from byline.store.sessions.transcripts import post

_DONE = {"create": "Created", "change": "Changed", "cancel": "Cancelled"}


async def authorize(call: CalendarCall, context: ToolContext) -> Plan | None:
    """For a change, the plan that the user has approved."""
    calendars = context.runtime.settings.calendars
    named = calendars.get(call.calendar.lower().partition("/")[0])
    if (deed := _reading_others(context)) and not (named and named.private):
        try:
            await context.require(deed)
        except ApprovalRefused:
            if named or not any(it.private for it in calendars.values()):
                raise
    if not call.is_change:
        return None
    async with aclosing(await _agenda(context)) as agenda:
        try:
            plan = await _plan(call, agenda, context)
        except Malformed as error:
            raise BylineError(
                f"That cannot be done, since:\n{quotation(str(error)[:200])}"
            ) from None
    await context.require(plan.deed)
    return plan


async def read(call: CalendarCall, context: ToolContext) -> ToolOutput:
    async with aclosing(await _agenda(context)) as agenda:
        zone = agenda.zone
        if call.action == "details":
            entry = await agenda.find(call.id)
            return _output(report.details(entry, zone), [entry.calendar])
        window = arguments.window(call, zone, context.now)
        listing = await agenda.read(window, call.calendar)
    if call.action == "list":
        words = _plain(call.words).split()
        found = [it for it in listing.entries if _has_words(it, words)]
        lines = report.events(listing, found, window, zone)
    else:
        lines = await asyncio.to_thread(_free, call, listing, window, zone, context.now)
    if agenda.withheld and not call.calendar:
        lines.append(
            f"Not counted: {plural(len(agenda.withheld), 'calendar')} that this session "
            "may not read."
        )
    return _output(lines, listing.calendars)


async def write(plan: Plan, context: ToolContext) -> ToolOutput:
    approved, deed = context.approved(ChangeCalendar), plan.deed
    assert approved
    async with aclosing(await _agenda(context)) as agenda:
        writer = Writer(agenda.connection(deed.account), deed, approved[1].id)
        try:
            await writer.write(plan.edit)
        except Uncertain as error:
            return _uncertain(deed, str(error), context)
        except asyncio.CancelledError:
            _uncertain(deed, "It was stopped while it was being sent.", context)
            raise
    lines = [_done(deed)]
    if result := plan.result:
        if plan.edit.added:
            result = replace(result, series=replace(result.series, uid=writer.uid))
        lines[0] += f" [id={Entry(plan.calendar, Resource('', '', b''), result).id}]"
    lines += [f"Then: {'; '.join(deed.next_times)}."] if deed.next_times else []
    lines += [f"It overlaps an event at {it.when}." for it in deed.overlaps]
    if deed.notified:
        lines.append(f"The server may notify {plural(len(deed.notified), 'person', 'people')}.")
    return ToolOutput("\n".join(lines), sources=Sources(calendars=(deed.account,)))


async def recover(context: ToolContext) -> ToolOutput | None:
    if not (approved := context.approved(ChangeCalendar)):
        return None
    deed, approval, _ = approved
    async with aclosing(await _agenda(context, also=deed.account)) as agenda:
        try:
            is_done = await Writer(agenda.connection(deed.account), deed, approval.id).was_written()
        except BylineError as error:
            return _uncertain(deed, f"Byline was stopped while it was being sent. {error}", context)
    if is_done:
        return ToolOutput(_done(deed), sources=Sources(calendars=(deed.account,)))
    return ToolOutput(
        "Byline was stopped, and the server shows that the change was not made.", True
    )


def _free(
    call: CalendarCall, listing: Listing, window: Window, zone: ZoneInfo, now: datetime
) -> list[str]:
    minutes, hours = call.minutes or 30, arguments.hours(call.hours)
    if window[0] < now < window[1]:
        window = now.replace(second=0, microsecond=0), window[1]
    days = {
        (window[0] + n * DAY).astimezone(zone).weekday()
        for n in range(7)
        if window[0] + n * DAY < window[1]
    }
    weekends = call.weekends or days <= {5, 6}
    # Two times on one day are themselves the hours.
    is_exact = (
        not call.hours and min(len(call.start), len(call.end)) > 10 and window[1] - window[0] < DAY
    )
    within = (
        [window]
        if is_exact
        else free_time.working_hours(window, zone, hours, range(7 if weekends else 5))
    )
    busy = [(it.occurrence.start, it.occurrence.end) for it in listing.entries if it.is_busy]
    gaps = free_time.gaps(within, busy, timedelta(minutes=minutes))
    terms = f"for at least {minutes} min"
    if not is_exact:
        terms += (
            f", {call.hours or '09:00-17:00'}, {'on any day' if weekends else 'Monday to Friday'}"
        )
    return report.free(listing, gaps, terms, zone)


async def _plan(call: CalendarCall, agenda: Agenda, context: ToolContext) -> Plan:
    if call.action == "create":
        changes = arguments.changes(call, agenda.zone, None)
        if not (changes.title and changes.start and changes.length):
            raise BylineError("A new event needs a `title`.")
        calendar = await _one_writable(agenda, call.calendar)
        return await plans.create(
            agenda, calendar, changes, changes.start, changes.length, context.now
        )
    entry = await agenda.find(call.id)
    if call.calendar and entry.calendar not in (await agenda.calendars(call.calendar))[0]:
        raise BylineError(
            "The event is in another calendar. To move it, create one there and cancel this."
        )
    if call.action == "cancel":
        return await plans.cancel(agenda, entry, call.scope, context.now)
    changes = arguments.changes(call, agenda.zone, entry.occurrence)
    return await plans.change(agenda, entry, call.scope, changes, context.now)


async def _one_writable(agenda: Agenda, name: str) -> Calendar:
    calendars, failures = await agenda.calendars(name)
    writable = [it for it in calendars if it.is_writable]
    if not writable:
        raise BylineError(" ".join(failures) or "No event can be added to a read-only calendar.")
    if len(writable) > 1:
        names = quotation("\n".join(it.label for it in writable))
        raise BylineError(f"Give `calendar`, as one of these:\n{names}")
    return writable[0]


def _reading_others(context: ToolContext) -> ReadCalendars | None:
    runtime = context.runtime
    others = tuple(name for name, it in runtime.settings.calendars.items() if not it.private)
    return ReadCalendars(others) if runtime.private and others else None


async def _agenda(context: ToolContext, also: str = "") -> Agenda:
    runtime, deed = context.runtime, _reading_others(context)
    settings, may_read_others = runtime.settings, not deed or deed.key in context.allowed
    usable = {
        name: it
        for name, it in settings.calendars.items()
        if (runtime.private if it.private else may_read_others or name == also)
    }
    withheld = [it for name, it in settings.calendars.items() if name not in usable]
    zone = await asyncio.to_thread(
        lambda: arguments.zone_named(settings.timezone or timetable.local_zone())
    )
    return Agenda(
        runtime.home, runtime.store, runtime.session, zone, usable, withheld, runtime.private
    )


def _plain(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(it for it in letters if not unicodedata.combining(it))


def _has_words(entry: Entry, words: list[str]) -> bool:
    if not words:
        return True
    event = entry.occurrence.event
    texts = [event.text(name) for name in ("SUMMARY", "LOCATION", "DESCRIPTION")]
    text = _plain(" ".join([*texts, *map(facts.person, facts.people(event))]))
    return all(word in text for word in words)


def _output(lines: list[str], calendars: Iterable[Calendar]) -> ToolOutput:
    if any(line.startswith(QUOTE) for line in lines):
        lines = [lines[0], report.UNTRUSTED, *lines[1:]]  # The terminal shows the first line.
    names = tuple(sorted({it.account for it in calendars}))
    return ToolOutput("\n".join(lines), sources=Sources(calendars=names))


def _done(deed: ChangeCalendar) -> str:
    event = deed.after or deed.before
    assert event
    scope = {
        "one": " (this occurrence only)",
        "following": " (and later ones)",
        "series": " (the whole series)",
    }
    return f"{_DONE[deed.action]} in {deed.account}: {event.when}{scope.get(deed.scope or '', '')}."


def _uncertain(deed: ChangeCalendar, why: str, context: ToolContext) -> ToolOutput:
    """The user hears it from Byline, whatever the model then says."""
    event = deed.after or deed.before
    assert event
    text = (
        f"Check the calendar {deed.account} at {event.when}: the request to {deed.action} an "
        f"event has no clear outcome. {why}"
    )
    context.runtime.tell(text)
    # After a restart nobody may be watching, so the conversation keeps it too.
    note = Note(f"Byline cannot tell whether the calendar {deed.account} was changed.")
    context.runtime.store.submit(post, context.runtime.session, encode(note))
    return ToolOutput(f"{text} The user has been told. Do not try again unless they ask.", True)
