from collections.abc import Iterator

from byline.core.conversation import Content, ModelError, Part, Text, ToolChoice
from byline.llm.compat.fields import Fields, wrong
from byline.llm.compat.request_builder import (
    PDF,
    UNKNOWN,
    ClientRequest,
    RequestBuilder,
    choice_mode,
    file_url,
    function,
    result,
)
from byline.llm.providers.chat.reply import decode_call, decode_reasoning, reasoning_fields
from byline.llm.providers.wire import Json

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_OPENAIS_OWN = (
    "service_tier",
    "metadata",
    "user",
    "safety_identifier",
    "prompt_cache_retention",
    "verbosity",
)


def decode_request(body: Json) -> ClientRequest:
    top = Fields(body)
    builder = RequestBuilder(top)
    if not top.listed("messages"):
        raise wrong("messages", "must hold at least one message")
    builder.read_history("messages", _add_messages)
    for tool in top.children("tools"):
        if (kind := tool.text("type") or "function") == "function":
            tool.need("function")
            builder.tools.append(function(tool.child("function")))
        elif kind == "custom":
            builder.cannot(tool, "a custom tool")
        else:
            tool.skip()
            builder.hosted_tools.append(kind)
    if (top.count("n") or 1) > 1:
        raise ModelError(
            "unsupported", "n: Byline gives one choice for each call.", detail={"param": "n"}
        )
    for name in ("functions", "audio", "logprobs"):
        if body.get(name):
            builder.cannot(top, name)
    top.whole("stream_options")
    shape = top.child("response_format")
    limits = top.count("max_completion_tokens"), top.count("max_tokens")
    return builder.done(
        _choice(top, builder),
        max_output=next((n for n in limits if n is not None), None),
        for_openai=_for_openai(top),
        effort=top.text("reasoning_effort") or None,
        shows_reasoning=bool(top.text("reasoning_effort")),
        cache_key=top.text("prompt_cache_key") or None,
        output=builder.output_format(shape, shape.child("json_schema")),
        sampling=builder.sampling(
            "temperature", "top_p", "seed", "presence_penalty", "frequency_penalty", stop="stop"
        ),
    )


def _add_messages(messages: list[Fields], start: int, builder: RequestBuilder) -> None:
    for place, message in enumerate(messages, start):
        match message.one_of("role", *_ROLES):
            case "assistant":
                builder.turn(_turn(message, builder), range(place, place + 1))
            case "user":
                message.need("content")
                builder.user(_content(message, builder))
            case "tool":
                message.skip("name")
                builder.user([result(message.name("tool_call_id"), _content(message, builder))])
            case "function":
                builder.cannot(message, "the role function")
            case _:
                builder.instruct(_content(message, builder))


def _for_openai(top: Fields) -> Json:
    top.skip(*_OPENAIS_OWN)
    return {name: top.raw[name] for name in _OPENAIS_OWN if top.raw.get(name)}


def _turn(message: Fields, builder: RequestBuilder) -> Iterator[Part]:
    message.skip(*reasoning_fields(message.raw), "annotations")
    yield from decode_reasoning(message.raw, UNKNOWN)
    yield from _content(message, builder)
    if refusal := message.text("refusal"):
        yield Text(refusal)
    for call in message.children("tool_calls"):
        call.skip()
        call.text("id")
        called = call.child("custom" if call.text("type") == "custom" else "function")
        called.skip()
        called.name("name")
        yield decode_call(call.raw, UNKNOWN)


def _content(message: Fields, builder: RequestBuilder) -> Iterator[Content]:
    if isinstance(message.raw.get("content"), str):
        yield Text(message.text("content"))
        return
    for part in message.children("content", or_text="text"):
        match kind := part.name("type"):
            case "text" | "refusal":
                part.need(kind)
                yield Text(part.text(kind))
            case "thinking":
                part.skip()
            case "image_url":
                plain = isinstance(part.raw.get(kind), str)
                yield from builder.file(
                    part, part.text(kind) if plain else part.child(kind).name("url")
                )
            case "file":
                file = part.child("file")
                yield from builder.file(
                    part, file_url(file.text("file_data")), PDF, file.text("filename")
                )
            case _:
                builder.cannot(part, f"content of type {kind[:60]}")


def _choice(top: Fields, builder: RequestBuilder) -> ToolChoice:
    parallel = top.flag("parallel_tool_calls", default=True)
    if isinstance(top.raw.get("tool_choice"), dict):
        named = top.child("tool_choice")
        if named.text("type") == "function":
            return ToolChoice("required", named.child("function").name("name"), parallel)
        builder.cannot(named, f"the type {named.text('type')[:60]}")
        return ToolChoice()
    return ToolChoice(choice_mode(top), None, parallel)
