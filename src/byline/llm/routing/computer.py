"""Byline's `computer` tool in the format on which a model's maker trained it.

The transcript has one form of each call, so a conversation can move between formats.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from byline.core.computer import TOOL_NAME
from byline.core.conversation import Message, Native, Part, Request, ToolCall
from byline.core.conversation.prefixes import fold
from byline.llm.providers import CODECS, Target
from byline.llm.providers.computer.calls import Format
from byline.llm.providers.computer.messages import MessagesFormat
from byline.llm.providers.computer.replies import ISSUED
from byline.llm.providers.computer.responses import ResponsesFormat
from byline.llm.providers.wire import Json
from byline.llm.routing.reasoning import without_reasoning

_OTHER_FORMAT = "left out reasoning that came with another format of the computer tool"
_FORMATS: dict[str, list[Format]] = {
    "messages": [
        MessagesFormat("computer_toolset_20260801"),
        MessagesFormat("computer_20251124", "computer-use-2025-11-24"),
        MessagesFormat("computer_20250124", "computer-use-2025-01-24", zooms=False),
    ],
    "responses": [ResponsesFormat()],
}


def format_for(request: Request, target: Target) -> Format | None:
    """None if the tool goes as an ordinary function."""
    if not request.from_agent or all(tool.name != TOOL_NAME for tool in request.tools):
        return None
    if target.model.images is False or request.tool_choice.name == TOOL_NAME:
        return None
    offered = _FORMATS.get(target.kind.dialect, [])
    return next((form for form in offered if form.name == target.model.computer), None)


def rewrites_history(request: Request, target: Target) -> bool:
    """A format changes only calls of the tool and their results, and most histories have none."""
    return bool(format_for(request, target)) and fold(
        "computer", request.messages, False, _has_call
    )


def _has_call(before: bool, messages: Sequence[Message]) -> bool:
    calls = (call for message in messages for call in message.calls)
    return before or any(call.name == TOOL_NAME or _as_issued(call) for call in calls)


def encode_request(request: Request, target: Target, changes: Counter[str]) -> Json:
    """For a request that has been through the hand-off, whatever its tools."""
    codec = CODECS[target.kind.dialect]
    if not request.from_agent:
        return codec.encode_request(request, target)
    form = format_for(request, target)
    messages, issued = in_format(request.messages, form, changes)
    body = codec.encode_request(replace(request, messages=messages), target)
    if form:
        used = sum(call.name == TOOL_NAME for message in messages for call in message.calls)
        changes[f"translated computer calls for the provider's own tool, {form.name}"] += used
        form.rewrite(body, request, issued, changes)
    return body


def in_format(
    history: Sequence[Message], form: Format | None, changes: Counter[str]
) -> tuple[tuple[Message, ...], dict[str, Json | None]]:
    """The messages without what another format left in them, and the calls as they were issued."""
    issued: dict[str, Json | None] = {}
    messages = []
    for message in history:
        own = {call.id: it for call in message.calls if (it := _as_issued(call))}
        if any(not form or it["format"] != form.name for it in own.values()):
            # The setting has changed. Reasoning is tied to the calls as they were written.
            changes[_OTHER_FORMAT] += len(message.reasoning)
            message = without_reasoning(message)
        elif own:
            issued |= {call_id: it["call"] for call_id, it in own.items()}
            message = replace(message, parts=tuple(map(_without_issued, message.parts)))
        messages.append(message)
    return tuple(messages), issued


def _as_issued(part: Part) -> Json | None:
    return part.native.fields.get(ISSUED) if type(part) is ToolCall and part.native else None


def _without_issued(part: Part) -> Part:
    if type(part) is not ToolCall or not part.native:
        return part
    fields = {name: value for name, value in part.native.fields.items() if name != ISSUED}
    return replace(part, native=Native(part.native.issuer, fields))
