"""From a lane's deltas to blocks that follow one another, as a client's stream needs them.

Deltas are passed on as they come. But a lane may interleave two calls' arguments, or give some
part only in its last event, and what cannot go at once is taken from the finished reply.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec.structs import replace

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    ReasoningDelta,
    Reply,
    TextDelta,
    Tool,
    ToolCall,
)
from byline.llm.providers.wire import object_in, rest_of

Kind = Literal["text", "reasoning", "call"]


@dataclass
class Block:
    """One run of text or reasoning, or one tool call, in a reply."""

    kind: Kind
    index: int
    call: ToolCall | None = None  # As the client knows it. Its arguments are the block's text.
    call_index: int = 0
    blank: bool = False  # Reasoning with nothing to read, which is there to carry the handle.
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class BlockEvent(NamedTuple):
    """A block opens, grows by a piece, or closes."""

    verb: Literal["open", "add", "close"]
    block: Block
    piece: str = ""


def call_id(handle: str, index: int) -> str:
    return f"call_{handle}_{index}"


class Blocks:
    """Turns a lane's deltas into blocks that never overlap."""

    def __init__(self, handle: str, tools: Mapping[str, Tool], with_reasoning: bool) -> None:
        """`tools` are the client's, by the names under which the lane was offered them."""
        self.all: list[Block] = []
        self._handle = handle
        self._tools = tools
        self._with_reasoning = with_reasoning
        self._open: Block | None = None
        self._calls = 0
        self._behind = False  # Something had to wait for the end, and so all after it must.

    def feed(self, delta: Delta) -> Iterator[BlockEvent]:
        match delta:
            case ArgumentsDelta() if self._open and self._open.call:
                if delta.index == self._open.call_index:
                    yield from self._add(self._open, delta.text)
            case ReasoningDelta() if self._with_reasoning and self._may_go_on():
                yield from self._think(delta.text)
            case TextDelta() if self._may_go_on():
                yield from self._say("text", delta.text)
            case CallStart() if self._may_go_on():
                call = self._known_as(ToolCall("", delta.name, ""))
                # Only a function's arguments reach the client as they are written.
                self._behind = (
                    not delta.name or call.form != "function" or delta.index != self._calls
                )
                if not self._behind:
                    yield from self._begin("call", call)

    def finish(self, reply: Reply) -> Iterator[BlockEvent]:
        calls = reply.message.calls
        if (block := self._open) and block.call and block.call_index < len(calls):
            yield from self._add(block, rest_of(calls[block.call_index].arguments, block.text))
        if self._with_reasoning and not self.all and (reasoning := reply.message.reasoning):
            yield from self._think("\n\n".join(part.text for part in reasoning if part.text))
        said = "".join(block.text for block in self.all if block.kind == "text")
        yield from self._say("text", rest_of(reply.message.text, said))
        for call in calls[self._calls :]:
            yield from self._begin("call", self._known_as(call))
            yield from self._add(self.all[-1], call.arguments)
        yield from self._close()

    def _may_go_on(self) -> bool:
        if not self._behind and self._open and self._open.call:
            self._behind = object_in(self._open.text) is None
        return not self._behind

    def _known_as(self, call: ToolCall) -> ToolCall:
        call = replace(call, id=call_id(self._handle, self._calls), arguments="")
        if call.namespace is None and (tool := self._tools.get(call.name)):
            return replace(call, name=tool.name, namespace=tool.namespace, form=tool.form)
        return call

    def _think(self, text: str) -> Iterator[BlockEvent]:
        if not text and not self.all:
            self.all.append(block := Block("reasoning", 0, blank=True))
            yield from (BlockEvent("open", block), BlockEvent("close", block))
        yield from self._say("reasoning", text)

    def _say(self, kind: Kind, text: str) -> Iterator[BlockEvent]:
        if text:
            if self._open is None or self._open.kind != kind:
                yield from self._begin(kind)
            yield from self._add(self.all[-1], text)

    def _begin(self, kind: Kind, call: ToolCall | None = None) -> Iterator[BlockEvent]:
        yield from self._close()
        self._open = Block(kind, len(self.all), call, self._calls)
        self.all.append(self._open)
        if call is not None:
            self._calls += 1
        yield BlockEvent("open", self._open)

    def _add(self, block: Block, piece: str) -> Iterator[BlockEvent]:
        if piece:
            block.pieces.append(piece)
            yield BlockEvent("add", block, piece)

    def _close(self) -> Iterator[BlockEvent]:
        if block := self._open:
            self._open = None
            yield BlockEvent("close", block)
