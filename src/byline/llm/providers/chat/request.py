from collections.abc import Iterable, Iterator, Sequence

from byline.core.conversation import (
    Content,
    Document,
    Image,
    Message,
    OutputFormat,
    Request,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
)
from byline.llm.providers.cache_markers import mark_messages, system_blocks
from byline.llm.providers.codec import Target
from byline.llm.providers.wire import Json, object_in

SAMPLING = ("temperature", "top_p", "stop", "seed", "presence_penalty", "frequency_penalty")


def encode_request(request: Request, target: Target) -> Json:
    messages = _messages(request, target)
    body: Json = {"model": target.upstream, "messages": messages, "stream": request.stream}
    if request.stream and "stream_options" not in target.kind.refuses:
        body["stream_options"] = {"include_usage": True}
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        body |= _choice(request.tool_choice)
    if request.output:
        body["response_format"] = _format(request.output)
    if request.max_output:
        # OpenAI's models refuse the older name, which is the only one that many hosts know.
        openai = target.model.vendor == "openai"
        body["max_completion_tokens" if openai else "max_tokens"] = request.max_output
    if request.effort == "none" and target.kind.thinking_off:
        body |= target.kind.thinking_off
    elif request.effort:
        body["reasoning_effort"] = request.effort
    return body | request.sampling


def encode_messages(history: Sequence[Message], target: Target) -> list[Json]:
    is_marked = target.needs_cache_markers
    messages: list[Json] = []
    for message in history:
        if message.role == "assistant":
            messages.extend(encode_turn(message, target))
        else:
            messages.extend(_user(message, in_parts=is_marked))
    return list(with_replies_to_tools(messages)) if target.has_strict_history else messages


def _messages(request: Request, target: Target) -> list[Json]:
    messages = encode_messages(request.messages, target)
    system: str | list[Json] = request.system
    if target.needs_cache_markers:
        mark_messages(messages, request.cache_marks)
        system = system_blocks(request.system, request.cache_marks)
    return [{"role": "system", "content": system}, *messages] if system else messages


def with_replies_to_tools(messages: Iterable[Json]) -> Iterator[Json]:
    """Mistral lets only the assistant speak after a tool."""
    previous = None
    for message in messages:
        if previous == "tool" and message["role"] not in ("tool", "assistant"):
            yield {"role": "assistant", "content": "OK."}
        previous = message["role"]
        yield message


def _tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function | ({"strict": True} if tool.strict else {})}


def _choice(choice: ToolChoice) -> Json:
    fields: Json = {} if choice.parallel else {"parallel_tool_calls": False}
    if choice.name:
        fields["tool_choice"] = {"type": "function", "function": {"name": choice.name}}
    elif choice.mode != "auto":
        fields["tool_choice"] = choice.mode
    return fields


def _format(output: OutputFormat) -> Json:
    if output.schema is None:
        return {"type": "json_object"}
    named = {"name": output.name, "schema": output.schema, "strict": output.strict}
    return {"type": "json_schema", "json_schema": named}


def encode_turn(message: Message, target: Target) -> list[Json]:
    encoded: Json = {"role": "assistant", "content": message.text or None}
    if target.kind.reasoning_placeholder is not None:
        encoded["reasoning_content"] = target.kind.reasoning_placeholder
    for reasoning in message.reasoning:
        fields = dict(reasoning.native.fields)
        if chunks := fields.pop("content", None):  # Thinking that came inside the content.
            said = [{"type": "text", "text": message.text}] if message.text else []
            encoded["content"] = [*chunks, *said]
        encoded |= fields
    if message.calls:
        encoded["tool_calls"] = [_call(call) for call in message.calls]
    return [encoded]


def _call(call: ToolCall) -> Json:
    native = call.native.fields if call.native else {}
    if call.form == "text":
        custom = {"name": call.name, **(object_in(call.arguments) or {})}
        return {"id": call.id, "type": "custom", "custom": custom, **native}
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **native}


def _user(message: Message, in_parts: bool) -> Iterator[Json]:
    content: list[Content] = []
    for result in message.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        if result.files:  # A tool message holds only text, so these follow as the user's.
            content += [Text(f"From tool call {result.call_id}:"), *result.files]
    content += [part for part in message.parts if isinstance(part, Content)]
    if any(in_parts or not isinstance(part, Text) for part in content):
        yield {"role": "user", "content": [_content(part) for part in content]}
    elif texts := [part.text for part in content if isinstance(part, Text)]:
        yield {"role": "user", "content": "\n\n".join(texts)}


def _content(part: Content) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image_url", "image_url": {"url": part.url}}
        case Document():
            return {"type": "file", "file": {"filename": part.name, "file_data": part.url}}
