"""Telling reasoning from the rest of a turn, wherever a dialect keeps it."""

import hashlib
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from byline.core.conversation import Message, Opaque, Part, Reasoning, Text, ToolCall
from byline.core.conversation.prefixes import fold
from byline.llm.providers.gemini.reply import SIGNATURE
from byline.llm.providers.wire import Json

_ON_A_PART = (SIGNATURE, "extra_content")  # Gemini's signature, in its own dialect and in Chat.
_INCIDENTAL = ("id", "status", "cache_control")


def is_reasoning(part: Part) -> bool:
    """Whether `part` is reasoning, or carries some."""
    if (type(part) is Text or type(part) is ToolCall) and part.native:
        return not part.native.fields.keys().isdisjoint(_ON_A_PART)
    return type(part) is Reasoning


def digests(message: Message) -> list[str]:
    """One for each piece that only its issuer can read, the same when a client sends it back."""
    found = []
    for part in message.parts:
        if not (native := getattr(part, "native", None)) or not native.fields:
            continue
        if isinstance(part, Opaque):
            if not _is_compaction(part) and (inside := list(_encrypted(part.native.fields))):
                found.append(digest(sorted(inside)))
        elif is_reasoning(part):
            found.append(digest(_stable_part(native.fields)))
    return found


def compactions(message: Message) -> list[str]:
    """A digest for each encrypted block that is not reasoning, but stands for earlier history."""
    return [
        digest(part.native.fields["encrypted_content"])
        for part in message.parts
        if type(part) is Opaque and _is_compaction(part)
    ]


def _is_compaction(block: Opaque) -> bool:
    return bool(block.native.fields.get("encrypted_content"))


def _encrypted(value: object) -> Iterator[str]:
    for name, inner in value.items() if isinstance(value, dict) else ():
        if name.startswith("encrypted_") and isinstance(inner, str):
            yield inner
        for each in inner if isinstance(inner, list) else [inner]:
            yield from _encrypted(each)


def _stable_part(fields: Json) -> object:
    if sealed := fields.get("encrypted_content"):
        return sealed
    said = {name: value for name, value in fields.items() if value and name not in _INCIDENTAL}
    return said if said.keys() - {"type"} else fields.get("id")


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]


def without_reasoning(message: Message) -> Message:
    parts = (
        replace(part, native=None) if isinstance(part, Text | ToolCall) else part
        for part in message.parts
        if not isinstance(part, Reasoning)
    )
    return replace(message, parts=tuple(parts))


def lane_of(issuer: str) -> str:
    return issuer.partition(":")[0]


def last_lane(messages: Sequence[Message]) -> str | None:
    """The lane that issued the latest reasoning in a history that names its issuers."""
    return fold("last lane", messages, None, _last_lane)


def _last_lane(before: str | None, messages: Sequence[Message]) -> str | None:
    parts = (part for message in reversed(messages) for part in message.parts if is_reasoning(part))
    return next(
        (lane_of(native.issuer) for p in parts if (native := getattr(p, "native", None))), before
    )
