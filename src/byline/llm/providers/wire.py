"""Reading JSON from hosts that each bend the format: a null or a wrong type reads as empty."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from byline.core.conversation import Message, ModelError, Part, ToolCall, Usage

Json = dict[str, Any]

# Where OpenRouter, vLLM and SGLang put the model's own reason for stopping, in a choice.
NATIVE_ENDINGS = frozenset(("native_finish_reason", "stop_reason", "matched_stop"))

_LARGEST_COUNT = 10**12  # Far beyond any real count, and well inside a database integer.
_DECODER = json.JSONDecoder()


def loads(data: bytes) -> Any:
    try:
        try:
            return msgspec.json.decode(data)
        except ValueError:
            # Half a surrogate pair or a stray byte should cost one character, not the reply.
            loose = json.loads(data.decode("utf-8-sig", "replace"), strict=False)
            return msgspec.json.decode(
                json.dumps(loose, ensure_ascii=False).encode(errors="replace")
            )
    except (ValueError, RecursionError):
        raise ModelError("malformed", f"the reply is not JSON: {excerpt(data)}") from None


def object_in(written: str) -> Json | None:
    """The object that `written` spells, if it is one."""
    try:
        value = msgspec.json.decode(written)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def leading_object(written: str) -> str:
    """The start of `written`, up to the end of the JSON object that it begins with, if any."""
    try:
        value, end = _DECODER.raw_decode(written, len(written) - len(written.lstrip()))
    except (ValueError, RecursionError):
        return ""
    return written[:end] if isinstance(value, dict) else ""


def rest_of(whole: str, sent: str) -> str:
    return whole[len(sent) :] if whole.startswith(sent) else ""


def begun_tag(written: str, tag: str) -> tuple[str, str]:
    """`written`, divided before an ending that more text could make into `tag`."""
    start = written.rfind("<")
    if start >= 0 and tag.startswith(written[start:]):
        return written[:start], written[start:]
    return written, ""


def dumps(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def excerpt(data: bytes) -> str:
    """The start of `data`, in whole words: half of a key would not be recognised and scrubbed."""
    words = " ".join(data[:4000].decode(errors="replace").split())
    return words if len(words) <= 300 else words[:300].rpartition(" ")[0] + " ..."


def obj(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < _LARGEST_COUNT else 0


def arguments(value: Any) -> str:
    """A call's arguments as text, whether they came as text, as an object or not at all."""
    if value is None or value == "":
        return "{}"
    return value if isinstance(value, str) else dumps(value)


def inclusive_usage(prompt: int, cache_read: int, cache_write: int, output: int) -> Usage:
    """Usage from a host whose prompt count includes the cached tokens."""
    # A token that one call both writes to the cache and reads from it is reported as both.
    cache_read = min(cache_read, max(prompt - cache_write, 0))
    return Usage(max(prompt - cache_read - cache_write, 0), cache_read, cache_write, output)


def assistant(parts: Iterable[Part]) -> Message:
    """A reply's message, with an id of its own for each call that came without one."""
    kept: list[Part] = []
    seen = {""}
    for part in parts:
        if isinstance(part, ToolCall):
            while part.id in seen:
                part = replace(part, id=f"{part.id or 'call'}_{len(seen)}")
            seen.add(part.id)
        kept.append(part)
    return Message("assistant", tuple(kept))
