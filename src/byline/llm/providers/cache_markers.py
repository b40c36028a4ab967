"""Anthropic's `cache_control`, in Messages and in the Chat of hosts that pass it on."""

from collections.abc import Iterator, Sequence

import msgspec

from byline.core.conversation import CacheMark
from byline.llm.providers.chunks import Chunk
from byline.llm.providers.wire import Json, obj, objects, text

_KEY = "cache_control"
_MOST_MARKERS = 4
_MARKABLE = ("tool_result", "image", "document")  # Beside text. In Chat, only text is.
_INSTRUCTING = ("system", "developer")


def marks_in(body: Json) -> tuple[CacheMark, ...]:
    """Those in a client's request, in the order of the prompt."""

    def found(role: str, holders: Sequence[Json]) -> Iterator[CacheMark]:
        for holder in holders:
            if marker := obj(holder.get(_KEY)):
                yield CacheMark(
                    "system" if role in _INSTRUCTING else "messages",
                    text(holder.get("text")),
                    text(marker.get("ttl")) or None,
                )

    marks = list(found("system", objects(body.get("system"))))
    for message in objects(body.get("messages")):
        marks += found(text(message.get("role")), [*objects(message.get("content")), message])
    if not any(mark.place == "system" for mark in marks):  # Or that mark covers the tools too.
        marks[:0] = list(found("system", objects(body.get("tools"))))[-1:]
    return (*marks, *found("user", [body]))


def system_blocks(system: str, marks: Sequence[CacheMark]) -> list[Json]:
    """A system prompt, divided where the client marked it."""
    blocks: list[Json] = []
    for mark in _within_limit(marks) or [CacheMark("system")]:
        if mark.place != "system" or not system.strip():
            continue
        said = mark.text.strip()
        end = system.index(said) + len(said) if said and said in system else len(system)
        blocks.append({"type": "text", "text": system[:end], _KEY: _marker(mark)})
        system = system[end:]
    return [*blocks, {"type": "text", "text": system}] if system.strip() else blocks


def mark_messages(messages: list[Json], marks: Sequence[CacheMark]) -> None:
    """Marks encoded messages of either dialect in place."""
    if not marks:
        # One where the last request ended, to read the cache, and one here, to extend it.
        for message in list(_ends_of_requests(messages))[-2:]:
            _mark_end(message, CacheMark("messages"))
    for mark in _within_limit(marks):
        if mark.place != "messages":
            continue
        if block := _block_with(mark.text, messages):
            block[_KEY] = _marker(mark)
        else:
            _mark_end(messages[-1], mark)


def may_mark_earlier(
    marks: Sequence[CacheMark], recent: list[Json], earlier: Sequence[Chunk]
) -> bool:
    """Whether `mark_messages` might put a mark on a message before the recent ones."""
    return any(
        mark.place == "messages"
        and mark.text.strip()
        and not _block_with(mark.text, recent)
        and any(msgspec.json.encode(mark.text) in chunk.data for chunk in earlier)
        for mark in _within_limit(marks)
    )


def mark_chat(messages: list[Json]) -> None:
    """Byline's own markers, for a Chat request that has none."""
    if messages and messages[0]["role"] in _INSTRUCTING:
        _mark_end(messages[0], CacheMark("system"))
    mark_messages(messages, ())


def _within_limit(marks: Sequence[CacheMark]) -> list[CacheMark]:
    """A longer life may not follow a shorter one, wherever in the prompt each comes to stand."""
    kept = list(marks[-_MOST_MARKERS:])
    if any(mark.ttl == "1h" and mark.place == "messages" for mark in kept):
        return [CacheMark(mark.place, mark.text, "1h") for mark in kept]
    return kept


def _ends_of_requests(messages: list[Json]) -> Iterator[Json]:
    for message, after in zip(messages, [*messages[1:], None], strict=True):
        if message["role"] in ("user", "tool") and (not after or after["role"] == "assistant"):
            yield message


def _block_with(said: str, messages: list[Json]) -> Json | None:
    for message in reversed(messages if said.strip() else []):
        for block in reversed(objects(message.get("content"))):
            if block.get("text") == said:
                return block
    return None


def _mark_end(message: Json, mark: CacheMark) -> None:
    if said := text(message.get("content")):
        message["content"] = [{"type": "text", "text": said}]
    for block in reversed(objects(message.get("content"))):
        if text(block.get("text")).strip() or block.get("type") in _MARKABLE:
            block[_KEY] = _marker(mark)
            return


def _marker(mark: CacheMark) -> Json:
    return {"type": "ephemeral", "ttl": mark.ttl} if mark.ttl else {"type": "ephemeral"}
