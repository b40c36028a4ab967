"""Taking a lane's key out of its reply, however a stream divides the key between events.

An event whose text ends as the key begins is held back, and so is every event after it, until
more text settles the matter. This happens before anything decodes or forwards an event, so no
later code can see the key. An event without any of the key goes on byte for byte.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec

from byline.core.conversation import ModelError
from byline.core.scrubbing import KEY_MARK, begun_length, replace_cut_key, scrub_json
from byline.llm.providers.sse import SseEvent
from byline.llm.providers.wire import Json, loads, obj, text

# Where an event may have pieces of longer texts. For each: something that tells that text from
# the reply's others, an object, and the name of the field in it.
Pieces = Callable[[Json], Iterable[tuple[Hashable, Json, str]]]
_Search = Callable[[bytes], object]

_SHORTEST_KEY = 16
# Many words end as a key begins, in "s". With fewer of its characters than this, a text waits for
# just one event, so that its last word is not kept back for the whole of a long tool call.
_SUSPECT_LENGTH = 4
# Calls may take turns, and more of one's JSON is sure to come, so these wait for their next piece.
_ARGUMENT_FIELDS = ("arguments", "partial_json")
_TOKEN_FIELDS = ("logprobs", "token_ids", "__verbose")  # They spell the text again.


@dataclass
class _HeldEvent:
    number: int
    event: SseEvent
    payload: Any  # None if the event is not JSON.
    has_pieces: bool = False


@dataclass
class _Piece:
    event_number: int
    holder: Json
    field: str

    @property
    def text(self) -> str:
        return text(self.holder[self.field])


class KeyScrubber:
    """Replaces a key, or the start of one that was cut off, in one reply."""

    def __init__(self, key: str | None, pieces: Pieces) -> None:
        self.found = False
        # A stand-in such as "placeholder" is also a word, which a model may well mean to write.
        is_secret = key and len(key) >= _SHORTEST_KEY and any(map(str.isdigit, key))
        self._key = key if key and is_secret else ""
        self._pieces = pieces
        self._has_start, self._may_have_key = _searches(self._key[:_SUSPECT_LENGTH])
        self._count = 0
        self._held: deque[_HeldEvent] = deque()
        # For each text that ends as the key begins, the pieces that make up that end.
        self._endings: dict[Hashable, list[_Piece]] = {}

    def feed(self, events: list[SseEvent]) -> list[SseEvent]:
        """The events that may go on now, in their order."""
        if not self._key:
            return events
        ready = []
        for event in events:
            if self._endings or self.found or self._may_have_key(event.data):
                self._hold(event)
                ready += self._release(self._first_to_keep())
            else:
                ready.append(event)
        return ready

    @property
    def is_idle(self) -> bool:
        """Whether it holds nothing back, and has no cause to change later events."""
        return not self._held and not self.found

    def clear_count(self, events: list[SseEvent], texts: list[str]) -> int:
        """How many of these, from the first, need not be fed to it.

        They must go on with the text of the event that was last fed, which left it idle.
        """
        if not self._key:
            return len(texts)
        said, start = "".join(texts), self._key[:_SUSPECT_LENGTH]
        if start in said or self._has_start(b"".join([event.data for event in events])):
            return 0
        count, end = len(texts), len(said)
        while count and begun_length(said[max(end - len(start), 0) : end], start):
            count -= 1
            end -= len(texts[count])
        return count

    def close(self) -> list[SseEvent]:
        """At the end of a stream, whole or cut: the events that are still held."""
        for pieces in self._endings.values():
            self._replace_cut_key(pieces)
        self._endings.clear()
        return self._release(self._count + 1)

    def whole(self, body: bytes) -> bytes:
        """A reply that was not streamed."""
        if not self._key or not self._has_start(body):
            return body
        return self._scrubbed(body, loads(body), has_pieces=False)

    def _hold(self, event: SseEvent) -> None:
        self._count += 1
        try:
            payload = loads(event.data)
        except ModelError:
            payload = None  # The reader knows what to make of it.
        self._held.append(held := _HeldEvent(self._count, event, payload))
        for which, holder, field in self._pieces(obj(payload)):
            if text(holder.get(field)):
                held.has_pieces = True
                self._extend(which, _Piece(held.number, holder, field))

    def _extend(self, which: Hashable, piece: _Piece) -> None:
        pieces = self._endings.pop(which, [])
        if self._starts_again(pieces, piece):
            self._replace_cut_key(pieces)
        pieces.append(piece)
        while (start := (ending := _joined(pieces)).find(self._key)) >= 0:
            self._replace(pieces, start, start + len(self._key))
        if begun := begun_length(ending, self._key):
            self._endings[which] = _last(pieces, begun)

    def _starts_again(self, pieces: list[_Piece], piece: _Piece) -> bool:
        """Some hosts send all of a text so far in each piece, and so never finish its ending."""
        return bool(pieces) and self._key[: begun_length(_joined(pieces), self._key)] in piece.text

    def _replace_cut_key(self, pieces: list[_Piece]) -> None:
        ending = _joined(pieces)
        if (scrubbed := replace_cut_key(ending, self._key)) != ending:
            self._replace(pieces, len(scrubbed) - len(KEY_MARK), len(ending))

    def _replace(self, pieces: list[_Piece], start: int, end: int) -> None:
        """`start` and `end` are places in the joined text. The mark goes where the key ends."""
        self.found = True
        for piece in pieces:
            said = piece.text
            if start < len(said) and end > 0:
                mark = KEY_MARK if end <= len(said) else ""
                piece.holder[piece.field] = said[: max(start, 0)] + mark + said[end:]
            start, end = start - len(said), end - len(said)

    def _first_to_keep(self) -> int:
        first = self._count + 1
        for pieces in self._endings.values():
            if (
                pieces[-1].event_number == self._count
                or pieces[-1].field in _ARGUMENT_FIELDS
                or begun_length(_joined(pieces), self._key) >= _SUSPECT_LENGTH
            ):
                first = min(first, pieces[0].event_number)
        return first

    def _release(self, first_to_keep: int) -> list[SseEvent]:
        ready = []
        while self._held and self._held[0].number < first_to_keep:
            held = self._held.popleft()
            data = self._scrubbed(held.event.data, held.payload, held.has_pieces)
            ready.append(SseEvent(held.event.name, data))
        return ready

    def _scrubbed(self, data: bytes, payload: Any, has_pieces: bool) -> bytes:
        """`data` as it came, unless the reply has the key. `payload` may have been changed."""
        if payload is None or not (self.found or self._has_start(data)):
            return data

        def scrub(said: str) -> str:
            scrubbed = said.replace(self._key, KEY_MARK)
            if not has_pieces:  # The end of a piece is not the end of its text.
                scrubbed = replace_cut_key(scrubbed, self._key)
            self.found |= scrubbed != said
            return scrubbed

        try:
            payload = scrub_json(payload, scrub)
            if not self.found:
                return data
            _empty_token_fields(payload)
        except RecursionError:
            raise ModelError("malformed", "the reply is nested too deeply") from None
        return msgspec.json.encode(payload)


@lru_cache(maxsize=64)
def _searches(start: str) -> tuple[_Search, _Search]:
    """For JSON with the key's start; and for that or a value that ends in part of the start.

    Most events have neither, and need not be parsed here.
    """
    whole = [re.escape(start)]
    if re.search(r"[^\w.-]", start):  # Encoders differ on which other characters they escape.
        whole.append(r"\\")
    parts = [re.escape(start[:length]) + '"(?!:)' for length in range(1, len(start))]
    return (
        re.compile("|".join(whole).encode()).search,
        re.compile("|".join(whole + parts).encode()).search,
    )


def _joined(pieces: list[_Piece]) -> str:
    return "".join([piece.text for piece in pieces])


def _last(pieces: list[_Piece], characters: int) -> list[_Piece]:
    """The fewest pieces that hold the last `characters` of the text."""
    first = len(pieces)
    while characters > 0:
        first -= 1
        characters -= len(pieces[first].text)
    return pieces[first:]


def _empty_token_fields(value: Any) -> None:
    if isinstance(value, list):
        for inner in value:
            _empty_token_fields(inner)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name in _TOKEN_FIELDS:
                value[name] = [] if isinstance(inner, list) else None
            else:
                _empty_token_fields(inner)
