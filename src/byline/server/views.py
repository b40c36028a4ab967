"""Events for entries and for a model's stream, so that neither's own form is public. No I/O."""

from collections.abc import Iterator, Sequence

from byline.agent import entries as stored
from byline.core import conversation
from byline.server import events
from byline.server.events import Event


def lasting(
    session: str, entries: Sequence[stored.Entry], start: int = 0
) -> Iterator[tuple[int, Event]]:
    """Each with its id, which is the transcript's length once the entry is in it."""
    for position in range(start, len(entries)):
        if event := _of_entry(session, entries, position):
            yield position + 1, event


def passing(session: str, event: conversation.Event | conversation.ToolCall) -> Event | None:
    match event:
        case conversation.Opened():
            return events.Calling(session, event.receipt)
        case conversation.TextDelta():
            return events.Text(session, event.text)
        case conversation.ReasoningDelta():
            return events.Thinking(session, event.text)
        case conversation.CallStart():
            return events.Progress(session, f"Preparing to use {event.name}", unit="none")
        case conversation.Progress():
            return events.Progress(session, event.label, event.done, event.total, event.unit)
        case conversation.Notice():
            return events.Notice(session, event.text)
        case conversation.ToolCall():
            return events.Tool(session, _call(event))
    return None


def _of_entry(session: str, entries: Sequence[stored.Entry], position: int) -> Event | None:
    match entry := entries[position]:
        case stored.Asked():
            return events.Message(session, entry.words, entry.attached, entry.steers)
        case stored.Answered(message=message):
            thoughts = [events.Thought(it.form, it.text) for it in message.reasoning]
            calls = [*map(_call, message.calls)]
            return events.Reply(session, message.text, calls, thoughts, entry.receipt)
        case stored.Ran(result=result):
            call = _asked_for(result.call_id, entries, position)
            files = entry.sources.files if entry.sources else ()
            return events.Result(session, call, result.text, result.is_error, files)
        case stored.Delegated():
            call = _asked_for(entry.call_id, entries, position)
            return events.Subagent(session, call, entry.session)
        case stored.Chose():
            return events.Model(session, entry.model)
        case stored.Compacted():
            return events.Summarised(session, entry.summary, entry.receipt)
        case stored.Noted():
            return events.Note(session, entry.text)
        case stored.Halted():
            return events.Halt(session, entry.reason, entry.partial, entry.receipt, entry.by_user)
        case stored.Resumed():
            return events.Resumed(session)
    return None


def _asked_for(call_id: str, entries: Sequence[stored.Entry], position: int) -> events.Call:
    earlier = (entries[place] for place in reversed(range(position)))
    asker = next(entry for entry in earlier if isinstance(entry, stored.Answered))
    return next(_call(call) for call in asker.message.calls if call.id == call_id)


def _call(call: conversation.ToolCall) -> events.Call:
    return events.Call(call.id, call.name, call.arguments)
