"""Printing a stored conversation much as it first appeared."""

from collections.abc import Sequence

from byline.agent.entries import Entry
from byline.agent.transcript import is_request
from byline.core.conversation import Receipt
from byline.interfaces.cli.conversations.bylines import write_bylines
from byline.interfaces.cli.conversations.screen import describe_call, describe_result
from byline.interfaces.cli.terminal.output import write
from byline.server import events, views
from byline.server.reports.speech_labels import describe_speech, interruption


def replay(
    session: str, entries: Sequence[Entry], times: Sequence[str], receipts: Sequence[Receipt]
) -> None:
    transcriptions = {it.id: it for it in receipts if it.purpose == "transcription"}
    receipts = [it for it in receipts if it.id not in transcriptions]
    heard_by: list[Receipt] = []
    shown = 0
    for number, event in views.stored_events(session, entries):
        if is_request(entries[number - 1]):
            earlier = sum(receipt.time < times[number - 1] for receipt in receipts)
            write_bylines([*heard_by, *receipts[shown:earlier]])
            shown, heard_by = earlier, []
        if isinstance(event, events.MessageEvent):
            heard_by += (transcriptions[it] for it in event.heard_by if it in transcriptions)
        _write(event)
    write_bylines([*heard_by, *receipts[shown:]])


def _write(event: events.SessionEvent) -> None:
    match event:
        case events.MessageEvent():
            attached = "".join(f" [{name}]" for name in event.attachments)
            attached += describe_speech(event)
            write(f"\nyou> {event.text}{attached}", "bold")
        case events.ReplyEvent():
            for thought in event.reasoning:
                write(f"[{thought.form} reasoning] {thought.text}".strip(), "dim")
            if event.text:
                write(event.text)
        case events.ResultEvent():
            write(f"{describe_call(event.call)}\n{describe_result(event)}", "dim")
        case events.ApprovalRequestedEvent():
            write(f"[You were asked] {event.approval.question}", "dim")
        case events.ApprovalDecidedEvent():
            write(f"[{event.decision.in_words}]", "dim")
        case events.SubagentEvent():
            write(f"[subagent {event.child}]", "dim")
        case events.SummaryEvent():
            write(f"[From here on, models were sent this summary of the above] {event.text}", "dim")
        case events.SpokenEvent(heard=str(heard)):
            write(f"[{interruption(heard)}]", "dim")
        case events.NoteEvent():
            write(f"[{event.text}]", "dim")
        case events.RetryEvent():
            write(f"[Attempt {event.attempt} of {event.attempts}] {event.reason}", "dim")
        case events.HaltEvent():
            if event.partial:
                write(event.partial)
            write(event.reason, "red")
