"""Preparing a history for the model that is about to read it.

The stored history is never changed. Whatever is left out or altered for this target is listed,
for the receipt. The result depends only on what came before each message, so a growing
conversation keeps a stable prefix for the provider's cache.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain
from typing import Literal

from msgspec.structs import replace

from byline.core.conversation import (
    Document,
    Image,
    Message,
    ModelError,
    Native,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolResult,
)
from byline.core.conversation.receipt import UNSEEN_IMAGES
from byline.llm.compat.protocol import PLACEHOLDER, REPLY_TO_TOOL
from byline.llm.providers import Target
from byline.llm.providers.gemini.reply import SIGNATURE
from byline.llm.providers.inline_thinking import put_back
from byline.llm.providers.wire import object_in
from byline.llm.providers.wire import text as text_in
from byline.llm.routing.call_ids import CallIds
from byline.llm.routing.options import fit_options
from byline.llm.routing.reasoning import is_reasoning
from byline.llm.routing.tools import fit_tools, sent_name

WITHHELD = "withheld reasoning that another model or account issued"
FOREIGN_BLOCK = "withheld a block that only its own provider can read"
DANGLING_REASONING = "left out reasoning that led to nothing"
# Some hosts leave a model's reasoning at the start of its answer.
_INLINE_THINKING = re.compile(r"\s*<think>.*?(</think>\s*|\Z)", re.DOTALL)
_NO_IMAGE = "[An image was left out here, because this model cannot see images.]"
_NO_DOCUMENT = "[A PDF was left out here, because this model cannot be sent PDFs.]"
_EMPTY = "[An empty message.]"
_GO_ON = "Continue your last message from exactly where it stops."
_UNSIGNED = "skip_thought_signature_validator"  # Google's word for a call that it did not make.
_FROM_USERS = (Image, Document, ToolResult)
# Byline marks the ends of the last two requests for the provider's cache, so those stay open.
_OPEN_TURNS = 4

Role = Literal["user", "assistant"]


def hand_off(request: Request, target: Target) -> tuple[Request, list[str]]:
    history = HandOff(target)
    history.add(request.messages)
    return history.finish(request)


def counted(changes: Counter[str]) -> list[str]:
    return [f"{change} ({times})" for change, times in changes.items() if times]


def without_inline_thinking(text: str) -> str:
    thinking = _INLINE_THINKING.match(text)
    return text[thinking.end() :] if thinking else text


class HandOff:
    """A history on its way to one target, message by message."""

    def __init__(self, target: Target) -> None:
        self.changes: Counter[str] = Counter()
        self._target = target
        self._turns: list[tuple[Role, list[Part]]] = []
        self._ids = CallIds(target, self.changes)
        self._awaited: dict[str, list[str]] = {}  # From a stored call id to those that are sent.
        self.closed: tuple[Message, ...] = ()  # The finished turns before `_turns`.
        self._replies_to_tools = self._placeholders = 0  # The encoder writes both.

    def copy(self) -> "HandOff":
        new = copy(self)
        new.changes = self.changes.copy()
        new._turns = [(role, parts.copy()) for role, parts in self._turns]
        new._ids = self._ids.copy(new.changes)
        new._awaited = {stored: sent.copy() for stored, sent in self._awaited.items()}
        return new

    def add(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self._add(message)

    def close_older_turns(self) -> tuple[Message, ...]:
        """Finishes and returns those before a recent turn of the assistant."""
        count = len(self._turns) - _OPEN_TURNS
        if count > 0 and self._turns[count][0] == "user":
            count -= 1
        if count <= 0:
            return ()
        older, self._turns = self._finished(self._turns[:count]), self._turns[count:]
        self.closed += older
        return older

    def _add(self, message: Message) -> None:
        if message.role == "assistant":
            if self._turns and self._turns[-1][0] == "user":
                self._answer_open_calls()
            self._append("assistant", self._assistant(message))
        elif parts := list(self._user(message)):
            self._append("user", parts)
        elif not message.results:
            self.changes["put a placeholder for an empty message"] += 1
            self._append("user", [Text(_EMPTY)])

    def finish(self, request: Request) -> tuple[Request, list[str]]:
        """`request`, with this history and with tools and options that the target takes."""
        self._answer_open_calls()
        if not self._turns:
            raise ModelError("bad_request", "messages: this lane needs a message from the user")
        if self._turns[-1][0] == "assistant":
            self.changes["asked the model to go on, in place of a prefilled answer"] += 1
            self._append("user", [Text(_GO_ON)])
        messages = self.closed + self._finished(self._turns)
        self.changes[REPLY_TO_TOOL] += self._replies_to_tools
        self.changes[PLACEHOLDER] += self._placeholders
        request = fit_tools(replace(request, messages=messages), self._target, self.changes)
        changes = counted(self.changes)
        return fit_options(request, self._target, changes), changes

    def _finished(self, turns: list[tuple[Role, list[Part]]]) -> tuple[Message, ...]:
        if self._target.has_strict_history:
            self._replies_to_tools += sum(_goes_on_after_tools(it) for _, it in turns)
        return tuple(
            self._with_placeholder(Message(role, tuple(parts)))
            if role == "assistant"
            else Message(role, tuple(sorted(parts, key=lambda p: not isinstance(p, ToolResult))))
            for role, parts in turns
        )

    def _append(self, role: Role, parts: Sequence[Part]) -> None:
        if self._turns and self._turns[-1][0] == role:
            self._turns[-1][1].extend(parts)
        elif parts:
            self._turns.append((role, list(parts)))

    def _answer_open_calls(self) -> None:
        for call_id in chain(*self._awaited.values()):
            self.changes["answered a tool call that had no result"] += 1
            self._append("user", [ToolResult(call_id, "No result.", is_error=True)])
        self._awaited.clear()

    def _user(self, message: Message) -> Iterator[Part]:
        for part in message.parts:
            match part:
                case ToolResult() if not self._awaited.get(part.call_id):
                    self.changes["left out a tool result that had no call"] += 1
                case ToolResult():
                    yield replace(self._result(part), call_id=self._awaited[part.call_id].pop(0))
                case Image():
                    yield Text(_NO_IMAGE) if self._drops_images(1) else part
                case Document() if part.wording and not self._reads(part):
                    self.changes["sent a PDF's text, since the lane takes no PDFs"] += 1
                    self.changes["sent only a part of an attached PDF"] += part.is_wording_cut
                    yield Text(part.wording)
                case Document() if not self._reads(part):
                    what = "a PDF by its URL" if self._target.kind.documents else "a PDF"
                    raise ModelError("unsupported", f"This lane cannot be sent {what}.")
                case Document():
                    yield part
                case Text() if part.text.strip():
                    yield Text(part.text)

    def _result(self, result: ToolResult) -> ToolResult:
        if result.images and self._drops_images(len(result.images)):
            result = replace(result, text=f"{result.text}\n{_NO_IMAGE}", images=())
        # To refuse what a tool fetched would end the conversation, so the model is told instead.
        if not all(map(self._reads, result.documents)):
            self.changes["left out PDFs, which the lane does not take"] += len(result.documents)
            result = replace(result, text=f"{result.text}\n{_NO_DOCUMENT}", documents=())
        return result

    def _reads(self, document: Document) -> bool:
        kind = self._target.kind
        return kind.documents and not (document.link and kind.dialect == "chat")

    def _drops_images(self, images: int) -> bool:
        if drops := self._target.model.images is False:
            self.changes[UNSEEN_IMAGES] += images
        return drops

    def _assistant(self, message: Message) -> tuple[Part, ...]:
        parts = [kept for part in message.parts if (kept := self._assistant_part(part))]
        parts = list(put_back(parts))  # Only the target's own reasoning is left by now.
        said = any(map(_says_something, parts))
        # Gemini signs an answer on an empty text at its end.
        while parts and not _says_something(parts[-1]) and not (said and _is_signed(parts[-1])):
            if isinstance(parts.pop(), Reasoning):
                self.changes[DANGLING_REASONING] += 1
        return tuple(parts)

    def _assistant_part(self, part: Part) -> Part | None:
        if isinstance(part, _FROM_USERS):
            self.changes["left out a part that an assistant cannot have sent"] += 1
            return None
        is_own = part.native is not None and part.native.issuer == self._target.issuer
        if not is_own and is_reasoning(part):
            self.changes[WITHHELD] += 1
        match part:
            case ToolCall():
                return self._call(part if is_own else replace(part, native=None, issued_id=None))
            case Text() if is_own:
                return part
            case Reasoning(form="summary") if is_own:
                self.changes["left out reasoning of which the provider gave only a summary"] += 1
            case Opaque(kind="compaction") if not is_own and (
                summary := text_in(part.native.fields.get("content"))
            ):
                self.changes["sent a compaction's summary as text"] += 1
                return Text(summary)
            case Opaque() if not is_own:
                self.changes[FOREIGN_BLOCK] += 1
            case Text():
                text = without_inline_thinking(part.text)
                self.changes[WITHHELD] += text != part.text
                return Text(text) if text else None
            case _ if is_own:
                return part
        return None

    def _call(self, call: ToolCall) -> ToolCall:
        sent_id = self._ids.assign(call.issued_id or call.id, foreign=call.native is None)
        self._awaited.setdefault(call.id, []).append(sent_id)
        arguments = call.arguments if object_in(call.arguments) is not None else "{}"
        if arguments != call.arguments:
            self.changes["repaired a malformed tool call"] += 1
        return ToolCall(sent_id, sent_name(call.name, call.namespace), arguments, call.native)

    def _with_placeholder(self, message: Message) -> Message:
        kind = self._target.kind
        if kind.reasoning_placeholder is not None and not message.reasoning:
            self._placeholders += 1
        first = next(iter(message.calls), None)
        if kind.dialect != "gemini" or first is None or is_reasoning(first):
            return message
        if first.native and self._target.model.reasoning != "encrypted":
            return message  # Older models do not sign every call.
        self._placeholders += 1
        fields = (first.native.fields if first.native else {}) | {SIGNATURE: _UNSIGNED}
        marked = replace(first, native=Native(self._target.issuer, fields))
        return replace(message, parts=tuple(marked if p is first else p for p in message.parts))


def _goes_on_after_tools(parts: list[Part]) -> bool:
    results = [part for part in parts if isinstance(part, ToolResult)]
    return bool(results) and (len(results) < len(parts) or any(it.files for it in results))


def _says_something(part: Part) -> bool:
    return bool(part.text.strip()) if isinstance(part, Text) else not isinstance(part, Reasoning)


def _is_signed(part: Part) -> bool:
    return isinstance(part, Text) and is_reasoning(part)
