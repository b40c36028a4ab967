"""Events as the bytes of a client's stream."""

import re
from collections.abc import Iterable

import msgspec

from byline.core.catalog import Dialect
from byline.llm.providers.wire import Json

_NAME = re.compile(r"[\w.:-]+", re.ASCII)
_encode = msgspec.json.Encoder().encode


class Frames:
    """Encodes events as server-sent events, as one dialect frames them."""

    def __init__(self, dialect: Dialect) -> None:
        self.done = b"data: [DONE]\n\n" if dialect == "chat" else b""
        self._named = dialect != "chat"  # Anthropic's SDK ignores an event without a name.
        self._numbered = dialect == "responses"
        self._number = 0

    def restart(self) -> None:
        """For when the events so far were never sent."""
        self._number = 0

    def own(self, events: Iterable[Json]) -> bytes:
        written = b""
        for event in events:
            if self._numbered:
                event["sequence_number"] = self._number
                self._number += 1
            name = b"event: %b\n" % event["type"].encode() if self._named else b""
            written += b"%bdata: %b\n\n" % (name, _encode(event))
        return written

    def repaired(self, event: Json) -> bytes:
        """An event from a part of the lane's stream in which some were added or left out."""
        if self._numbered:
            event["sequence_number"] = self._number
        return self.passed(event, None)

    def passed(self, event: Json, data: bytes | None) -> bytes:
        """A lane's event. `data` is as it came, or None if `event` has been changed."""
        data = _encode(event) if data is None else data.replace(b"\n", b" ")
        return b"%b%b\n\n" % (self._start_of(event), data)

    def passed_run(self, last: Json, data: list[bytes]) -> bytes:
        """A lane's events of one type, as they came."""
        start = self._start_of(last)
        lines = [each.replace(b"\n", b" ") for each in data]
        return b"%b%b\n\n" % (start, (b"\n\n" + start).join(lines))

    def _start_of(self, event: Json) -> bytes:
        """What comes before a lane's event's data. Later events are numbered on from it."""
        if self._numbered and isinstance(number := event.get("sequence_number"), int):
            self._number = number + 1
        kind = event.get("type")
        is_name = self._named and isinstance(kind, str) and _NAME.fullmatch(kind)
        return f"event: {kind}\ndata: ".encode() if is_name else b"data: "
