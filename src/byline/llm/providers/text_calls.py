"""Tool calls that a model wrote as text, because its server did not recognise them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from byline.core.conversation import ModelError, Tool, ToolCall
from byline.llm.providers.wire import begun_tag, dumps, leading_object, loads, obj, object_in, text

# What a call that cannot be read is named. No tool has the name, so the call fails in any agent.
MALFORMED_CALL = "malformed_tool_call"

_OPENING, _CLOSING = "<tool_call>", "</tool_call>"
_FENCE = re.compile(r"^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.M)
_CODE_SPAN = re.compile(r"(`+)[^`]+\1")
_LOOKS_LIKE_A_CALL = re.compile(r"\s*(\{|<function=)")
_FUNCTION = re.compile(r"\s*<function=([^>\s]+)>(.*)</function>\s*", re.DOTALL)
_PARAMETER = re.compile(r"\s*<parameter=([^>\s]+)>\n?(.*?)\n?</parameter>", re.DOTALL)


def split_calls(written: str, tools: Sequence[Tool]) -> tuple[str, list[ToolCall]]:
    """The text without its calls, and the calls. Text before the first of them is unchanged."""
    kept: list[str] = []
    calls: list[ToolCall] = []
    start = searched = 0
    while (tag := written.find(_OPENING, searched)) >= 0:
        before, searched = written[start:tag], tag + len(_OPENING)
        is_block = not before.rpartition("\n")[2].strip() and _CLOSING in written[searched:]
        if _is_quoted(before) or not (is_block or _LOOKS_LIKE_A_CALL.match(written, searched)):
            continue
        inside, start = _inside(written, searched)
        kept.append(before)
        calls.append(_json_call(inside) or _xml_call(inside, tools) or _malformed(inside))
        searched = start
    if calls and written[start:].strip():
        # A model that means a call stops for its result. One that talks on may be quoting a page.
        calls = [_malformed(f"{call.name} {call.arguments}") for call in calls]
    first, *later = [*kept, written[start:]]
    return "\n".join(filter(None, [first, *map(str.strip, later)])), calls


class CallTagFilter(Struct):
    """Holds back a streamed text from the first tag that may open a call."""

    passed: list[str] = []
    held: str = ""
    _has_tag: bool = False

    def feed(self, piece: str) -> str:
        self.held += piece
        if self._has_tag:
            return ""
        tag = self.held.find(_OPENING)
        while tag >= 0 and _is_quoted("".join(self.passed) + self.held[:tag]):
            tag = self.held.find(_OPENING, tag + 1)
        if tag >= 0:
            self._has_tag, ready, self.held = True, self.held[:tag], self.held[tag:]
        else:
            ready, self.held = begun_tag(self.held, _OPENING)
        self.passed.append(ready)
        return ready


def _is_quoted(before: str) -> bool:
    """Whether what follows is in a code block, a code span or a block quotation."""
    fence = ""
    for mark, rest in _FENCE.findall(before):
        if not fence:
            fence = mark
        elif mark.startswith(fence) and not rest.strip():
            fence = ""
    line = before.rpartition("\n")[2]
    is_set_off = line.lstrip().startswith(">") or line.startswith(("    ", "\t"))
    return bool(fence) or is_set_off or "`" in _CODE_SPAN.sub("", line)


def _inside(written: str, start: int) -> tuple[str, int]:
    """What a call's tags hold, and where the text goes on. The closing tag may be missing."""
    # A string in the call's JSON may itself hold a tag.
    after_json = start + len(leading_object(written[start:]))
    ends = [at for tag in (_CLOSING, _OPENING) if (at := written.find(tag, after_json)) >= 0]
    end = min(ends, default=len(written))
    return written[start:end], end + len(_CLOSING) if written.startswith(_CLOSING, end) else end


def _json_call(inside: str) -> ToolCall | None:
    """As Hermes and SmolLM3 write it."""
    fields = object_in(inside) or {}
    name = text(fields.pop("name", None))
    given = fields.get("arguments", fields.get("parameters", fields))
    arguments = object_in(given) if isinstance(given, str) else given
    return ToolCall("", name, dumps(arguments)) if name and isinstance(arguments, dict) else None


def _xml_call(inside: str, tools: Sequence[Tool]) -> ToolCall | None:
    """As Qwen3-Coder writes it."""
    if not (function := _FUNCTION.fullmatch(inside)):
        return None
    name, parameters = function.groups()
    schemas = next((obj(t.parameters.get("properties")) for t in tools if t.name == name), {})
    arguments, end = {}, 0
    while parameter := _PARAMETER.match(parameters, end):
        key, value = parameter.groups()
        if "<parameter=" in value:  # It was never closed, and has taken in the next.
            return None
        arguments[key], end = _typed(value, schemas.get(key)), parameter.end()
    return None if parameters[end:].strip() else ToolCall("", name, dumps(arguments))


def _typed(value: str, schema: Any) -> Any:
    """Every value is written bare, so only its schema tells 5 from "5"."""
    branches = obj(schema).get("anyOf")
    shapes = branches if isinstance(branches, list) else [schema]
    types = [str(shape["type"]) for shape in shapes if "type" in obj(shape)]
    if types and not any("string" in each for each in types):
        with suppress(ModelError):
            return loads((value.lower() if value in ("True", "False") else value).encode())
    return value


def _malformed(inside: str) -> ToolCall:
    return ToolCall("", MALFORMED_CALL, dumps({"text": inside.strip()}))
