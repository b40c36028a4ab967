"""From a wish to an exact edit, and the facts that the user is shown about it."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from byline.agent.calendars import edits, facts, ical
from byline.agent.calendars.agenda import Agenda, Entry
from byline.agent.calendars.caldav import Calendar
from byline.agent.calendars.deeds import ChangeCalendar, Overlap, Scope
from byline.agent.calendars.edits import Changes, Edit
from byline.agent.calendars.events import Occurrence, address_of, reading, series_in
from byline.agent.calendars.times import DAY, Length, Time
from byline.core.config.calendars import origin
from byline.core.errors import BylineError
from byline.core.text import plural

_OVERLAP_DAYS = 90
_MOST_OVERLAPS = 10
_NEXT_TIMES = 3


@dataclass(frozen=True)
class Plan:
    """A change that can be asked about, and then made."""

    deed: ChangeCalendar
    edit: Edit
    result: Occurrence | None  # The chosen occurrence, afterwards.
    calendar: Calendar


async def create(
    agenda: Agenda, calendar: Calendar, changes: Changes, start: Time, length: Length, now: datetime
) -> Plan:
    edit = await asyncio.to_thread(edits.create, changes, start, length)
    return await _plan(agenda, calendar, None, None, edit, start, now)


async def change(
    agenda: Agenda, entry: Entry, scope: Scope | None, changes: Changes, now: datetime
) -> Plan:
    chosen, scope = entry.occurrence, _scope(entry, scope)
    with reading():
        edit = await asyncio.to_thread(
            edits.change, ical.parse(entry.resource.data), chosen, scope, changes
        )
    plan = await _plan(
        agenda, entry.calendar, entry, scope, edit, changes.start or chosen.begins, now
    )
    if plan.deed.before == plan.deed.after and scope in (None, "one"):
        raise BylineError("That would change nothing. Give what is to be different.")
    return plan


async def cancel(agenda: Agenda, entry: Entry, scope: Scope | None, now: datetime) -> Plan:
    scope = _scope(entry, scope)
    with reading():
        edit = edits.cancel(ical.parse(entry.resource.data), entry.occurrence, scope)
    return await _plan(agenda, entry.calendar, entry, scope, edit, None, now)


def _scope(entry: Entry, scope: Scope | None) -> Scope | None:
    """Also refuses an event that cannot be changed."""
    if not entry.calendar.is_writable:
        raise BylineError(f"That event is in a read-only calendar of {entry.calendar.account}.")
    if not entry.resource.etag:
        raise BylineError("The server gives no ETag, so a change could overwrite someone else's.")
    if entry.occurrence.slot and not scope:
        raise BylineError('This event repeats. Give scope: "one", "following" or "series".')
    return scope if entry.occurrence.slot else None


async def _plan(
    agenda: Agenda,
    calendar: Calendar,
    old: Entry | None,
    scope: Scope | None,
    edit: Edit,
    start: Time | None,
    now: datetime,
) -> Plan:
    zone = agenda.zone
    results = _results(agenda, edit, start, old, scope) if start else []
    overlaps, warnings = await _overlaps(agenda, results, old, scope)
    if results and results[0].end < now:
        warnings.append("That time is in the past.")
    if edit.dropped:
        warnings.append(
            f"This drops {plural(edit.dropped, 'occurrence')} that had been changed singly."
        )
    if agenda.is_private and not agenda.usable[calendar.account].private:
        warnings.append("This comes from a private session, and the calendar is not private.")
    steps: list[Literal["add", "replace", "delete"]] = ["add"] if edit.added else []
    if old:
        steps.append("replace" if edit.kept else "delete")
    people = [
        it for event in (old.occurrence.series.events if old else []) for it in facts.people(event)
    ]
    others = {
        address_of(it): facts.person(it)
        for it in people
        if address_of(it) not in calendar.own_addresses
    }
    deed = ChangeCalendar(
        action="create" if not old else "change" if start else "cancel",
        account=calendar.account,
        calendar=calendar.label,
        server=origin(calendar.url),
        scope=scope,
        before=facts.facts_of(old.occurrence, zone) if old else None,
        after=facts.facts_of(results[0], zone) if results else None,
        next_times=tuple(facts.when(it, zone) for it in results[1 : 1 + _NEXT_TIMES]),
        overlaps=overlaps,
        notified=tuple(others.values()),
        warnings=tuple(warnings),
        calendar_url=calendar.url,
        url=old.resource.url if old else "",
        etag=old.resource.etag if old else "",
        steps=tuple(steps),
    )
    return Plan(deed, edit, results[0] if results else None, calendar)


def _results(
    agenda: Agenda, edit: Edit, start: Time, old: Entry | None, scope: Scope | None
) -> list[Occurrence]:
    """The chosen occurrence and those after it, read back from the text that is to be sent."""
    written = edit.added or edit.kept
    assert written
    series = series_in(ical.parse(written.encode()), agenda.zone)[0]
    found = [
        it
        for it in series.occurrences((start.utc, start.utc + _OVERLAP_DAYS * DAY))
        if it.start >= start.utc
    ]
    if scope == "one" and old and (slot := old.occurrence.slot):
        found = [it for it in found if it.slot and it.slot.utc == slot.utc]
    if not found or found[0].start != start.utc:
        raise BylineError(
            "The event's rule would not put it at that time. Give a `repeat` that does."
        )
    return found


async def _overlaps(
    agenda: Agenda, results: list[Occurrence], old: Entry | None, scope: Scope | None
) -> tuple[tuple[Overlap, ...], list[str]]:
    if not results:
        return (), []
    listing = await agenda.read((results[0].start, max(it.end for it in results)))

    def is_changed(entry: Entry) -> bool:
        same = old and (entry.calendar, entry.resource.url) == (old.calendar, old.resource.url)
        slot, chosen = entry.occurrence.slot, old and old.occurrence.slot
        if not (same and slot and chosen) or scope == "series":
            return bool(same)
        return slot.utc == chosen.utc if scope == "one" else slot.utc >= chosen.utc

    found = [
        Overlap(entry.calendar.label, it.title[:200], facts.when(it, agenda.zone))
        for entry in listing.entries
        if entry.is_busy and not is_changed(entry) and (it := entry.occurrence)
        if any(it.start < new.end and new.start < it.end for new in results)
    ]
    warnings = []
    if len(found) > _MOST_OVERLAPS:
        warnings.append(
            f"It overlaps {len(found) - _MOST_OVERLAPS} more in its first {_OVERLAP_DAYS} days."
        )
    if listing.failures or listing.problems:
        warnings.append("It may overlap more, since some events could not be read.")
    if agenda.withheld:
        warnings.append("Calendars that this session cannot read were not checked for overlaps.")
    return tuple(found[:_MOST_OVERLAPS]), warnings
