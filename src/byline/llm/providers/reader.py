"""From the bytes of a successful HTTP reply to deltas and a `Reply`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from byline.core.conversation import (
    ArgumentsDelta,
    CallStart,
    Delta,
    ModelError,
    Reasoning,
    ReasoningDelta,
    Reply,
    Text,
    TextDelta,
    Tool,
    ToolCall,
    Usage,
)
from byline.llm.providers.codec import Codec
from byline.llm.providers.endings import PARTIAL_TEXT
from byline.llm.providers.errors import classify, raise_if_error
from byline.llm.providers.key_scrubber import KeyScrubber
from byline.llm.providers.repair import ReplyRepair
from byline.llm.providers.runs import SHORTEST_RUN, Run, joined, runs
from byline.llm.providers.sse import MAX_EVENT_BYTES, SseEvent, SseReader
from byline.llm.providers.wire import Json, excerpt, loads, obj, text

_BLANK = b" \t\r\n\xef\xbb\xbf"  # White space and the bytes of a byte order mark.
_FIRST_EVENTS = 2  # Azure's first has only its filters' results.
MAX_STREAM_BYTES = 256 * 2**20

# Shown each sound event of a stream, with its JSON and the deltas that it holds before repair.
# Several come at once if they are a run, whose JSON is joined. They are like the event before them.
Tap = Callable[[list[SseEvent], Json, list[Delta]], None]


class ReplyReader:
    """Reads one reply, streamed or not.

    The first byte tells which, because some hosts send no content type and some ignore `stream`.
    """

    def __init__(self, codec: Codec, issuer: str, tools: Sequence[Tool] = ()) -> None:
        """`tools` are those that the model may call."""
        self.repair = ReplyRepair(issuer, tools)
        self.tap: Tap | None = None
        self.scrubber = KeyScrubber(None, codec.pieces)
        self.first_events: list[Json] = []  # They have fields that `body` does not gather.
        self._codec = codec
        self._issuer = issuer
        self._sse = SseReader()
        self._decoder = codec.stream_decoder()
        self._streamed: bool | None = None
        self._buffer = bytearray()
        self._whole: Json | None = None
        self._said_done = False
        self._size = 0
        self._reply: Reply | None = None

    def hide(self, key: str | None) -> None:
        """Before any of the reply is fed."""
        self.scrubber = KeyScrubber(key, self._codec.pieces)

    @property
    def streamed(self) -> bool:
        return bool(self._streamed)

    @property
    def complete(self) -> bool:
        """Whether a stream has reached its end, though its usage may still follow."""
        return self._decoder.complete or (self._said_done and "choices" in self.body)

    @property
    def body(self) -> Json:
        return self._decoder.body if self._whole is None else self._whole

    @property
    def usage(self) -> Usage | None:
        """What the provider has counted so far, which a failed call is billed for too."""
        return self._reply.usage if self._reply else self._codec.decode_usage(self.body)

    @property
    def reported(self) -> str | None:
        return text(self.body.get("model") or self.body.get("modelVersion"))[:200] or None

    def feed(self, chunk: bytes, is_last: bool = False) -> Iterator[Delta]:
        """With `is_last`, it also gives the deltas that `finish` would lose if the reply fails."""
        self._size += len(chunk)
        if self._size > MAX_STREAM_BYTES:
            raise ModelError("malformed", f"the stream is over {MAX_STREAM_BYTES:,} bytes")
        if not self._streamed:
            self._buffer += chunk
            if len(self._buffer) > MAX_EVENT_BYTES:
                raise ModelError("malformed", f"the reply is over {MAX_EVENT_BYTES:,} bytes")
            if self._streamed is None and (start := chunk.lstrip(_BLANK)):
                self._streamed = start[:1] not in b"{[<"
            if not self._streamed:
                if is_last and self._streamed is False:
                    yield from self._end()
                return
            chunk = bytes(self._buffer)
        events = self._sse.feed(chunk)
        if len(events) >= SHORTEST_RUN and self._codec.read_piece:
            for run in runs(events, self._codec.read_piece):
                yield from self._take_run(run)
        else:
            yield from self._take_each(events)
        if is_last:
            yield from self._take_the_rest()
            yield from self._end()

    def finish(self) -> tuple[list[Delta], Reply]:
        """At the end of the bytes: any deltas still owed, and the reply. Raises if it is cut."""
        deltas = [] if self._streamed is False else list(self._take_the_rest())
        self.tap = None  # Its owner refers to this reader, and a cycle would keep the request.
        reply = self._reply or self._decode()
        return [*deltas, *(self.repair.owed(reply) if self._streamed else deltas_of(reply))], reply

    def _end(self) -> Iterator[Delta]:
        try:
            self._reply = self._decode()
        except ModelError as error:  # `finish` raises it.
            if self._streamed:
                yield from self.repair.flush()
            elif said := text(error.failure.detail.get(PARTIAL_TEXT)):
                yield TextDelta(said)

    def _decode(self) -> Reply:
        if self._streamed is False:
            self._whole = obj(loads(self.scrubber.whole(bytes(self._buffer))))
            raise_if_error(self._whole)
        elif not self.complete:
            raise ModelError("cut", "the reply was cut off before its end")
        return self.repair.finish(self._codec.decode_reply(self.body, self._issuer))

    def _take_the_rest(self) -> Iterator[Delta]:
        last = self._sse.close()
        events = self.scrubber.feed([last]) if last else []
        try:
            for event in events + self.scrubber.close():
                yield from self._take(event)
        except ModelError as error:
            if error.failure.kind != "malformed":  # Half an event is only the cut itself.
                raise

    def _take_run(self, run: Run) -> Iterator[Delta]:
        """Its first events go one by one, and so do any that the scrubber has to see."""
        events, texts = run.events, run.texts
        start = end = 0
        while len(events) - start >= SHORTEST_RUN:
            yield from self._take_each(events[start : start + 1])
            start = end = start + 1
            if self.scrubber.is_idle and len(self.first_events) == _FIRST_EVENTS:
                end += self.scrubber.clear_count(events[start:], texts[start:])
                break
        if start < end:
            clear = Run(events[start:end], texts[start:end])
            yield from self._decode_events(clear.events, joined(clear, self._codec.pieces))
        yield from self._take_each(events[end:])

    def _take_each(self, events: list[SseEvent]) -> Iterator[Delta]:
        for event in self.scrubber.feed(events):
            yield from self._take(event)

    def _take(self, event: SseEvent) -> list[Delta]:
        data = event.data.strip()
        if data == b"[DONE]":
            self._said_done = True
            return []
        if event.name == b"error":
            body: object = excerpt(data)
            with suppress(ModelError):
                body = loads(data)
            raise classify(body)
        return self._decode_events([event], obj(loads(data))) if data else []

    def _decode_events(self, events: list[SseEvent], payload: Json) -> list[Delta]:
        deltas = self._decoder.feed(payload)  # First, since an error may come with the usage.
        raise_if_error(payload)
        if len(self.first_events) < _FIRST_EVENTS:
            self.first_events.append(payload)
        repaired = self.repair.feed(deltas)
        if self.tap:
            self.tap(events, payload, deltas)
        return repaired


def deltas_of(reply: Reply) -> Iterator[Delta]:
    """A finished reply as the stream that it would have been."""
    calls = 0
    for part in reply.message.parts:
        match part:
            case Text():
                yield TextDelta(part.text)
            case Reasoning() if part.text:
                yield ReasoningDelta(part.text)
            case ToolCall():
                yield CallStart(calls, part.id, part.name)
                yield ArgumentsDelta(calls, part.arguments)
                calls += 1
