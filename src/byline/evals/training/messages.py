"""Screened lines as the chat messages that TRL reads, with secrets redacted. No I/O."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from byline.core.conversation import Document, Image, Message, Text, Tool, ToolCall, ToolResult
from byline.evals.training.threads import Thread
from byline.llm.providers.wire import Json, dumps, object_in
from byline.llm.routing.tools import sent_name
from byline.llm.training_policy import gate
from byline.llm.training_policy.gate import JudgedMessage
from byline.llm.training_policy.redaction import Redactor

_NO_FILE = "[A file of type {} is left out.]"


class ConvertedMessage(NamedTuple):
    """One message of a thread, with the chat messages that it becomes."""

    line: JudgedMessage
    messages: list[Json]


class TrainingPrompt(NamedTuple):
    """A thread's system prompt and tools as a row has them, and what was redacted in them."""

    system: list[Json]  # One message, or none.
    tools: list[Json]
    redacted: Counter[str]


def training_prompt(thread: Thread) -> TrainingPrompt:
    return _training_prompt(thread.system, msgspec.json.encode(thread.tools))


def convert(lines: list[JudgedMessage], redacted: Counter[str]) -> list[ConvertedMessage]:
    """Adds to `redacted` what it takes out."""
    found, names = [], dict[str, str]()
    shown = gate.shown(lines)
    redact = Redactor(redacted, "\n".join(it for line in shown for it in _texts(line.message)))
    for line in shown:
        if line.message.role == "assistant":
            messages = [_assistant_message(line.message, redact)]
            names = {call.id: sent_name(call.name, call.namespace) for call in line.message.calls}
        else:
            messages = [*_user_and_tool_messages(line.message, names, redact)]
        found.append(ConvertedMessage(line, messages))
    return found


def merge_user_messages(converted: list[ConvertedMessage]) -> list[Json]:
    """Many chat templates refuse two messages of the user's in a row."""
    found: list[Json] = []
    for message in (message for each in converted for message in each.messages):
        if found and message["role"] == found[-1]["role"] == "user":
            message = message | {"content": f"{found.pop()['content']}\n\n{message['content']}"}
        found.append(message)
    return found


def needs_redaction(lines: list[JudgedMessage]) -> bool:
    convert(lines, redacted := Counter[str]())
    return bool(redacted)


def is_complete(reply: JudgedMessage) -> bool:
    """Whether it says something, came to its end, and has calls that TRL could read."""
    calls = reply.message.calls
    is_sound = reply.stop != "length" and all(object_in(it.arguments) is not None for it in calls)
    return is_sound and bool(calls or reply.message.text)


@lru_cache(maxsize=16)
def _training_prompt(system: str, tools: bytes) -> TrainingPrompt:
    redact = Redactor(redacted := Counter[str]())
    offered = [
        {
            "type": "function",
            "function": {
                "name": sent_name(tool.name, tool.namespace),
                "description": redact(tool.description),
                "parameters": _redact_json(tool.parameters, redact),
            },
        }
        for tool in msgspec.json.decode(tools, type=list[Tool])
    ]
    messages = [{"role": "system", "content": redact(system)}] if system else []
    return TrainingPrompt(messages, offered, redacted)


def _texts(message: Message) -> Iterator[str]:
    """All that `_assistant_message` and `_user_and_tool_messages` redact."""
    for part in message.parts:
        if type(part) is ToolCall:
            # Written afresh, since an escape could hide a character.
            yield dumps(object_in(part.arguments) or part.arguments)
        elif type(part) is ToolResult:
            yield from (part.text, *map(_as_text, part.files))
        else:
            yield getattr(part, "text", None) or getattr(part, "wording", None) or ""


def _assistant_message(message: Message, redact: Redactor) -> Json:
    written: Json = {"role": "assistant", "content": redact(message.text)}
    if thinking := "\n\n".join(part.text for part in message.reasoning):
        written["reasoning_content"] = redact(thinking)
    if calls := message.calls:
        written["tool_calls"] = [_call(call, redact) for call in calls]
    return written


def _call(call: ToolCall, redact: Redactor) -> Json:
    if (arguments := object_in(call.arguments)) is None:
        arguments = {"malformed": call.arguments}
    name = sent_name(call.name, call.namespace)
    function = {"name": name, "arguments": _redact_json(arguments, redact)}
    return {"id": call.id, "type": "function", "function": function}


def _user_and_tool_messages(
    message: Message, names: dict[str, str], redact: Redactor
) -> Iterator[Json]:
    texts = [_as_text(it) for it in message.parts if isinstance(it, Text | Image | Document)]
    for result in message.results:
        content = redact("\n".join([result.text, *map(_as_text, result.files)]))
        if result.call_id in names:
            name = names[result.call_id]
            yield {"role": "tool", "name": name, "tool_call_id": result.call_id, "content": content}
    if texts:
        yield {"role": "user", "content": redact("\n\n".join(texts))}


def _as_text(part: Text | Image | Document) -> str:
    """Stands in for a picture or a file with text, since nothing in it could be redacted."""
    if isinstance(part, Text):
        return part.text
    return getattr(part, "wording", None) or _NO_FILE.format(part.media_type or "unknown")


def _redact_json(value: Any, redact: Redactor, name: str = "") -> Any:
    if isinstance(value, dict):
        return {redact(key): _redact_json(inner, redact, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_redact_json(inner, redact, name) for inner in value]
    if isinstance(value, int) and value > 10**12:  # A card's number, maybe.
        return value if (text := redact(str(value))) == str(value) else text
    return redact.field(name, value) if isinstance(value, str) else value
