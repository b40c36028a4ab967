"""From a session's events to the updates that an editor is sent. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from acp import schema

from byline.agent.details import Checklist
from byline.interfaces.acp import markdown, tool_calls
from byline.server import events
from byline.server.reports.speech_labels import describe_speech, interruption

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.UsageUpdate
)

_LIVE_OUTPUT = 4000  # Characters. Each update repeats them all.


@dataclass
class _ShownCall:
    name: str  # Unique in the session, which a provider's ids need not be.
    is_open: bool = True
    output: str = ""


def say(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def aside(text: str) -> schema.AgentMessageChunk:
    return say(markdown.aside(text))


class Translator:
    """Remembers what one session's editor has been shown, since nothing can be taken back."""

    def __init__(self, session: str, workspace: str, prefix: str) -> None:
        """`prefix` keeps its calls' ids apart from those of an earlier connection."""
        self._session, self._workspace = session, workspace
        self._names = (f"{prefix}-{number}" for number in count(1))
        self._calls: dict[tuple[str, str], _ShownCall] = {}
        self._askers: dict[str, str] = {}  # The call that each approval is for.
        self._text, self._has_thought = "", False  # Of the reply that is being streamed.
        self._progress: tuple[str, str, int] | None = None  # Its call, label and percentage.

    def asker(self, approval: str) -> str | None:
        return self._askers.get(approval)

    def translate(self, event: events.SessionEvent) -> Iterator[Update]:
        if isinstance(event, events.ProgressEvent):
            yield from self._show_progress(event)
            return
        yield from self._end_progress()
        if event.session == self._session:  # A subagent's words are for its parent.
            yield from self._of_conversation(event)
        yield from self._of_tools(event)

    def _of_conversation(self, event: events.SessionEvent) -> Iterator[Update]:
        match event:
            case events.MessageEvent():
                attached = "".join(f"\n[Attached: {name}]" for name in event.attachments)
                yield schema.UserMessageChunk(
                    content=schema.TextContentBlock(
                        text=event.text + describe_speech(event) + attached
                    )
                )
            case events.TextEvent():
                self._text += event.text
                yield say(event.text)
            case events.ThinkingEvent():
                self._has_thought = True
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=event.text))
            case events.ReplyEvent():
                for thought in () if self._has_thought else event.reasoning:
                    if thought.text:
                        yield schema.AgentThoughtChunk(
                            content=schema.TextContentBlock(text=thought.text)
                        )
                yield from self._rest_of(event.text)
                if event.text and event.calls:  # Some clients join all of a turn's text.
                    yield say("\n\n")
            case events.RetryEvent():
                dropped = " The text above is no part of the answer." if self._text else ""
                attempt = f"attempt {event.attempt + 1} of {event.attempts}"
                yield aside(f"{event.reason}{dropped} Trying again ({attempt}).")
                self._text, self._has_thought = "", False
            case events.HaltEvent():
                yield from self._rest_of(event.partial)
                yield from self._close_calls()
                yield aside(event.reason)
            case events.SummaryEvent():
                self._text, self._has_thought = "", False
                yield aside("From here on, models are sent a summary of the conversation above.")
            case events.SpokenEvent(heard=str(heard)):
                yield aside(interruption(heard))
            case events.NoticeEvent():
                yield aside(event.text)
            case events.ResultEvent(details=Checklist() as plan):
                yield _plan(plan)

    def _of_tools(self, event: events.SessionEvent) -> Iterator[Update]:
        match event:
            case events.ReplyEvent():
                for call in event.calls:
                    self._calls.pop((event.session, call.id), None)
                    yield from self._introduce(event.session, call)
            case events.ToolEvent():
                yield from self._introduce(event.session, event.call)
                name = self._calls[event.session, event.call.id].name
                yield schema.ToolCallProgress(tool_call_id=name, status="in_progress")
            case events.OutputEvent() if shown := self._calls.get((event.session, event.call_id)):
                shown.output = (shown.output + event.text)[-_LIVE_OUTPUT:]
                content = [tool_calls.plain(shown.output)]
                yield schema.ToolCallProgress(tool_call_id=shown.name, content=content)
            case events.ApprovalRequestedEvent(call=events.CallInfo() as call):
                yield from self._introduce(event.session, call)
                self._askers[event.approval.id] = self._calls[event.session, call.id].name
            case events.ResultEvent():
                yield from self._introduce(event.session, event.call)
                shown = self._calls.pop((event.session, event.call.id))
                of_subagent = event.session != self._session
                yield tool_calls.finished(shown.name, event, of_subagent, self._workspace)

    def _introduce(self, session: str, call: events.CallInfo) -> Iterator[Update]:
        if (session, call.id) not in self._calls:
            shown = self._calls[session, call.id] = _ShownCall(next(self._names))
            yield tool_calls.started(shown.name, call, session != self._session, self._workspace)
        self._calls[session, call.id].is_open = True

    def _close_calls(self) -> Iterator[Update]:
        """Their results are stored only when the next turn begins."""
        for shown in self._calls.values():
            if shown.is_open:
                shown.is_open = False
                yield schema.ToolCallProgress(tool_call_id=shown.name, status="failed")

    def _rest_of(self, whole: str) -> Iterator[Update]:
        """What of a reply was not streamed. A repaired one may differ from its stream."""
        streamed, self._text, self._has_thought = self._text, "", False
        if whole.strip() not in streamed:
            yield say(whole[len(streamed) :] if whole.startswith(streamed) else f"\n\n{whole}")

    def _show_progress(self, event: events.ProgressEvent) -> Iterator[Update]:
        """A download or a conversion, as a call of its own: the protocol has no progress bars."""
        if not event.total:
            return
        percent = min(100 * event.done // event.total, 100)
        title = f"{event.label}: {percent}%"
        if self._progress and self._progress[1] == event.label:
            name = self._progress[0]
            if percent != self._progress[2]:
                yield schema.ToolCallProgress(tool_call_id=name, title=title)
        else:
            yield from self._end_progress()
            name = next(self._names)
            yield schema.ToolCallStart(
                tool_call_id=name, title=title, kind="other", status="in_progress"
            )
        self._progress = name, event.label, percent

    def _end_progress(self) -> Iterator[Update]:
        if self._progress:
            (name, label, _), self._progress = self._progress, None
            yield schema.ToolCallProgress(tool_call_id=name, title=label, status="completed")


def _plan(plan: Checklist) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(content=step, priority="medium", status="pending") for step in plan.steps
    ]
    for entry in entries[: plan.done]:
        entry.status = "completed"
    for entry in entries[plan.done :][:1]:
        entry.status = "in_progress"
    return schema.AgentPlanUpdate(entries=entries)
