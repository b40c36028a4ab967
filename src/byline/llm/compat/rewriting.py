"""A reply written afresh, in the client's dialect."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import msgspec
from msgspec.structs import replace

from byline.core.conversation import (
    ArgumentsDelta,
    Delta,
    Opaque,
    ReasoningDelta,
    Reply,
    Text,
    TextDelta,
    Tool,
)
from byline.llm.compat.blocks import BlockEvent, Blocks, call_id
from byline.llm.compat.protocol import StreamStart
from byline.llm.compat.request_builder import ClientRequest
from byline.llm.providers import ReplyReader
from byline.llm.providers.wire import object_in


class ReplyRewriter:
    """Encodes a lane's reply in the client's dialect."""

    def __init__(
        self,
        opening: StreamStart,
        inbound: ClientRequest,
        reader: ReplyReader,
        model: str,
        tools: Mapping[str, Tool],
    ) -> None:
        self.committed = False
        self._opening, self._dialect, self._reader = opening, opening.dialect, reader
        self._streamed, self._model = inbound.request.stream, model
        # A Messages client that did not ask for thinking takes the first block for the answer.
        with_reasoning = self._dialect.name != "messages" or inbound.request.thinks
        self._blocks = Blocks(opening.head.handle, tools, with_reasoning)

    def feed(self, deltas: list[Delta]) -> bytes:
        written = b""
        for delta in _joined(deltas) if len(deltas) > 1 else deltas:
            written += self._steps(self._blocks.feed(delta))
        return written

    def conclude(self, reply: Reply) -> tuple[list[str], list[str]]:
        parts, calls = reply.message.parts, reply.message.calls
        lost = {part.kind[:60] for part in parts if isinstance(part, Opaque)}
        lost |= {
            "citations"
            for p in parts
            if isinstance(p, Text) and p.native and "citations" in p.native.fields
        }
        changes = [f"left out of the reply: {', '.join(sorted(lost))}"] if lost else []
        if self._dialect.name == "messages" and any(object_in(c.arguments) is None for c in calls):
            changes.append("the model wrote a tool call's input that is not a JSON object")
        return [call_id(self._opening.head.handle, n) for n in range(len(calls))], changes

    def finish(self, reply: Reply) -> bytes:
        opening, blocks = self._opening, self._blocks
        if not self._streamed:
            self._name_the_model()
            list(blocks.finish(reply))
            return msgspec.json.encode(self._dialect.whole(opening.head, blocks.all, reply))
        last = self._commit() + self._steps(blocks.finish(reply))
        return (
            last
            + opening.frames.own(self._dialect.end(opening.head, blocks.all, reply))
            + opening.frames.done
        )

    def _steps(self, steps: Iterable[BlockEvent]) -> bytes:
        written, opening = b"", self._opening
        for step in steps:  # Each is written before the next is taken, which changes its block.
            if not self.committed:
                written += self._commit()
            written += opening.frames.own(self._dialect.step(opening.head, step))
        return written

    def _commit(self) -> bytes:
        if not self.committed:
            self.committed = True
            self._name_the_model()
        return self._opening.once()

    def _name_the_model(self) -> None:
        self._opening.head.model = self._reader.reported or self._model


def _joined(deltas: list[Delta]) -> Iterator[Delta]:
    """Pieces of one text that arrived together leave together."""
    for _, group in groupby(deltas, lambda delta: (type(delta), getattr(delta, "index", None))):
        first, *rest = run = list(group)
        if rest and isinstance(first, TextDelta | ReasoningDelta | ArgumentsDelta):
            yield replace(first, text="".join([getattr(delta, "text", "") for delta in run]))
        else:
            yield from run
