"""Finding the events in one read that only add to the same text, so that they are handled as one.

Nearly every event of a stream is such a piece of an answer, of reasoning or of a call's arguments.
Nothing waits for a run to grow: it ends where the read ends.
"""

from collections.abc import Callable, Hashable, Iterator

from msgspec import Struct

from byline.llm.providers.key_scrubber import Pieces
from byline.llm.providers.sse import SseEvent
from byline.llm.providers.wire import Json, loads

# From an event's data: all else that its decoder heeds, and the piece of text. For an event that
# does more than add a piece, it raises ValueError or gives no text.
ReadPiece = Callable[[bytes], tuple[Hashable, str | None]]

SHORTEST_RUN = 4  # Fewer events are as quick one by one.


class Run(Struct, frozen=True, gc=False):
    """Events that differ only in their pieces, or else one event, which may have no piece."""

    events: list[SseEvent]
    texts: list[str]


def runs(events: list[SseEvent], read_piece: ReadPiece) -> Iterator[Run]:
    start, last_shape = 0, None
    texts: list[str] = []
    for event in events:
        try:
            shape, text = read_piece(event.data)
        except (ValueError, RecursionError):
            shape = text = None
        # What a repair makes of a tag or a brace depends on where its piece begins and ends.
        if not text or "<" in text or "{" in text or "}" in text or event.name == b"error":
            shape, text = None, ""
        if texts and (shape is None or shape != last_shape):
            yield Run(events[start : start + len(texts)], texts)
            start, texts = start + len(texts), []
        last_shape = shape
        texts.append(text)
    yield Run(events[start:], texts)


def joined(run: Run, pieces: Pieces) -> Json:
    """The run's last event, with the text of them all."""
    event: Json = loads(run.events[-1].data)
    whole = "".join(run.texts)
    for _, holder, field in pieces(event):
        if holder.get(field) == run.texts[-1]:  # Some hosts send a piece in two fields.
            holder[field] = whole
    return event
