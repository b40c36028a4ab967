from collections.abc import Hashable, Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    Reasoning,
    ReasoningDelta,
    TextDelta,
)
from byline.llm.providers.responses.reply import decode_item
from byline.llm.providers.wire import Json, count, obj, objects, text

TERMINAL = ("response.completed", "response.incomplete", "response.failed")


class ResponsesStream:
    """The `StreamDecoder` for OpenAI's Responses."""

    def __init__(self) -> None:
        self.body: Json = {}
        self.complete = False
        self._items: list[tuple[int, Json]] = []
        self._calls: dict[int, int] = {}  # From an output index to a place among the calls.
        self._thought: set[int] = set()  # The items whose reasoning has come as deltas.

    def feed(self, event: Json) -> list[Delta]:
        kind = text(event.get("type"))
        index, item = count(event.get("output_index")), obj(event.get("item"))
        piece = text(event.get("delta"))
        match kind:
            case "response.output_text.delta" | "response.refusal.delta" if piece:
                return [TextDelta(piece)]
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" if piece:
                self._thought.add(index)
                return [ReasoningDelta(piece)]
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                return [ReasoningDelta("\n\n")]
            case "response.output_item.added" if item.get("type") == "function_call":
                position = self._calls[index] = max(self._calls.values(), default=-1) + 1
                return [CallStart(position, text(item.get("call_id")), text(item.get("name")))]
            case "response.function_call_arguments.delta" if piece and index in self._calls:
                return [ArgumentsDelta(self._calls[index], piece)]
            case "response.output_item.done":
                # Only this copy is whole: the one in `added` may hold partial reasoning.
                self._items.append((index, item))
                if index not in self._thought and isinstance(
                    part := decode_item(item, ""), Reasoning
                ):
                    return [ReasoningDelta(part.text)]
            case "response.created":
                self.body = obj(event.get("response"))
            case _ if kind in TERMINAL:
                self._end(obj(event.get("response")), kind.removeprefix("response."))
        return []

    def _end(self, response: Json, status: str) -> None:
        if status == "completed":  # Gateways end with this event whatever the response's status.
            own = text(response.get("status"))
            status = status if own in ("", "queued", "in_progress") else own
        finished = [item for _, item in sorted(self._items, key=lambda pair: pair[0])]
        listed = objects(response.get("output"))
        # Codex ends with an empty list; other hosts list items that they never marked as done.
        output = listed if len(listed) > len(finished) else finished
        self.body = {**self.body, **response, "status": status, "output": output}
        self.complete = True


def pieces(event: Json) -> Iterator[tuple[Hashable, Json, str]]:
    """The `Pieces` of Responses."""
    yield (text(event.get("type")), count(event.get("output_index"))), event, "delta"


class _DeltaEvent(Struct, gc=False):
    type: Literal[
        "response.output_text.delta",
        "response.reasoning_summary_text.delta",
        "response.reasoning_text.delta",
        "response.function_call_arguments.delta",
    ]
    delta: str
    output_index: int = 0
    error: None = None
    item: None = None
    response: None = None


_decode_delta = msgspec.json.Decoder(_DeltaEvent).decode


def read_piece(data: bytes) -> tuple[Hashable, str | None]:
    """The `ReadPiece` of Responses."""
    event = _decode_delta(data)
    return (event.type, event.output_index), event.delta
