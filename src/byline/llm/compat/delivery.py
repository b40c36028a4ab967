"""A lane's reply as bytes for the client, over as many attempts as the call takes.

Nothing of an attempt leaves before it has content, so that a failure can still be given an HTTP
status or another model. Its last event waits for `finish`, by when its reasoning has been stored.
"""

import time
from collections.abc import Mapping
from functools import partial

from byline.core.conversation import Delta, Failure, Reply, Tool
from byline.llm.compat.passthrough import Passthrough
from byline.llm.compat.protocol import ClientDialect, ReplyHead, StreamStart
from byline.llm.compat.request_builder import ClientRequest
from byline.llm.compat.rewriting import ReplyRewriter
from byline.llm.providers import ReplyReader
from byline.llm.providers.inline_thinking import OPENING_TAGS

_COMMENT = b": waiting\n\n"


class Delivery:
    """Turns a call's reply into bytes for the client, passed through or rewritten."""

    def __init__(self, dialect: ClientDialect, inbound: ClientRequest, handle: str) -> None:
        self.handle = handle
        self._dialect, self._inbound = dialect, inbound
        self._opening = StreamStart(
            dialect, ReplyHead(handle, inbound.model, int(time.time()), inbound.body)
        )
        self._writer: Passthrough | ReplyRewriter | None = None

    def expect(self, reader: ReplyReader, model: str, tools: Mapping[str, Tool] | None) -> None:
        """Begins an attempt. `tools` is None if its request was relayed, and not translated."""
        self._reader, self._writer = reader, None
        body, request = self._inbound.body, self._inbound.request
        asked = (request.system, *(it.text for it in request.messages[-1:]))
        if tools is None and (body.get("logprobs") or body.get("return_token_ids")):
            reader.repair.leave_text()
        elif any(tag in it for it in asked for tag in OPENING_TAGS):  # It reads the tags itself.
            reader.repair.leave_thinking()
        self._passthrough = (
            Passthrough(self._opening, self._inbound, reader) if tools is None else None
        )
        self._new_rewriter = partial(
            ReplyRewriter, self._opening, self._inbound, reader, model, tools or {}
        )

    @property
    def committed(self) -> bool:
        """Some of a reply has left, so there can be no other attempt."""
        return self._writer is not None and self._writer.committed

    @property
    def passed_through(self) -> bool:
        return isinstance(self._writer, Passthrough)

    def feed(self, deltas: list[Delta]) -> bytes:
        if self._inbound.request.stream and self._reader.streamed:
            return self._current_writer().feed(deltas)
        return b""

    def conclude(self, reply: Reply) -> tuple[list[str], list[str]]:
        """The ids that the client has for the reply's calls, and what it gets changed."""
        return self._current_writer().conclude(reply)

    def finish(self, reply: Reply) -> bytes:
        """The rest of the stream or, for a client that wants none, the whole body."""
        return self._current_writer().finish(reply)

    def keep_alive(self) -> bytes:
        opening = self._opening
        # Codex counts only events, and no event of Responses may come before its first.
        first = opening.once() if self._dialect.name == "responses" else b""
        return first + opening.frames.own(self._dialect.keep_alive(opening.head)) + _COMMENT

    def fail(self, failure: Failure) -> bytes:
        """The end of a stream that has begun."""
        return self._opening.frames.own(self._dialect.fail(self._opening.head, failure))

    def _current_writer(self) -> Passthrough | ReplyRewriter:
        """Until some of it has left, a reply may turn out to need rewriting."""
        if self._writer and (self._writer.committed or self._writer is not self._passthrough):
            return self._writer
        wanted, streamed = self._inbound.request.stream, self._reader.streamed
        fits = wanted == streamed or (streamed and self._dialect.name == "responses")
        if self._passthrough and fits and not self._reader.repair.changes:
            self._writer = self._passthrough
        else:
            self._writer, self._reader.tap = self._new_rewriter(), None
        return self._writer
