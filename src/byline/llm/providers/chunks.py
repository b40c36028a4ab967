"""Stretches of a history that are encoded once, and put into many requests."""

from collections.abc import Sequence

import msgspec

from byline.llm.providers.wire import Json


class Chunk:
    """One or more items of a JSON list, without the brackets."""

    __slots__ = ("cleared_at", "data", "raw")

    def __init__(self, items: Sequence[Json]) -> None:
        self.data = msgspec.json.encode(items)  # With the brackets.
        self.raw = msgspec.Raw(memoryview(self.data)[1:-1])
        self.cleared_at: int | None = None  # The version of the private texts that it has none of.


def with_chunk(chunks: tuple[Chunk, ...], items: Sequence[Json]) -> tuple[Chunk, ...]:
    return (*chunks, Chunk(items)) if items else chunks


def encode_body(body: Json, key: str, chunks: Sequence[Chunk], place: int = 0) -> bytes:
    """`body`, with the chunks inserted at `place` in its list `key`."""
    if chunks:
        items = body[key]
        body = body | {key: [*items[:place], *[it.raw for it in chunks], *items[place:]]}
    return msgspec.json.encode(body)
