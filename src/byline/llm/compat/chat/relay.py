from collections.abc import Iterator

from byline.llm.compat.protocol import (
    FIT_THIS,
    PLACEHOLDER,
    REPLY_TO_TOOL,
    SCHEMA_IN_PROMPT,
    RelayRules,
    Slot,
)
from byline.llm.providers import Target
from byline.llm.providers.cache_markers import mark_chat, marks_in
from byline.llm.providers.chat.reply import reasoning_fields
from byline.llm.providers.chat.request import encode_turn, with_replies_to_tools
from byline.llm.providers.effort import nearest
from byline.llm.providers.limits import (
    LEAST_THINKING,
    THINKING_OFF_FOR_TOOL,
    TOOL_IN_PROMPT,
    default_output,
    demand_for_tool,
)
from byline.llm.providers.wire import Json, dumps, obj, objects, text


def _strip(items: list[Json]) -> list[Json]:
    for message in items:
        for holder in (message, *objects(message.get("tool_calls"))):
            for name in reasoning_fields(holder):
                del holder[name]
        if isinstance(message.get("content"), list):
            message["content"] = [p for p in message["content"] if p["type"] != "thinking"] or None
    return [message for message in items if message.get("content") or message.get("tool_calls")]


def _calls(message: Json) -> Iterator[Slot]:
    return ((call, "id") for call in objects(message.get("tool_calls")) if call.get("id"))


def _results(message: Json) -> list[Slot]:
    return [(message, "tool_call_id")] if message["role"] == "tool" else []


def _schemas(body: Json) -> Iterator[Slot]:
    return ((obj(tool.get("function")), "parameters") for tool in objects(body.get("tools")))


def _fit(body: Json, target: Target) -> Iterator[str]:
    kind = target.kind
    if body.get("stream") and "stream_options" not in kind.refuses:
        # The receipt needs the usage, whether or not the client does.
        body["stream_options"] = obj(body.get("stream_options")) | {"include_usage": True}
    else:
        body.pop("stream_options", None)
    yield from _fit_output_limit(body, target)
    yield from _fit_forced_tool(body, target)
    yield from _fit_thinking(body, target)
    shape = obj(body.get("response_format"))
    if not kind.json_schemas and shape.get("type") == "json_schema":
        schema = obj(shape.get("json_schema")).get("schema")
        body["messages"].insert(0, {"role": "system", "content": f"{FIT_THIS} {dumps(schema)}"})
        body["response_format"] = {"type": "json_object"}
        yield SCHEMA_IN_PROMPT
    messages = body["messages"]
    for place, message in enumerate(messages):
        if kind.older_chat and message["role"] == "developer":
            messages[place] = message | {"role": "system"}
            yield "sent a developer message as a system message"
        needs_one = kind.reasoning_placeholder is not None and message["role"] == "assistant"
        if needs_one and not message.get("reasoning_content"):
            messages[place] = message | {"reasoning_content": kind.reasoning_placeholder}
            yield PLACEHOLDER
    if target.has_strict_history:
        yield from _fit_strict_history(body)
    if target.needs_cache_markers and not marks_in(body):
        mark_chat(body["messages"])
        yield "marked the prompt for the model's cache"


def _fit_output_limit(body: Json, target: Target) -> Iterator[str]:
    kind = target.kind
    if kind.older_chat and "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
        yield "sent max_completion_tokens as max_tokens"
    if kind.fallback_output and not body.get("max_tokens"):
        body["max_tokens"] = default_output(target)
        yield f"set the output limit to {body['max_tokens']}, since the lane's default is low"


def _fit_forced_tool(body: Json, target: Target) -> Iterator[str]:
    name = text(obj(obj(body.get("tool_choice")).get("function")).get("name"))
    if not name and body.get("tool_choice") != "required":
        return
    is_thinking = body.get("reasoning_effort") != "none" and not _says_no_thinking(body)
    if target.model.forced_tools == "never":
        body["tool_choice"] = "auto"
        body["messages"].insert(0, {"role": "system", "content": demand_for_tool(name)})
        yield TOOL_IN_PROMPT
    elif target.model.forced_tools == "without_thinking" and is_thinking:
        body.pop("thinking", None)
        body.pop("reasoning", None)  # OpenRouter refuses it beside an effort.
        body["reasoning_effort"] = "none"
        yield THINKING_OFF_FOR_TOOL


def _fit_thinking(body: Json, target: Target) -> Iterator[str]:
    if _says_no_thinking(body) and target.efforts and "none" not in target.efforts:
        del body["thinking"]
        body["reasoning_effort"] = nearest("none", target.efforts)
        yield LEAST_THINKING
    if target.kind.thinking_off and body.get("reasoning_effort") == "none":
        del body["reasoning_effort"]
        body |= target.kind.thinking_off
        yield "turned thinking off in the lane's own words"


def _says_no_thinking(body: Json) -> bool:
    return obj(body.get("thinking")).get("type") == "disabled"


def _fit_strict_history(body: Json) -> Iterator[str]:
    before = len(body["messages"])
    body["messages"] = list(with_replies_to_tools(body["messages"]))
    for _ in range(len(body["messages"]) - before):
        yield REPLY_TO_TOOL


RELAY = RelayRules(
    "messages", ("reasoning_effort",), _strip, encode_turn, _calls, _results, _schemas, _fit
)
