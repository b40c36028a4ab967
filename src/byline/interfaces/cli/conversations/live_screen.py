"""A turn's events as lines: those that are final, and those that show what is under way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import msgspec
from rich.text import Text

from byline.agent.details import FileChanged
from byline.core.conversation import Progress
from byline.interfaces.cli.conversations import results
from byline.interfaces.cli.conversations.screen import (
    DROPPED,
    SUMMARISED,
    describe_subagent,
    describe_wait,
)
from byline.interfaces.cli.terminal import markdown
from byline.interfaces.cli.terminal.markdown_stream import MarkdownStream
from byline.interfaces.cli.terminal.output import one_line
from byline.interfaces.cli.terminal.status import amount_of
from byline.interfaces.cli.terminal.styled import clipped, plain, wrapped
from byline.server import events
from byline.server.reports.speech_labels import describe_speech, interruption

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_KEPT_OUTPUT = 4000
_EARLIER_MESSAGES = 3
_EARLIER = (
    events.SpokenEvent
    | events.ReplyEvent
    | events.ResultEvent
    | events.HaltEvent
    | events.NoticeEvent
)


class Scrollback(Protocol):
    """Where final lines go."""

    @property
    def width(self) -> int: ...

    def print(self, lines: list[Text]) -> None: ...


@dataclass
class _RunningCall:
    call: events.CallInfo
    since: float
    output: str = ""


@dataclass
class _Reply:
    stream: MarkdownStream = field(default_factory=MarkdownStream)
    said: str = ""
    thought: str = ""
    is_printing: bool = False


class LiveScreen:
    """The counterpart of `Screen` for a terminal that can be redrawn."""

    def __init__(self, scrollback: Scrollback, clock: Callable[[], float] = time.monotonic) -> None:
        self.printed_diff: str | None = None  # With its question, so not again with the result.
        self._scrollback, self._clock = scrollback, clock
        self._reply = _Reply()
        self._running: dict[str, _RunningCall] = {}
        self._last_result: events.ResultEvent | None = None
        self.begin()

    def begin(self) -> None:
        self._doing, self._amount, self._since = "Working", "", self._clock()

    def observe(self, event: events.SessionEvent, session: str) -> None:
        """Any session but `session` is one of its subagents."""
        if isinstance(event, events.NoticeEvent):
            self.print(event.text, "yellow" if event.is_warning else "dim")
        elif isinstance(event, events.ProgressEvent):
            self._do(event.label)
            if event.unit != "none":
                self._amount = amount_of(msgspec.convert(event, Progress, from_attributes=True))
        elif event.session == session:
            self._own(event)
        elif line := describe_subagent(event):
            self.print(f"    {event.session[:6]} {line}", "dim")

    def print(self, text: str, style: str) -> None:
        self._scrollback.print([plain(text, style)])

    def print_message(self, prompt: str, text: str) -> None:
        lines = wrapped(plain(text, "bold"), self._scrollback.width, Text(prompt, "bold cyan"))
        self._scrollback.print([Text(), *lines])

    def print_earlier(self, stored: list[events.SessionEvent], prompt: str) -> None:
        """The last few exchanges of a conversation."""
        starts = [number for number, it in enumerate(stored) if isinstance(it, events.MessageEvent)]
        if len(starts) > _EARLIER_MESSAGES:
            self.print(f"`byline sessions show {stored[0].session}` prints all of it.", "dim")
            stored = stored[starts[-_EARLIER_MESSAGES] :]
        for event in stored:
            if isinstance(event, events.MessageEvent):
                self.print_message(prompt, event.text + describe_speech(event))
            elif isinstance(event, _EARLIER):
                self.observe(event, stored[0].session)

    def print_last_result(self) -> None:
        if result := self._last_result:
            self._print_call(result.call, results.whole_result(result))

    def restart_timers(self) -> None:
        """The wait for an answer is no part of a command's time."""
        for running in self._running.values():
            running.since = self._clock()

    def settle(self) -> None:
        """Prints all that is still under way, as it stands."""
        self._end_reply()
        for running in self._running.values():
            tail = results.tail_lines(running.output, self._scrollback.width)
            self._print_call(running.call, tail)
        self._running.clear()

    def under_way(self) -> list[Text]:
        """It first prints as much of the reply as has settled, which is too slow for each piece."""
        width, reply = self._scrollback.width, self._reply
        self._print_reply(reply.stream.take_settled(width))
        lines = reply.stream.unsettled(width)
        if not reply.said and reply.thought.strip():
            lines = wrapped(plain(" ".join(reply.thought.split()), "dim italic"), width)[-2:]
        if lines and not reply.is_printing:
            lines.insert(0, Text())
        for running in self._running.values():
            lines += [Text(), *results.call_lines(running.call, width)]
            lines += results.tail_lines(running.output, width)
        return lines

    def status(self) -> Text:
        now, doing, since = self._clock(), self._doing, self._since
        if self._running and not self._amount:
            doing, since = "Running", min(it.since for it in self._running.values())
        facts = filter(None, ["", self._amount, results.elapsed(now - since), "Esc stops"])
        spinner = (f"{_SPINNER[int(now * 8) % len(_SPINNER)]} ", "cyan")
        line = Text.assemble(spinner, one_line(doing), (" · " + " · ".join(facts), "dim"))
        return clipped(line, self._scrollback.width)

    def _own(self, event: events.SessionEvent) -> None:
        match event:
            case events.TextEvent():
                self._do("Writing")
                self._reply.said += event.text
                self._reply.stream.add(event.text)
            case events.ThinkingEvent():
                self._do("Thinking")
                self._reply.thought = (self._reply.thought + event.text)[-_KEPT_OUTPUT:]
            case events.CallingEvent(receipt=receipt):
                self._drop_reply()  # A worker that dies leaves one with no `retry` event.
                doing = "Summarising with" if receipt.purpose == "summary" else "Asking"
                self._do(f"{doing} {receipt.model}")
            case events.ReplyEvent():
                if not self._reply.said:  # It was not streamed, or not to this terminal.
                    self._print_reply(markdown.render(event.text, self._scrollback.width))
                self._end_reply()
                self._do("Working")
            case events.RetryEvent():
                self._drop_reply()
            case events.WaitingEvent():
                self.print(describe_wait(event), "yellow")
                self._do("Waiting to try again")
            case events.ToolEvent():
                self._running[event.call.id] = _RunningCall(event.call, self._clock())
            case events.OutputEvent() if running := self._running.get(event.call_id):
                self._amount = ""
                running.output = (running.output + event.text)[-_KEPT_OUTPUT:]
            case events.ResultEvent():
                self._print_result(event)
            case events.SpokenEvent(heard=str(heard)):
                self.print(interruption(heard), "dim")
            case events.SummaryEvent():
                self.print(SUMMARISED, "dim")
            case events.HaltEvent():
                self.settle()
                self.print(event.reason, "red")

    def _do(self, doing: str) -> None:
        if doing != self._doing:
            self._doing, self._amount, self._since = doing, "", self._clock()

    def _print_result(self, result: events.ResultEvent) -> None:
        self._running.pop(result.call.id, None)
        change = result.details if isinstance(result.details, FileChanged) else None
        is_known = bool(change and change.diff == self.printed_diff)
        self._last_result, self.printed_diff = result, None
        lines = results.result_lines(result, self._scrollback.width, with_diff=not is_known)
        self._print_call(result.call, lines)
        self._do("Working")

    def _print_call(self, call: events.CallInfo, lines: list[Text]) -> None:
        self._scrollback.print([Text(), *results.call_lines(call, self._scrollback.width), *lines])

    def _print_reply(self, lines: list[Text]) -> None:
        if lines:
            self._scrollback.print(lines if self._reply.is_printing else [Text(), *lines])
            self._reply.is_printing = True

    def _end_reply(self) -> None:
        self._print_reply(self._reply.stream.unsettled(self._scrollback.width))
        self._reply = _Reply()

    def _drop_reply(self) -> None:
        had_text = bool(self._reply.said)
        self._end_reply()
        if had_text:
            self.print(DROPPED, "yellow")
