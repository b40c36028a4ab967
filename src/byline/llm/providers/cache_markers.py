"""Anthropic's `cache_control`, in Messages and in the Chat of hosts that pass it on."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import islice

import msgspec

from byline.core.conversation import CacheMark
from byline.core.conversation.prefixes import fold
from byline.llm.providers.chunks import Chunk
from byline.llm.providers.wire import Json, obj, objects, text

_KEY = "cache_control"
_MOST_MARKERS = 4
_MARKABLE = ("tool_result", "image", "document")  # Beside text. In Chat, only text is.
_INSTRUCTING = ("system", "developer")


def marks_in(body: Json) -> tuple[CacheMark, ...]:
    """Those in a client's request, in the order of the prompt."""
    marks = _marks_on("system", objects(body.get("system")))
    if isinstance(messages := body.get("messages"), list):
        marks += fold("cache marks", messages, list[CacheMark](), _with_marks_of)
    if not any(mark.place == "system" for mark in marks):  # Or that mark covers the tools too.
        marks[:0] = _marks_on("system", objects(body.get("tools")))[-1:]
    return (*marks, *_marks_on("user", [body]))


def has_marks(message: Json) -> bool:
    """On a message other than a system prompt."""
    return any(mark.place == "messages" for mark in _with_marks_of([], [message]))


def _with_marks_of(before: list[CacheMark], messages: Sequence[Json]) -> list[CacheMark]:
    marks = before.copy()
    for message in objects(list(messages)):
        marks += _marks_on(text(message.get("role")), [*objects(message.get("content")), message])
    return marks


def _marks_on(role: str, holders: Sequence[Json]) -> list[CacheMark]:
    return [
        CacheMark(
            "system" if role in _INSTRUCTING else "messages",
            text(holder.get("text")),
            text(marker.get("ttl")) or None,
        )
        for holder in holders
        if _KEY in holder and (marker := obj(holder[_KEY]))
    ]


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
        _mark_copies(messages, _last_ends_of_requests(messages))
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
        _mark_copies(messages, [0])
    mark_messages(messages, ())


def _mark_copies(messages: list[Json], places: Sequence[int]) -> None:
    """Other calls may share the messages of a relayed request."""
    for place in places:
        messages[place] = deepcopy(messages[place])
        _mark_end(messages[place], CacheMark("messages"))


def _within_limit(marks: Sequence[CacheMark]) -> list[CacheMark]:
    """A longer life may not follow a shorter one, wherever in the prompt each comes to stand."""
    kept = list(marks[-_MOST_MARKERS:])
    if any(mark.ttl == "1h" and mark.place == "messages" for mark in kept):
        return [CacheMark(mark.place, mark.text, "1h") for mark in kept]
    return kept


def _last_ends_of_requests(messages: list[Json]) -> list[int]:
    """One where the last request ended, to read the cache, and one here, to extend it."""
    roles = [*(message["role"] for message in messages), "assistant"]
    ends = (
        place
        for place in reversed(range(len(messages)))
        if roles[place] in ("user", "tool") and roles[place + 1] == "assistant"
    )
    return list(islice(ends, 2))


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
