"""What every dialect provides."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from byline.core.catalog import LaneKind, Model
from byline.core.conversation import Delta, Message, Reply, Request, Usage
from byline.llm.providers.key_scrubber import Pieces
from byline.llm.providers.runs import ReadPiece
from byline.llm.providers.wire import Json


class Target(Struct, frozen=True):
    """Where a request is going, as far as a codec needs to know."""

    upstream: str  # The host's name for the model.
    issuer: str  # Stamped on the reasoning that comes back.
    kind: LaneKind
    model: Model

    @property
    def efforts(self) -> tuple[str, ...] | None:
        return self.model.efforts or self.kind.efforts

    @property
    def has_strict_history(self) -> bool:
        return self.kind.dialect == "chat" and bool(
            self.kind.strict_history or self.model.strict_history
        )

    @property
    def needs_cache_markers(self) -> bool:
        """For Chat, where most hosts cache by themselves and some refuse a marker."""
        return bool(self.kind.cache_markers and re.match(self.kind.cache_markers, self.upstream))


class StreamDecoder(Protocol):
    """Gathers a stream's events into the body that the call would have had unstreamed.

    One function then decodes both, so the two ways of calling cannot disagree.
    """

    @property
    def body(self) -> Json:
        """The reply so far."""

    @property
    def complete(self) -> bool:
        """Whether the terminal event has come."""

    def feed(self, event: Json) -> list[Delta]: ...


@dataclass(frozen=True)
class Codec:
    """The functions that encode one API's requests and decode its replies."""

    path: Callable[[Target, bool], str]  # Also given whether the reply is to be streamed.
    encode_request: Callable[[Request, Target], Json]
    decode_reply: Callable[[Json, str], Reply]
    decode_usage: Callable[[Json], Usage | None]
    stream_decoder: Callable[[], StreamDecoder]
    pieces: Pieces
    sampling: tuple[str, ...]  # Those of `Request.sampling` that it has a place for.
    # Whole turns, without cache markers. They may be cut before any turn of the assistant.
    encode_messages: Callable[[Sequence[Message], Target], list[Json]] = field(kw_only=True)
    history: str = field(kw_only=True)  # The key of their list in a request.
    headers: Mapping[str, str] = field(default_factory=dict)
    read_piece: ReadPiece | None = None  # None if its events are too few to be worth joining.
