from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    ModelError,
    ReasoningDelta,
    TextDelta,
)
from byline.llm.providers.wire import Json, count, loads, obj, objects, text


class MessagesStream:
    """The `StreamDecoder` for Anthropic's Messages."""

    def __init__(self) -> None:
        self.body: Json = {}
        self.complete = False
        self._blocks: dict[int, Json] = {}
        self._calls: dict[int, int] = {}  # From a block's index to a place among the calls.

    def feed(self, event: Json) -> list[Delta]:
        index = count(event.get("index"))
        match event.get("type"):
            case "message_start":
                self.body = obj(event.get("message"))
            case "content_block_start":
                return self._start(index, obj(event.get("content_block")))
            case "content_block_delta" if index in self._blocks:
                return self._add(index, obj(event.get("delta")))
            case "content_block_stop" if block := self._blocks.get(index):
                if "thinking" in text(block.get("type")) and not block.get("thinking"):
                    return [ReasoningDelta("")]
            case "message_delta":
                # Counts are cumulative, and a null means that one has not changed.
                counts = {k: v for k, v in obj(event.get("usage")).items() if v is not None}
                self.body |= obj(event.get("delta"))
                self.body["usage"] = obj(self.body.get("usage")) | counts
            case "message_stop":
                streamed = [_finished(block) for block in self._blocks.values()]
                self.body["content"] = objects(self.body.get("content")) + streamed
                self.complete = True
        return []

    def _start(self, index: int, block: Json) -> list[Delta]:
        self._blocks[index] = block
        if block.get("type") == "tool_use":
            position = self._calls[index] = len(self._calls)
            return [CallStart(position, text(block.get("id")), text(block.get("name")))]
        return self._shown(index, block)

    def _add(self, index: int, delta: Json) -> list[Delta]:
        block = self._blocks[index]
        for key, piece in delta.items():
            if key == "citation":
                block["citations"] = [*objects(block.get("citations")), piece]
            elif key != "type" and isinstance(piece, str):
                block[key] = text(block.get(key)) + piece
        return self._shown(index, delta)

    def _shown(self, index: int, piece: Json) -> list[Delta]:
        kind = self._blocks[index].get("type")
        if kind == "text" and (said := text(piece.get("text"))):
            return [TextDelta(said)]
        if kind == "thinking" and (thinking := text(piece.get("thinking"))):
            return [ReasoningDelta(thinking)]
        if index in self._calls and (arguments := text(piece.get("partial_json"))):
            return [ArgumentsDelta(self._calls[index], arguments)]
        return []


def pieces(event: Json) -> Iterator[tuple[Hashable, Json, str]]:
    """The `Pieces` of Messages. Citations divide an answer, so text runs on from block to block."""
    if event.get("type") == "content_block_start":
        for field in ("text", "thinking"):
            yield field, obj(event.get("content_block")), field
    elif event.get("type") == "content_block_delta":
        for field in (delta := obj(event.get("delta"))):
            if field == "partial_json":
                yield count(event.get("index")), delta, field
            elif field != "type":
                yield field, delta, field


class _Delta(Struct, gc=False, forbid_unknown_fields=True):
    type: str
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _DeltaEvent(Struct, gc=False):
    type: Literal["content_block_delta"]
    index: int
    delta: _Delta
    error: None = None
    response: None = None


_decode_delta = msgspec.json.Decoder(_DeltaEvent).decode


def read_piece(data: bytes) -> tuple[Hashable, str | None]:
    """The `ReadPiece` of Messages."""
    event = _decode_delta(data)
    delta = event.delta
    piece = delta.text or delta.thinking or delta.partial_json
    is_alone = piece == delta.text + delta.thinking + delta.partial_json
    return (event.index, not delta.text, not delta.thinking), piece if is_alone else None


def _finished(block: Json) -> Json:
    if written := text(block.pop("partial_json", None)):
        block["input"] = written  # Kept as text if it is broken, for the agent to report.
        with suppress(ModelError):
            if isinstance(parsed := loads(written.encode()), dict):
                block["input"] = parsed
    return block
