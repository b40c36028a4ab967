from collections.abc import Iterator, Sequence

from byline.core.conversation import (
    Content,
    Document,
    Image,
    Message,
    Opaque,
    OutputFormat,
    Reasoning,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
)
from byline.llm.providers import wire
from byline.llm.providers.codec import Target
from byline.llm.providers.wire import Json

SAMPLING = ("temperature", "top_p")
ENCRYPTED = "reasoning.encrypted_content"


def encode_messages(history: Sequence[Message], target: Target) -> list[Json]:
    items: list[Json] = []
    for message in history:
        items.extend(
            encode_turn(message, target) if message.role == "assistant" else _user(message)
        )
    return items


def encode_request(request: Request, target: Target) -> Json:
    items = encode_messages(request.messages, target)
    body: Json = {
        "model": target.upstream,
        "input": items,
        "store": False,
        "stream": request.stream,
    }
    if request.system and request.output and request.output.schema is None:
        # JSON mode demands the word "JSON" in the input, and does not look in the instructions.
        items.insert(0, {"type": "message", "role": "developer", "content": request.system})
    elif request.system:
        body["instructions"] = request.system
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        body |= _choice(request.tool_choice)
    if request.output:
        body["text"] = {"format": _format(request.output)}
    if target.model.reasoning != "none":
        body["include"] = [ENCRYPTED]
        if request.shows_reasoning:
            body["reasoning"] = {"summary": "auto"}
    if request.effort:
        body["reasoning"] = {"effort": request.effort, **body.get("reasoning", {})}
    if request.max_output:
        body["max_output_tokens"] = request.max_output
    if request.cache_key:
        body["prompt_cache_key"] = request.cache_key
    body |= request.for_openai
    if verbosity := body.pop("verbosity", None):
        body["text"] = {**body.get("text", {}), "verbosity": verbosity}
    return body | request.sampling


def _tool(tool: Tool) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": tool.strict,  # Left unsaid, every optional argument would be made required.
    }


def _choice(choice: ToolChoice) -> Json:
    fields: Json = {} if choice.parallel else {"parallel_tool_calls": False}
    if choice.name or choice.mode != "auto":
        named = choice.name and {"type": "function", "name": choice.name}
        fields["tool_choice"] = named or choice.mode
    return fields


def _format(output: OutputFormat) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    return {
        "type": "json_schema",
        "name": output.name,
        "schema": output.schema,
        "strict": output.strict,
    }


def encode_turn(message: Message, _: Target) -> list[Json]:
    # An item's id ties it to the reasoning before it, and either half alone is refused.
    paired = bool(message.reasoning)
    items = []
    for part in message.parts:
        match part:
            case Reasoning() | Opaque():
                items.append(part.native.fields)
            case Text() | ToolCall():
                native = dict(part.native.fields) if part.native else {}
                if not paired:
                    native.pop("id", None)
                items.append(
                    _said(part, native) if isinstance(part, Text) else encode_call(part) | native
                )
    return items


def _said(part: Text, native: Json) -> Json:
    item = {"type": "message", "role": "assistant", **native}
    if "id" not in native:
        return {**item, "content": part.text}
    content = [{"type": "output_text", "text": part.text, "annotations": []}]
    return {**item, "status": "completed", "content": content}


def encode_call(call: ToolCall) -> Json:
    if call.form == "search":
        asked = wire.object_in(call.arguments) or {}
        return {
            "type": "tool_search_call",
            "call_id": call.id,
            "execution": "client",
            "arguments": asked,
        }
    item = {"type": "function_call", "call_id": call.id, "name": call.name}
    if call.namespace:
        item["namespace"] = call.namespace
    if call.form == "text":
        # A model that ignores the wrapping has still written something that the tool can judge.
        written = (wire.object_in(call.arguments) or {}).get("input")
        written = written if isinstance(written, str) else call.arguments
        return item | {"type": "custom_tool_call", "input": written}
    return item | {"arguments": call.arguments}


def _user(message: Message) -> Iterator[Json]:
    for result in message.results:
        mixed = [_content(Text(result.text)), *map(_content, result.files)]
        output = mixed if result.files else result.text
        yield {"type": "function_call_output", "call_id": result.call_id, "output": output}
    if content := [_content(part) for part in message.parts if isinstance(part, Content)]:
        yield {"type": "message", "role": "user", "content": content}


def _content(part: Content) -> Json:
    match part:
        case Text():
            return {"type": "input_text", "text": part.text}
        case Image():
            return {"type": "input_image", "image_url": part.url, "detail": "auto"}
        case Document() if part.link:
            return {"type": "input_file", "file_url": part.link}
        case Document():
            return {"type": "input_file", "filename": part.name, "file_data": part.url}
