from collections.abc import Iterator

from byline.llm.compat.protocol import FIT_THIS, PLACEHOLDER, SCHEMA_IN_PROMPT, RelayRules, Slot
from byline.llm.providers import Target
from byline.llm.providers.chat.reply import reasoning_fields
from byline.llm.providers.chat.request import encode_turn
from byline.llm.providers.wire import Json, dumps, obj, objects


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
    if body.get("stream"):  # The receipt needs the usage, whether or not the client does.
        body["stream_options"] = obj(body.get("stream_options")) | {"include_usage": True}
    else:
        body.pop("stream_options", None)
    kind = target.kind
    if kind.older_chat and "max_completion_tokens" in body:
        body["max_tokens"] = body.pop("max_completion_tokens")
        yield "sent max_completion_tokens as max_tokens"
    if kind.thinking_off and body.get("reasoning_effort") == "none":
        del body["reasoning_effort"]
        body |= kind.thinking_off
        yield "turned thinking off in the lane's own words"
    shape = obj(body.get("response_format"))
    if not kind.json_schemas and shape.get("type") == "json_schema":
        schema = obj(shape.get("json_schema")).get("schema")
        body["messages"].insert(0, {"role": "system", "content": f"{FIT_THIS} {dumps(schema)}"})
        body["response_format"] = {"type": "json_object"}
        yield SCHEMA_IN_PROMPT
    for message in body["messages"]:
        if kind.older_chat and message["role"] == "developer":
            message["role"] = "system"
            yield "sent a developer message as a system message"
        needs_one = kind.reasoning_placeholder is not None and message["role"] == "assistant"
        if needs_one and not message.get("reasoning_content"):
            message["reasoning_content"] = kind.reasoning_placeholder
            yield PLACEHOLDER


RELAY = RelayRules(
    "messages", ("reasoning_effort",), _strip, encode_turn, _calls, _results, _schemas, _fit
)
