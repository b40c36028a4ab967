"""Telling which tool call a streamed fragment belongs to, when its index and id may mislead."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from byline.llm.providers.arguments import resolve
from byline.llm.providers.wire import Json, count, dumps, obj, objects, text


@dataclass
class StreamedCall:
    """One call, as far as it has come."""

    position: int
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    ids_change: bool = False  # The host makes a new id for each fragment.


class Placed(NamedTuple):
    """A fragment, its call, and what it added to the call."""

    fragment: Json
    call: StreamedCall
    is_first: bool
    name: str
    arguments: str


class StreamedCalls(Struct):
    """The tool calls of one Chat stream."""

    _calls: list[StreamedCall] = []
    _by_index: dict[int, StreamedCall] = {}

    def place(self, delta: Json) -> Iterator[Placed]:
        named: list[int] = []  # The calls that this chunk has named, which it will not name again.
        for fragment in objects(delta.get("tool_calls")):
            function, call_id = obj(fragment.get("function")), text(fragment.get("id"))
            name, given = text(function.get("name")), function.get("arguments")
            piece = text(given) or (dumps(given) if given else "")
            index = None if fragment.get("index") is None else count(fragment["index"])
            call = self._find(index, call_id, name, piece)
            is_first = call is None or (bool(name) and call.position in named)
            if is_first or call is None:
                self._calls.append(call := StreamedCall(len(self._calls)))
            if index is not None:
                self._by_index[index] = call
            if name:
                named.append(call.position)
            call.ids_change |= bool(call_id) and call.id not in ("", call_id)
            call.id = call.id or call_id
            more_name = name.removeprefix(call.name)  # It may be repeated, or grow.
            call.name += more_name
            if piece:
                call.pieces.append(piece)
            yield Placed(fragment, call, is_first, more_name, piece)

    def _find(self, index: int | None, call_id: str, name: str, piece: str) -> StreamedCall | None:
        """None if the fragment starts a call."""
        if not self._calls:
            return None
        latest = self._calls[-1]
        current = latest if index is None else self._by_index.get(index)
        if current is None and name:
            return None  # Even under an earlier call's id, which some hosts give to every call.
        if call_id and not (current and current.id == call_id):
            for call in reversed(self._calls):
                if call.id == call_id and name in ("", call.name):
                    return call
        if current is None:  # A call's first fragment and its others may differ in their index.
            return None if call_id or resolve(latest.pieces) else latest
        return None if _starts_another(current, call_id, name, piece) else current


def _starts_another(current: StreamedCall, call_id: str, name: str, piece: str) -> bool:
    if not name or not current.name:
        return False
    has_new_id = bool(call_id) and current.id not in ("", call_id) and not current.ids_change
    if name != current.name:  # Before any arguments, it is more of the name.
        return has_new_id or bool(current.pieces)
    return has_new_id and (not piece or bool(resolve(current.pieces)))
