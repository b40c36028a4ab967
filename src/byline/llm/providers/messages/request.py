from collections.abc import Sequence

from byline.core.conversation import (
    Document,
    Image,
    Message,
    Opaque,
    Part,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
)
from byline.llm.providers.cache_markers import mark_messages, system_blocks
from byline.llm.providers.codec import Target
from byline.llm.providers.effort import budget_for
from byline.llm.providers.limits import (
    required_output,
)
from byline.llm.providers.wire import Json, object_in

SAMPLING = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "stop": "stop_sequences",
}


def encode_request(request: Request, target: Target) -> Json:
    max_tokens = request.max_output or required_output(target.model)
    messages = encode_messages(request.messages, target)
    mark_messages(messages, request.cache_marks)
    body: Json = {
        "model": target.upstream,
        "max_tokens": max_tokens,
        "messages": messages,
        "stream": request.stream,
    }
    if system := system_blocks(request.system, request.cache_marks):
        body["system"] = system
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        if request.tool_choice != ToolChoice():
            body["tool_choice"] = _choice(request.tool_choice)
    body |= _thinking(request, target, max_tokens)
    if request.output:
        held_to = {"type": "json_schema", "schema": request.output.schema}
        body["output_config"] = {**body.get("output_config", {}), "format": held_to}
    return body | {SAMPLING[name]: value for name, value in request.sampling.items()}


def _thinking(request: Request, target: Target, max_tokens: int) -> Json:
    effort = request.effort
    if effort == "none":
        return {"thinking": {"type": "disabled"}} if target.model.thinks_unasked else {}
    if target.model.reasoning == "budget":
        budget = budget_for(effort, max_tokens)
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}
    fields: Json = {"output_config": {"effort": effort}} if effort else {}
    if target.model.reasoning == "adaptive":
        shown = {"display": "summarized"} if request.shows_reasoning else {}
        fields["thinking"] = {"type": "adaptive", **shown}
    return fields


def _tool(tool: Tool) -> Json:
    encoded = {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
    return encoded | ({"strict": True} if tool.strict else {})


def _choice(choice: ToolChoice) -> Json:
    if choice.mode == "none":
        return {"type": "none"}
    fields: Json = {} if choice.parallel else {"disable_parallel_tool_use": True}
    if choice.name:
        return {"type": "tool", "name": choice.name, **fields}
    return {"type": "any" if choice.mode == "required" else "auto", **fields}


def encode_messages(history: Sequence[Message], _: Target) -> list[Json]:
    return [_message(message) for message in history]


def encode_turn(message: Message, _: Target) -> list[Json]:
    return [_message(message)]


def _message(message: Message) -> Json:
    # Replies can hold blank text blocks, but requests may not.
    parts = [part for part in message.parts if not isinstance(part, Text) or part.text.strip()]
    return {"role": message.role, "content": [_block(part) for part in parts]}


def _block(part: Part) -> Json:
    match part:
        case Text():
            return {
                "type": "text",
                "text": part.text,
                **(part.native.fields if part.native else {}),
            }
        case Image() | Document():
            inline = {"type": "base64", "media_type": part.media_type, "data": part.data}
            source = {"type": "url", "url": part.link} if part.link else inline
            return {"type": "image" if isinstance(part, Image) else "document", "source": source}
        case Reasoning() | Opaque():
            return part.native.fields
        case ToolCall():
            block = {"type": "tool_use", "id": part.id, "name": part.name}
            native = part.native.fields if part.native else {}
            return {**block, "input": object_in(part.arguments) or {}, **native}
        case ToolResult():
            said = [Text(part.text)] if part.text.strip() else []
            return {
                "type": "tool_result",
                "tool_use_id": part.call_id,
                "content": [*map(_block, said), *map(_block, part.files)],
                "is_error": part.is_error and not part.files,  # An error may hold only text.
            }
