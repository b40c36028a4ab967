"""What a client has yet to be sent of a reply that was repaired after it began to pass through."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from byline.core.conversation import ArgumentsDelta, CallStart, Delta, Reply, TextDelta, ToolCall
from byline.llm.compat.blocks import Block, BlockEvent
from byline.llm.providers.wire import rest_of


class Remainder:
    """Gives out the rest of the text, and of each call's arguments, once."""

    def __init__(self, reply: Reply, sent: Sequence[Delta], ids: Sequence[str]) -> None:
        """`ids` are those that the client is to have for the reply's calls."""
        self.reply = reply
        self.calls = [
            replace(c, id=given) for c, given in zip(reply.message.calls, ids, strict=True)
        ]
        self.issued = [call for call in self.calls if call.native and call.form == "function"]
        self.added = [call for call in self.calls if not call.native]
        self.begun = len({delta.index for delta in sent if isinstance(delta, CallStart)})
        said = "".join(delta.text for delta in sent if isinstance(delta, TextDelta))
        self._text = rest_of(reply.message.text, said)
        pieces = [delta for delta in sent if isinstance(delta, ArgumentsDelta)]
        self._arguments = {
            index: rest_of(call.arguments, "".join(p.text for p in pieces if p.index == index))
            for index, call in enumerate(self.issued)
        }

    def take_text(self) -> str:
        text, self._text = self._text, ""
        return text

    def take_arguments(self, index: int) -> str:
        """`index` is a place among the calls that the host issued."""
        return self._arguments.pop(index, "")


def call_steps(call: ToolCall, index: int) -> Iterator[BlockEvent]:
    """A whole call as a stream. Each step is to be encoded before the next is taken."""
    block = Block("call", index, call, index)
    yield BlockEvent("open", block)
    block.pieces.append(call.arguments)
    yield BlockEvent("add", block, call.arguments)
    yield BlockEvent("close", block)
