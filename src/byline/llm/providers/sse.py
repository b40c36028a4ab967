"""Server-sent events, framed on bytes.

Lines end at CR, LF or CRLF and nowhere else. Text-based readers also split at U+2028, which is
legal inside a JSON string, and so lose events.
"""

import codecs

from msgspec import Struct

from byline.core.conversation import ModelError

MAX_EVENT_BYTES = 32 * 2**20


class SseEvent(Struct, frozen=True, gc=False):
    """One server-sent event."""

    name: bytes
    data: bytes


class SseReader:
    """Splits a stream of bytes into server-sent events."""

    def __init__(self, limit: int = MAX_EVENT_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._after_cr = False
        self._first_line = True
        self._name = b""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[SseEvent]:
        """The events that `chunk` completes."""
        under_way = self._line or self._data or self._name or self._after_cr
        start = chunk.find(b"\n\n") + 2 if under_way else 0
        end = chunk.rfind(b"\n\n") + 2
        # A read may begin and end within an event, and only those two need go line by line.
        if start < end <= self._limit and (whole := _plain(chunk[start:end])):
            first = self._by_line(chunk[:start])
            self._first_line = False
            return first + whole + self._by_line(chunk[end:])
        return self._by_line(chunk)

    def _by_line(self, chunk: bytes) -> list[SseEvent]:
        if not chunk:
            return []
        half_of_crlf = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        events = []
        if half_of_crlf:
            chunk = chunk[1:]
        for piece in chunk.splitlines(keepends=True):
            self._line += piece.rstrip(b"\r\n")
            if self._size + len(self._line) > self._limit:
                raise ModelError("malformed", f"a stream event is over {self._limit:,} bytes")
            if piece.endswith((b"\r", b"\n")) and (event := self._end_line()):
                events.append(event)
        return events

    def close(self) -> SseEvent | None:
        """The last event, if the stream ended without the blank line after it. It may be cut."""
        return self._end_line() or self._end_line()

    def _end_line(self) -> SseEvent | None:
        line = bytes(self._line)
        self._line.clear()
        if self._first_line:
            line, self._first_line = line.removeprefix(codecs.BOM_UTF8), False
        if not line:
            event = SseEvent(self._name, b"\n".join(self._data)) if self._data else None
            self._name, self._data, self._size = b"", [], 0
            return event
        field, _, value = line.partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
            self._size += len(line)
        elif field == b"event":
            self._name = value.removeprefix(b" ")
        return None


def _plain(chunk: bytes) -> list[SseEvent] | None:
    """Whole events in the commonest forms, which can be taken in one go."""
    if b"\r" in chunk or not chunk.endswith(b"\n\n"):
        return None
    if chunk.startswith(b"data: "):
        lines = chunk[6:-2].split(b"\n\ndata: ")
        if chunk.count(b"\n") == 2 * len(lines):  # Each is one line, without a name.
            return [SseEvent(b"", line) for line in lines]
    events = []
    name, data = b"", None
    for line in chunk[:-1].split(b"\n"):
        if not line:
            if data is not None:
                events.append(SseEvent(name, data))
            name, data = b"", None
        elif data is None and line[:6] == b"data: ":
            data = line[6:]
        elif line[:7] == b"event: ":
            name = line[7:]
        elif line[:1] != b":":
            return None
    return events
