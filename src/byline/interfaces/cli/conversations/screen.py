"""Showing a turn as it happens: the answer on standard output, the rest on standard error."""

import sys
from datetime import UTC, datetime

import msgspec

from byline.agent.details import Checklist, ScreenAction
from byline.agent.shopping_details import CartShown, OrderShown, ProductsFound
from byline.core.conversation import Progress
from byline.core.text import duration, plural
from byline.interfaces.cli.conversations.shopping import shopping_lines
from byline.interfaces.cli.terminal.output import clean, complain, one_line, say, warn
from byline.interfaces.cli.terminal.status import StatusLine
from byline.server import events
from byline.server.reports.outcomes import why_unfinished
from byline.server.reports.speech_labels import interruption

DROPPED = "[The answer above broke off, and was dropped.]"
SUMMARISED = "The earlier conversation was summarised to make room. It is all stored."


class Screen:
    """Writes a session's events to the terminal."""

    session = ""  # Any other whose events come is one of its subagents.

    def __init__(self, stream_answer: bool) -> None:
        self._stream_answer = stream_answer
        self._status = StatusLine()
        self._mid_line = False
        self._said = ""  # The reply under way.
        self._written = ""  # What is out of it, or of an attempt at it that broke off.
        self._announced: list[events.CallInfo] = []
        self._held: list[events.SessionEvent] | None = None

    def observe(self, event: events.SessionEvent) -> None:
        if self._held is not None:
            self._held.append(event)
        elif isinstance(event, events.NoticeEvent):
            (self.warn if event.is_warning else self.say)(event.text)
        elif isinstance(event, events.ProgressEvent):
            self._end_line()
            if event.unit == "none":
                self._status.wait(event.label)
            else:
                self._status.show(msgspec.convert(event, Progress, from_attributes=True))
        elif event.session == self.session:
            self._own(event)
        elif line := describe_subagent(event):
            self.say(f"    {event.session[:6]} {line}")

    def pause(self) -> None:
        """So that nothing is written over a question."""
        self.settle()
        self._held = []

    def go_on(self) -> None:
        held, self._held = self._held or [], None
        for event in held:
            self.observe(event)

    def say(self, text: str) -> None:
        self.settle()
        say(text)

    def warn(self, text: str) -> None:
        self.settle()
        warn(text)

    def settle(self) -> None:
        """Leave the cursor at the start of an empty line."""
        self._status.clear()
        self._end_line()

    def _own(self, event: events.SessionEvent) -> None:
        match event:
            case events.TextEvent():
                self._add_to_answer(event.text)
            case events.ThinkingEvent():
                self._wait("Thinking")
            case events.CallingEvent(receipt=receipt):
                self._drop_answer()  # A worker that dies leaves one with no `retry` event.
                doing = "Summarising with" if receipt.purpose == "summary" else "Asking"
                self._wait(f"{doing} {receipt.model}")
            case events.ReplyEvent():
                self._announced.clear()
                self._end_answer()
            case events.RetryEvent():
                self._drop_answer()
            case events.WaitingEvent():
                self.warn(describe_wait(event))
                self._wait("Waiting to try again")
            case events.ToolEvent():
                self.say(describe_call(event.call))
                self._announced.append(event.call)
            case events.ResultEvent():
                if event.call not in self._announced:
                    self.say(describe_call(event.call))  # It was left over from a stopped turn.
                self.say(describe_result(event))
            case events.SpokenEvent(heard=str(heard)):
                self.say(interruption(heard))
            case events.SummaryEvent():
                self.say(SUMMARISED)
            case events.HaltEvent():
                self._end_answer()
                complain(event.reason)

    def _wait(self, label: str) -> None:
        self._end_line()
        self._status.wait(label)

    def _add_to_answer(self, text: str) -> None:
        """A pipe cannot take back half an answer, so a retry that repeats it carries on from it."""
        if not self._stream_answer:
            return
        is_repeating = len(self._said) < len(self._written)
        self._said += text
        if not is_repeating:
            self._write(text)
        elif self._said.startswith(self._written):
            self._write(self._said[len(self._written) :])
        elif not self._written.startswith(self._said):
            self._start_afresh()

    def _end_answer(self) -> None:
        if self._said != self._written:
            self._start_afresh()
        self._said = self._written = ""
        self.settle()

    def _drop_answer(self) -> None:
        self._said = ""
        if self._written and sys.stdout.isatty():
            self._start_afresh()

    def _start_afresh(self) -> None:
        self._written = ""
        self.warn(DROPPED)
        self._write(self._said)

    def _write(self, text: str) -> None:
        if text:
            self._written += text
            self._status.clear()
            sys.stdout.write(clean(text.replace("\r", "")))
            sys.stdout.flush()
            self._mid_line = not text.endswith("\n")

    def _end_line(self) -> None:
        is_retrying = len(self._said) < len(self._written)
        if self._mid_line and not is_retrying:
            self._mid_line = False
            print(flush=True)


def describe_call(call: events.CallInfo) -> str:
    return one_line(f"> {call.name} {call.summary}", 160)


def describe_result(result: events.ResultEvent) -> str:
    first, *rest = result.text.strip().split("\n")
    if isinstance(result.details, Checklist):
        return "\n".join(f"  {one_line(step)}" for step in (first, *rest))
    if isinstance(result.details, ScreenAction) and not result.is_error:
        return f"  {one_line(result.details.in_words, 160)}"
    if isinstance(result.details, ProductsFound | CartShown | OrderShown):
        return "\n".join(f"  {line}" for line, _ in shopping_lines(result.details))
    why = why_unfinished(result.details, result.refused) or "error"
    label = f"{why.lower()}: " if result.is_error else ""
    more = f" (+{plural(len(rest), 'line')})" if rest else ""
    return f"  {label}{one_line(first)}{more}"


def describe_wait(wait: events.WaitingEvent) -> str:
    left = (datetime.fromisoformat(wait.until) - datetime.now(UTC)).total_seconds()
    when = f"in {duration(left)}" if left > 0 else "now"
    attempt = f"attempt {wait.attempt} of {wait.attempts}"
    return f"{one_line(wait.reason, 300)} Trying again {when} ({attempt})."


def describe_subagent(event: events.SessionEvent) -> str | None:
    match event:
        case events.ToolEvent():
            return describe_call(event.call)
        case events.ResultEvent(is_error=True):
            return describe_result(event)
        case events.WaitingEvent():
            return describe_wait(event)
        case events.HaltEvent():
            return one_line(event.reason, 300)
    return None
