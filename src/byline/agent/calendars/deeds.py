"""What the user is asked about calendars. Every fact here is worked out by Byline."""

from typing import Literal

from msgspec import Struct

from byline.agent.approvals import Deed
from byline.core.text import quotation

Scope = Literal["one", "following", "series"]

_SCOPES = {
    None: "this event",
    "one": "only this occurrence of a repeating event",
    "following": "this and all later occurrences of a repeating event",
    "series": "every occurrence of a repeating event, past ones too",
}


class EventFacts(Struct, frozen=True):
    """An event before or after a change. Its title, place and notes are untrusted text."""

    title: str
    when: str  # In words, in the user's zone.
    when_there: str  # In the event's own zone, if its clocks differ.
    start: str  # ISO 8601 in the user's zone, or a date.
    end: str  # For a date, the last day.
    repeats: str  # Its rule, in words.
    place: str
    notes: str
    reminders: tuple[int, ...]  # Minutes before.
    busy: bool


class Overlap(Struct, frozen=True):
    """Another event at the same time. Its calendar and title are untrusted text."""

    calendar: str
    title: str
    when: str


class ChangeCalendar(Deed, frozen=True):
    """One change to one event. It is bound to the event's ETag, so any other edit asks again."""

    kind = "calendar"

    action: Literal["create", "change", "cancel"]
    account: str
    calendar: str  # Untrusted after the slash.
    server: str  # Its origin.
    scope: Scope | None  # None unless the event already repeats.
    before: EventFacts | None
    after: EventFacts | None
    next_times: tuple[str, ...]  # The first few that follow `after`, if it repeats.
    overlaps: tuple[Overlap, ...]
    notified: tuple[str, ...]  # Those whom the server may tell. Untrusted.
    warnings: tuple[str, ...]  # Byline's own sentences.
    calendar_url: str
    url: str  # Of the event. Empty for a new one.
    etag: str
    steps: tuple[Literal["add", "replace", "delete"], ...]  # The requests, in order.

    def subject(self) -> str:
        return f"{self.action} in {self.account}"

    def question(self) -> str:
        what = (
            "Add this event"
            if self.action == "create"
            else f"{self.action.title()} {_SCOPES[self.scope]}"
        )
        lines = [f"{what}, in the calendar {self.account} at {self.server}?"]
        if self.calendar != self.account:
            lines += ["Calendar:", quotation(self.calendar)]
        if self.before and self.after:
            lines += _differences(self.before, self.after)
        elif event := self.before or self.after:
            for heading, text in _fields(event).items():
                lines += _shown(heading, text) if text else []
        if self.next_times:
            lines += ["Then:", *(f"  {it}" for it in self.next_times)]
        if self.overlaps:
            lines.append("It overlaps:")
            lines += [quotation(f"{it.when}: {it.title} ({it.calendar})") for it in self.overlaps]
        if self.notified:
            lines += ["The server may notify:", *map(quotation, self.notified)]
        return "\n".join([*lines, *self.warnings])


class ReadCalendars(Deed, frozen=True):
    """A private session's reading of calendars that are not private."""

    kind = "calendar_read"
    may_last = True  # Each such request is the same, whatever the model asked.
    may_last_for_good = False

    accounts: tuple[str, ...]

    def subject(self) -> str:
        return ", ".join(self.accounts)

    def question(self) -> str:
        return (
            f"Let this private session read calendars that are not private ({self.subject()})?\n"
            "Their servers are asked for all events, and are sent no dates or words of its own."
        )


def _fields(event: EventFacts) -> dict[str, str]:
    return {
        "Title": event.title,
        "When": event.when + (f", which is {event.when_there}" if event.when_there else ""),
        "Repeats": event.repeats,
        "Place": event.place,
        "Notes": event.notes,
        "Reminder": ", ".join(f"{minutes} min before" for minutes in event.reminders),
        "Shown as": "busy" if event.busy else "free",
    }


def _differences(before: EventFacts, after: EventFacts) -> list[str]:
    lines, old = [], _fields(before)
    for heading, text in _fields(after).items():
        if text != old[heading]:
            lines += _shown(f"{heading}, before", old[heading]) + _shown(f"{heading}, after", text)
        elif text and heading in ("Title", "When", "Repeats"):
            lines += _shown(heading, text)
    return lines


def _shown(heading: str, text: str) -> list[str]:
    if text and heading.startswith(("Title", "Place", "Notes")):
        return [f"{heading}:", quotation(text)]
    return [f"{heading}: {text or 'none'}"]
