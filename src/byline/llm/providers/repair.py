"""Repairing a decoded reply, in any dialect: inline thinking, calls as text, repeated arguments.

`finish` repairs the whole reply. While it streams, `feed` only holds back what `finish` may change.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    Part,
    ReasoningDelta,
    Reply,
    Text,
    TextDelta,
    Tool,
    ToolCall,
)
from byline.llm.providers import wire
from byline.llm.providers.arguments import CallFilter, resolve
from byline.llm.providers.inline_thinking import ThinkingSplitter, as_reasoning, split_thinking
from byline.llm.providers.text_calls import MALFORMED_CALL, CallTagFilter, split_calls

_THINKING = "read the thinking at the start of the answer as reasoning"
_TEXT_CALL = "read a tool call that the model wrote as text"
_MALFORMED = "turned a malformed tool call in the text into a call that fails"
_ARGUMENTS = "repaired a tool call's arguments, which were repeated or encoded twice"
_SEPARATED = "separated tool calls that came as one"
_NAME = "joined a tool call's name, which came in pieces"


class ReplyRepair:
    """Repairs one reply. A call that it adds has no `native`, since the host never issued it."""

    def __init__(self, issuer: str, tools: Sequence[Tool]) -> None:
        self.changes: list[str] = []  # For the receipt.
        self.holding = False  # Whether what has been passed on differs from what has come.
        self._issuer, self._tools = issuer, tools
        self._splits_thinking = True
        self._thinking, self._tags, self._calls = ThinkingSplitter(), CallTagFilter(), CallFilter()
        self._is_plain = False  # Whether text without a "<" may go straight on.

    def leave_thinking(self) -> None:
        """For a caller that wants the tags in its text."""
        self._splits_thinking, self._thinking.in_answer = False, True

    def leave_text(self) -> None:
        """For a caller that needs the text token for token."""
        self.leave_thinking()
        self._tools = ()

    def feed(self, deltas: list[Delta]) -> list[Delta]:
        if len(deltas) == 1:
            delta = deltas[0]
            if type(delta) is ReasoningDelta:
                return deltas
            if self._is_plain and type(delta) is TextDelta and "<" not in delta.text:
                self._tags.passed.append(delta.text)
                return deltas
        ready = [each for delta in deltas for each in self._take(delta)]
        thinking = self._thinking
        if thinking.found:
            self._note(_THINKING)
        self._is_plain = thinking.in_answer and not self._tags.held
        self.holding = (
            bool(thinking.held or self._tags.held) or thinking.found or self._calls.holding
        )
        return ready

    def flush(self) -> list[Delta]:
        """The text that is held, for a reply that will not be finished."""
        deltas = list(self._without_tags(self._thinking.flush()))
        held, self._tags.held = self._tags.held, ""
        return [*deltas, TextDelta(held)] if held else deltas

    def finish(self, reply: Reply) -> Reply:
        parts = self._with_whole_arguments(self._with_text_divided(reply))
        if self._calls.renamed:
            self._note(_NAME)
        if not self.changes and not self.holding:
            return reply
        message = wire.assistant(parts)
        stop = "tool_calls" if reply.stop == "end" and message.calls else reply.stop
        return replace(reply, message=message, stop=stop)

    def owed(self, reply: Reply) -> Iterator[Delta]:
        """What the stream has yet to say of the reply that `finish` gave."""
        if not self.holding:
            return
        yield from (d for d in self._thinking.flush() if not isinstance(d, TextDelta))
        if rest := wire.rest_of(reply.message.text, "".join(self._tags.passed)):
            yield TextDelta(rest)
        passed = self._calls.passed
        for index, call in enumerate(c for c in reply.message.calls if c.form == "function"):
            if index >= len(passed):
                yield CallStart(index, call.id, call.name)
                yield ArgumentsDelta(index, call.arguments)
            elif rest := wire.rest_of(call.arguments, passed[index]):
                yield ArgumentsDelta(index, rest)

    def _take(self, delta: Delta) -> Iterator[Delta]:
        if isinstance(delta, TextDelta):
            is_answer = self._thinking.in_answer
            yield from self._without_tags([delta] if is_answer else self._thinking.feed(delta.text))
        elif isinstance(delta, CallStart | ArgumentsDelta):
            yield from self._without_tags(self._thinking.flush())
            yield from self._calls.feed(delta)
        else:
            yield delta

    def _without_tags(self, deltas: list[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if not isinstance(delta, TextDelta):
                yield delta
            elif not self._tools:
                self._tags.passed.append(delta.text)
                yield delta
            elif ready := self._tags.feed(delta.text):
                yield TextDelta(ready)

    def _with_text_divided(self, reply: Reply) -> list[Part]:
        parts, written = list(reply.message.parts), reply.message.text
        answer = written
        if self._splits_thinking and (split := split_thinking(written)).block:
            self._note(_THINKING)
            first = next(place for place, part in enumerate(parts) if isinstance(part, Text))
            parts.insert(first, as_reasoning(split, self._issuer))
            answer = split.answer
        # Beside a real call, one in the text is a copy or a quotation.
        if self._tools and reply.stop in ("end", "length") and not reply.message.calls:
            answer, calls = split_calls(answer, self._tools)
            parts += calls
            for call in calls:
                self._note(_MALFORMED if call.name == MALFORMED_CALL else _TEXT_CALL)
        return parts if answer == written else list(_with_text(parts, answer))

    def _with_whole_arguments(self, parts: list[Part]) -> list[Part]:
        kept: list[Part] = []
        separated: list[Part] = []
        calls = 0
        for part in parts:
            if isinstance(part, ToolCall) and part.form == "function":
                first, *others = self._resolved(part.arguments, self._calls.pieces.get(calls, []))
                kept.append(replace(part, arguments=first))
                separated += [ToolCall("", part.name, it, None, part.namespace) for it in others]
                calls += 1
                if calls >= len(self._calls.passed):  # Calls that have begun keep their places.
                    kept += separated
                    separated = []
            else:
                kept.append(part)
        return kept + separated

    def _resolved(self, written: str, pieces: list[str]) -> list[str]:
        if (value := wire.object_in(written)) is None:
            pieces = pieces if "".join(pieces) == written else [written]
            found = resolve(pieces)
        else:
            # A stream that is half sent must go on in its own spelling of the same object.
            found = resolve(pieces) if self.holding else []
            found = found if [wire.object_in(each) for each in found] == [value] else []
        if found and found[0].strip() != "".join(pieces).strip():
            self._note(_SEPARATED if len(found) > 1 else _ARGUMENTS)
        return found or [written]

    def _note(self, change: str) -> None:
        if change not in self.changes:
            self.changes.append(change)


def _with_text(parts: list[Part], answer: str) -> Iterator[Part]:
    """Shares a shorter text among the text parts, whose ids and signatures must stay."""
    for part in parts:
        if isinstance(part, Text):
            share, answer = answer[: len(part.text)], answer[len(part.text) :]
            if share or (part.native and part.native.fields):
                yield replace(part, text=share)
        else:
            yield part
