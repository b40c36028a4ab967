"""What every client dialect provides."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from msgspec import Struct

from byline.core.catalog import Dialect
from byline.core.conversation import Failure, Message, Reply
from byline.llm.compat.blocks import Block, BlockEvent
from byline.llm.compat.frames import Frames
from byline.llm.compat.request_builder import ClientRequest
from byline.llm.providers import Target
from byline.llm.providers.wire import Json

# Every id and signature that Byline makes for a reply holds that reply's handle. So whichever of
# them a client sends back leads to the reasoning that was kept.
HANDLE = re.compile(r"byline_[0-9a-f]{16}")

# Changes that a relay and a translation both make.
SCHEMA_IN_PROMPT = "put the answer's schema in the system prompt, since the lane cannot enforce it"
FIT_THIS = "Answer in JSON that fits:"
PLACEHOLDER = "put a placeholder where the lane insists on reasoning"
REPLY_TO_TOOL = "put a short reply between a tool's result and the user, as the model demands"


def new_handle() -> str:
    return f"byline_{os.urandom(8).hex()}"


class ReplyHead(Struct):
    """What all the events of one reply have in common."""

    handle: str
    model: str
    created: int
    body: Json  # The client's request.
    provider_id: str | None = None  # The lane's own id for the reply, if the client has that one.


Slot = tuple[Json, str]  # An object, and the key of a value in it that may be replaced.


@dataclass(frozen=True)
class RelayRules:
    """How to edit a request that stays in its dialect. The edits work in place, on a copy.

    Only `fit` is given items of the history that other calls share. It replaces those it changes.
    """

    history: str  # The key of the list of messages or items.
    effort: tuple[str, ...]  # The keys that lead to it.
    strip: Callable[[list[Json]], list[Json]]  # A turn, less all that only its issuer can read.
    encode_turn: Callable[[Message, Target], list[Json]]
    calls: Callable[[Json], Iterable[Slot]]
    results: Callable[[Json], Iterable[Slot]]
    schemas: Callable[[Json], Iterable[Slot]]
    fit: Callable[[Json, Target], Iterator[str]]  # The host's quirks. Yields what it changed.


@dataclass(frozen=True)
class ClientDialect:
    """The functions that decode one API's requests and encode its replies."""

    name: Dialect
    decode_request: Callable[[Json], ClientRequest]
    relay: RelayRules
    whole: Callable[[ReplyHead, list[Block], Reply], Json]
    error: Callable[[Failure], tuple[int, Json]]
    # A stream. Each of these gives the events to send.
    start: Callable[[ReplyHead], Iterable[Json]]
    step: Callable[[ReplyHead, BlockEvent], Iterable[Json]]
    end: Callable[[ReplyHead, list[Block], Reply], Iterable[Json]]
    fail: Callable[[ReplyHead, Failure], Iterable[Json]]
    keep_alive: Callable[[ReplyHead], Iterable[Json]]


class StreamStart:
    """The first events of a stream, which are sent once however many attempts there are."""

    def __init__(self, dialect: ClientDialect, head: ReplyHead) -> None:
        self.dialect, self.head = dialect, head
        self.frames = Frames(dialect.name)
        self._sent = False

    @property
    def own_id(self) -> str | None:
        """The id of the response, if the stream was opened by Byline and not by the lane."""
        return f"resp_{self.head.handle}" if self._sent and self.head.provider_id is None else None

    def once(self) -> bytes:
        if self._sent:
            return b""
        self._sent = True
        self.frames.restart()
        return self.frames.own(self.dialect.start(self.head))

    def instead(self, provider_events: bytes, provider_id: str) -> bytes:
        if self._sent:
            return b""
        self._sent, self.head.provider_id = True, provider_id
        return provider_events


def text_slots(item: Json) -> Iterator[Slot]:
    """An item's text, in any of the three dialects."""
    content = item.get("content")
    if isinstance(content, str):
        yield item, "content"
    elif isinstance(content, list):
        yield from ((part, "text") for part in content if isinstance(part.get("text"), str))
