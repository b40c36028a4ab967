"""Tool calls for a model that cannot be depended on to write them itself.

The request's tools become a JSON schema that the server enforces while it samples, and the
history is rewritten in that same JSON. The reply is turned back into an ordinary tool call or
ordinary text, so the caller sees no difference.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from byline.core.conversation import (
    Delta,
    Message,
    ModelError,
    Reply,
    Request,
    Text,
    TextDelta,
    Tool,
    ToolCall,
    ToolResult,
)
from byline.llm.local.scaffold import NextStep, next_step
from byline.llm.providers import CODECS, ReplyReader
from byline.llm.providers.reader import deltas_of
from byline.llm.providers.wire import obj
from byline.llm.routing import schemas

Json = dict[str, Any]

_CHANGE = "added worked examples, and held the reply to a JSON schema"

_ADMISSION = r'^I could not [^"\\\n]{1,300}$'
_ANSWER_OPENING = re.compile(r'\s*\{\s*"answer"\s*:\s*"')
# Whole characters of a JSON string: an escape or a surrogate pair is never taken by halves.
_CHARACTERS = re.compile(
    r'(?:[^"\\]|\\[^u]|\\u[dD][89abAB]\w\w\\u\w{4}|\\u(?![dD][89abAB])\w{4}|\\u\w{4}(?=[^\\]|\\[^u]))*'
)


class _Step(Struct):
    tool: str
    arguments: Json
    result: str
    fails: bool = False


class _Example(Struct):
    task: str
    answer: str
    steps: tuple[_Step, ...] = ()


class _Prompt(Struct):
    instructions: str
    examples: list[_Example]


def change_to(request: Request, is_guided: bool) -> str:
    change = _CHANGE if request.sampling.get("temperature") else f"{_CHANGE} with greedy sampling"
    return f"{change}, and guided its steps" if is_guided else change


def constrain(request: Request, is_guided: bool = False) -> tuple[Request, Json]:
    """The request without tools, and the fields to add to its Chat body."""
    if request.output:
        raise ModelError(
            "unsupported", "This model cannot be given both tools and a format for its answer."
        )
    # Another agent's tool may share a name with the examples', and not its arguments.
    offered = {tool.name: set(_required(tool)) for tool in request.tools}
    prompt = _prompt("guided" if is_guided else "schema")
    usable = [
        e for e in prompt.examples if all(offered.get(s.tool) == set(s.arguments) for s in e.steps)
    ]
    shown = [message for example in usable for message in _as_messages(example)]
    tools = "\n".join(
        f"- {t.name}({', '.join(_required(t))}): {t.description}" for t in request.tools
    )
    system = "\n\n".join(filter(None, (request.system, prompt.instructions.format(tools=tools))))
    history = [
        _flattened(message, _hint(request, end) if is_guided else "")
        for end, message in enumerate(request.messages, 1)
    ]
    last_result = "".join(r.text[-200:] for m in request.messages[-1:] for r in m.results)
    schema = _step_schema(request, next_step(request) if is_guided else NextStep(), last_result)
    fields = {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "step", "schema": schema},
        },
        "temperature": request.sampling.get("temperature", 0),
    }
    return replace(request, system=system, messages=(*shown, *history), tools=()), fields


class ConstrainedReader(ReplyReader):
    """Turns a reply that was held to the step schema back into text or a tool call."""

    def __init__(self, issuer: str, call_id: str) -> None:
        super().__init__(CODECS["chat"], issuer)
        self._call_id = call_id
        self._written = ""
        self._passed_on = 0  # How much of `_written` has been streamed as the answer.
        self._answer = ""

    def feed(self, chunk: bytes, is_last: bool = False) -> Iterator[Delta]:
        for delta in super().feed(chunk, is_last):
            yield from self._unwrap(delta)

    def finish(self) -> tuple[list[Delta], Reply]:
        owed, reply = super().finish()
        deltas = [inner for delta in owed for inner in self._unwrap(delta)]
        if self._passed_on or reply.stop == "length":
            parts = (Text(self._answer),) if self._answer else ()
            return deltas, replace(reply, message=Message("assistant", parts))
        try:
            step = json.loads(self._written, strict=False)
            call = ToolCall(self._call_id, step["tool"], _dumps(step["arguments"]))
        except (ValueError, LookupError, TypeError):
            raise ModelError("malformed", "the model's reply did not follow its schema") from None
        reply = replace(reply, message=Message("assistant", (call,)), stop="tool_calls")
        return [*deltas, *deltas_of(reply)], reply

    def _unwrap(self, delta: Delta) -> Iterator[Delta]:
        if not isinstance(delta, TextDelta):
            yield delta
            return
        self._written += delta.text
        if not self._passed_on and (opening := _ANSWER_OPENING.match(self._written)):
            self._passed_on = opening.end()
        if (
            self._passed_on
            and (more := _CHARACTERS.match(self._written, self._passed_on))
            and more[0]
        ):
            self._passed_on = more.end()
            text = _encodable(json.loads(f'"{more[0]}"', strict=False))
            self._answer += text
            yield TextDelta(text)


def _hint(request: Request, end: int) -> str:
    """It depends only on what came before it, so that the server can keep what it has read."""
    if not request.messages[end - 1].results:
        return ""
    return next_step(replace(request, messages=request.messages[:end])).hint


def _flattened(message: Message, hint: str = "") -> Message:
    if message.role == "user":
        results = [f"{'Error' if r.is_error else 'Result'}:\n{r.text}" for r in message.results]
        lines = [*results, *(part.text for part in message.parts if isinstance(part, Text))]
        if hint:
            lines.append(hint)
    else:
        calls = [{"tool": c.name, "arguments": json.loads(c.arguments)} for c in message.calls]
        lines = [_dumps(step) for step in calls or [{"answer": message.text}]]
    return Message(message.role, (Text("\n\n".join(lines)),))


def _as_messages(example: _Example) -> Iterator[Message]:
    yield Message("user", (Text(example.task),))
    for step in example.steps:
        yield _flattened(Message("assistant", (ToolCall("", step.tool, _dumps(step.arguments)),)))
        yield _flattened(Message("user", (ToolResult("", step.result, step.fails),)))
    yield _flattened(Message("assistant", (Text(example.answer),)))


def _step_schema(request: Request, bounds: NextStep, last_result: str) -> Json:
    choice = request.tool_choice
    tools = [t for t in request.tools if choice.mode != "none" and choice.name in (None, t.name)]
    steps = [_call_schema(tool, last_result) for tool in tools]
    if bounds.must_read:
        arguments = _object({"path": {"const": bounds.must_read}})
        steps = [_object({"tool": {"const": "read"}, "arguments": arguments})]
    elif not bounds.may_call:
        steps = []
    if choice.mode != "required" and bounds.may_answer:
        opening = {"pattern": _ADMISSION} if bounds.has_failed else {}
        steps.append(_object({"answer": {"type": "string", **opening}}))
    shared = {name: shape for t in tools for name, shape in obj(t.parameters.get("$defs")).items()}
    return {"anyOf": steps, **({"$defs": shared} if shared else {})}


def _call_schema(tool: Tool, last_result: str) -> Json:
    # Offered an optional argument, a small model fills it in, and wrongly. So it is offered one
    # only after a result that speaks of it with a value, as in "read on with offset 81".
    wanted = [*_required(tool), *re.findall(r"(\w+) \d", last_result)]
    properties = {k: v for k, v in obj(tool.parameters.get("properties")).items() if k in wanted}
    arguments = _object(properties) | {"required": _required(tool)}
    return _object({"tool": {"const": tool.name}, "arguments": arguments})


def _required(tool: Tool) -> list[str]:
    return schemas.required(tool.parameters)


def _object(properties: Json) -> Json:
    shape = {"type": "object", "properties": properties}
    return shape | {"required": list(properties), "additionalProperties": False}


def _dumps(value: Any) -> str:
    return _encodable(json.dumps(value, ensure_ascii=False))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()  # A model can write half a surrogate pair.


@cache
def _prompt(name: str) -> _Prompt:
    return msgspec.toml.decode(
        files("byline.llm.local").joinpath(f"{name}.toml").read_bytes(), type=_Prompt
    )
