"""An approval's card: its heading, its text and its buttons. No I/O."""

from dataclasses import dataclass
from itertools import groupby

import msgspec

from byline.agent.approvals import Deed
from byline.agent.calendars.deeds import ChangeCalendar, EventFacts
from byline.agent.mail.deeds import FileMail, SaveDraft, SavePrivateDraft, SendMail
from byline.agent.mcp.questions import ConnectorQuestion
from byline.agent.shopping.deeds import Purchase, ShareAddress
from byline.agent.shopping.terms import total_in_words
from byline.core.conversation.approval import Answer, Approval
from byline.core.text import QUOTE
from byline.server.reports.answers import answer_labels

# These kinds mark each line of a site's, an app's or a provider's own words. In another kind's
# question, such a line could be part of a command.
_HEADINGS = {
    "site": "A new site",
    "page_hosts": "Other hosts",
    "login": "Your login",
    "web_action": "In your name",
    "safety_check": "The provider's warning",
    "app": "Your desktop",
    "unconfined_app": "Your desktop, with no sandbox",
    "search": "A search",
    "store_search": "A search",
    "private_search": "A search",
    "note": "A note",
    "schedule": "A schedule",
    "unschedule": "A schedule",
    "purchase": "A purchase",
    "share_address": "Your address",
    "send_mail": "Mail in your name",
    "draft_mail": "A draft",
    "private_draft": "A draft",
    "file_mail": "Your mail",
    "calendar": "Your calendar",
    "calendar_read": "Your calendar",
    "connector_question": "For a connector",
}
# These are drawn from their details, by deeds.html.
_DRAWN = {
    it.kind: it
    for it in (
        Purchase, ShareAddress, SendMail, SaveDraft, SavePrivateDraft, FileMail, ChangeCalendar,
        ConnectorQuestion,
    )
}  # fmt: skip
_UNQUOTED = ("schedule", "unschedule")
_GRAVE = ("safety_check", "unconfined_app")


@dataclass(frozen=True)
class Card:
    """What the page shows of a question."""

    heading: str
    passages: list[tuple[bool, str]]  # Each with whether it is a quotation.
    buttons: dict[Answer, str]
    is_grave: bool
    deed: Deed | None = None  # If it is drawn, and its passages are folded away.
    warnings: tuple[str, ...] = ()  # Byline's own sentences, which a drawn card repeats.


def card(approval: Approval) -> Card:
    kind, passages = approval.kind, [(False, without_diff(approval))]
    if kind == "open_app":  # A yes also allows the app, so its card warns as that one does.
        kind = "unconfined_app" if approval.details.get("reach") else "app"
    if kind in _HEADINGS and kind not in _UNQUOTED:
        runs = groupby(approval.question.split("\n"), lambda line: line.startswith(QUOTE))
        passages = [
            (is_quoted, "\n".join(line.removeprefix(QUOTE) for line in lines))
            for is_quoted, lines in runs
        ]
    buttons = answer_labels(approval)
    heading = " · ".join(filter(None, ("Byline asks you", _HEADINGS.get(kind))))
    if not (deed := _deed_in(approval)):
        return Card(heading, passages, buttons, kind in _GRAVE)
    buttons["once"] = _yes_to(deed) or buttons["once"]
    own = (it for it in approval.question.split("\n")[1:] if not it.startswith(QUOTE))
    warnings = [*(it for it in own if it.endswith(".")), *approval.details.get("warnings", ())]
    is_grave = isinstance(deed, Purchase) and bool(deed.changes or deed.warnings)
    return Card(heading, passages, buttons, is_grave, deed, tuple(dict.fromkeys(warnings)))


def event_rows(deed: ChangeCalendar) -> list[tuple[str, str | None, str]]:
    """Each fact's name, what it was if it changes, and what it is."""
    old, new = _event_facts(deed.before or deed.after), _event_facts(deed.after or deed.before)
    return [
        (name, None if old[name] == text else old[name], text)
        for name, text in new.items()
        if text or old[name]
    ]


def _event_facts(event: EventFacts | None) -> dict[str, str]:
    if not event:
        return {}
    return {
        "Title": event.title,
        "When": ", which is ".join(filter(None, (event.when, event.when_there))),
        "Repeats": event.repeats,
        "Place": event.place,
        "Notes": event.notes,
        "Reminder": ", ".join(f"{it} min before" for it in event.reminders),
        "Shown as": "busy" if event.busy else "free",
    }


def _deed_in(approval: Approval) -> Deed | None:
    """None if another version wrote it, with facts that the drawing could leave out."""
    if approval.kind not in _DRAWN:
        return None
    try:
        deed = msgspec.convert(approval.details, _DRAWN[approval.kind])
    except msgspec.ValidationError:
        return None
    is_whole = msgspec.json.decode(msgspec.json.encode(deed)) == approval.details
    return deed if is_whole else None


def _yes_to(deed: Deed) -> str:
    match deed:
        case Purchase():
            return f"Buy for {total_in_words(deed.terms.bill)}"
        case ChangeCalendar():
            return f"{'Add' if deed.action == 'create' else deed.action.title()} the event"
        case ConnectorQuestion():
            return "I have finished" if deed.url else "Send my answers" if deed.fields else "Yes"
    return ""


def without_diff(approval: Approval) -> str:
    """Its question, for a place where the diff in its details is shown in colour."""
    diff = str(approval.details.get("diff") or "")
    return approval.question.removesuffix(diff.rstrip("\n")).rstrip("\n")
