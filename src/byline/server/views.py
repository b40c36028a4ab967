"""Events for entries and for a model's stream, so that neither's own form is public. No I/O."""

from collections.abc import Iterator, Sequence

from byline.agent import entries as stored
from byline.agent.blobs import File, digest_of, files_in
from byline.agent.session import Session
from byline.agent.tools import registry
from byline.core import conversation
from byline.core.conversation.events import CommandOutput
from byline.server import events
from byline.server.events import SessionEvent


def stored_events(
    session: str, entries: Sequence[stored.Entry], start: int = 0
) -> Iterator[tuple[int, SessionEvent]]:
    """Each with its id, which is the transcript's length once the entry is in it."""
    for position in range(start, len(entries)):
        if event := _of_entry(session, entries, position):
            yield position + 1, event


def appended(session: Session, start: int) -> events.Appended:
    new = list(stored_events(session.id, session.entries, start))
    return events.Appended(session.id, start, len(session.entries), new)


def live_event(
    session: str, event: conversation.Event | conversation.ToolCall
) -> SessionEvent | None:
    match event:
        case conversation.Opened():
            return events.CallingEvent(session, event.receipt)
        case conversation.Waiting():
            return events.WaitingEvent(
                session, event.failure, event.reason, event.attempt, event.attempts, event.until
            )
        case conversation.TextDelta():
            return events.TextEvent(session, event.text)
        case conversation.ReasoningDelta():
            return events.ThinkingEvent(session, event.text)
        case conversation.CallStart():
            return events.ProgressEvent(session, f"Preparing to use {event.name}", unit="none")
        case conversation.Progress():
            return events.ProgressEvent(session, event.label, event.done, event.total, event.unit)
        case CommandOutput():
            return events.OutputEvent(session, event.call_id, event.text)
        case conversation.Notice():
            return events.NoticeEvent(session, event.text)
        case conversation.ToolCall():
            return events.ToolEvent(session, _call(event))
    return None


def _of_entry(session: str, entries: Sequence[stored.Entry], position: int) -> SessionEvent | None:
    match entry := entries[position]:
        case stored.UserMessage():
            said = entry.words, entry.attached, entry.steers, entry.origin, _blobs(entry)
            recording = _blob(entry.recording) if entry.recording else None
            return events.MessageEvent(session, *said, entry.heard_by, entry.shown, recording)
        case stored.Spoken():
            return events.SpokenEvent(session, entry.receipts, entry.heard)
        case stored.AssistantMessage(message=message):
            thoughts = [events.ReasoningInfo(it.form, it.text) for it in message.reasoning]
            calls = [*map(_call, message.calls)]
            return events.ReplyEvent(session, message.text, calls, thoughts, entry.receipt)
        case stored.ToolFinished(result=result):
            call = _asked_for(result.call_id, entries, position)
            facts = entry.sources.files, entry.details, _blobs(entry), entry.seconds, entry.refused
            return events.ResultEvent(session, call, result.text, result.is_error, *facts)
        case stored.SubagentStarted():
            call = _asked_for(entry.call_id, entries, position)
            return events.SubagentEvent(session, call, entry.session)
        case stored.ApprovalRequested(call_id=call_id):
            asking = _asked_for(call_id, entries, position) if call_id is not None else None
            return events.ApprovalRequestedEvent(session, entry.approval, asking)
        case stored.ApprovalDecided():
            return events.ApprovalDecidedEvent(session, entry.approval, entry.decision)
        case stored.ModelChoice():
            return events.ModelEvent(session, entry.model)
        case stored.ModeChoice():
            return events.ModeEvent(session, entry.mode)
        case stored.Compaction():
            return events.SummaryEvent(session, entry.summary, entry.receipt)
        case stored.Note():
            return events.NoteEvent(session, entry.text)
        case stored.RetryScheduled():
            progress = entry.attempt, entry.attempts, entry.until
            return events.RetryEvent(
                session, entry.failure, entry.reason, *progress, entry.dropped, entry.receipt
            )
        case stored.TurnHalted():
            return events.HaltEvent(
                session, entry.reason, entry.partial, entry.receipt, entry.by_user
            )
        case stored.TurnResumed():
            return events.ResumedEvent(session)
    return None


def _asked_for(call_id: str, entries: Sequence[stored.Entry], position: int) -> events.CallInfo:
    earlier = (entries[place] for place in reversed(range(position)))
    asker = next(entry for entry in earlier if isinstance(entry, stored.AssistantMessage))
    return next(_call(call) for call in asker.message.calls if call.id == call_id)


def _call(call: conversation.ToolCall) -> events.CallInfo:
    kind, path = registry.kind_and_location(call)
    return events.CallInfo(call.id, call.name, call.arguments, registry.summary(call), kind, path)


def _blobs(entry: stored.Entry) -> tuple[events.BlobInfo, ...]:
    return tuple(map(_blob, files_in(entry)))


def _blob(file: File) -> events.BlobInfo:
    return events.BlobInfo(digest_of(file), file.media_type)
