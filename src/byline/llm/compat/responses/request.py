from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from byline.core.conversation import Content, Opaque, Part, Text, Tool, ToolChoice
from byline.llm.compat.fields import Fields
from byline.llm.compat.request_builder import (
    PDF,
    UNKNOWN,
    ClientRequest,
    RequestBuilder,
    choice_mode,
    file_url,
    function,
    needs_state,
    result,
)
from byline.llm.providers.responses.reply import SEARCH, decode_item
from byline.llm.providers.responses.request import ENCRYPTED
from byline.llm.providers.wire import Json, text

_STATEFUL = ("previous_response_id", "conversation", "background")
_FROM_THE_CLIENT = ("additional_tools", "configuration_update")
_ANY_OBJECT = {"type": "object", "properties": {}}


def decode_request(body: Json) -> ClientRequest:
    top = Fields(body)
    builder = RequestBuilder(top)
    for name in _STATEFUL:
        if body.get(name):
            raise needs_state(name)
    if body.get("prompt"):
        builder.cannot(top, "a stored prompt")
    else:
        top.need("input")
    builder.instruct([Text(top.text("instructions"))])
    _add_tools(top, builder)
    if isinstance(body.get("input"), str):
        builder.user([Text(top.text("input"))])
    else:
        builder.read_history("input", _add_items)
    reasoning, shape = top.child("reasoning"), top.child("text").child("format")
    asked = {"include": set(top.strings("include")) - {ENCRYPTED}, "store": top.flag("store")}
    builder.changes += [
        f"left out {name}, which is for a Responses lane" for name in asked if asked[name]
    ]
    return builder.done(
        _choice(top, builder),
        max_output=top.count("max_output_tokens"),
        effort=reasoning.text("effort") or None,
        shows_reasoning=reasoning.text("summary") not in ("", "none"),
        cache_key=top.text("prompt_cache_key") or None,
        output=builder.output_format(shape, shape),
        sampling=builder.sampling("temperature", "top_p"),
    )


def _add_items(items: list[Fields], place: int, builder: RequestBuilder) -> None:
    for from_model, group in groupby(items, key=_is_the_models):
        run = list(group)
        if from_model:
            builder.turn(
                [_assistant_part(item, builder) for item in run], range(place, place + len(run))
            )
        else:
            for item in run:
                _add_client_item(item, builder)
        place += len(run)


def _is_the_models(item: Fields) -> bool:
    kind = item.text("type")
    if kind == "item_reference" or (not kind and "role" not in item.raw and "id" in item.raw):
        raise needs_state(f"item_reference ({item.path})")
    if kind in ("", "message"):
        return item.one_of("role", "user", "assistant", "system", "developer") == "assistant"
    answers = kind.endswith(("_output", "_response")) and item.text("execution") != "server"
    return not answers and kind not in _FROM_THE_CLIENT


def _assistant_part(item: Fields, builder: RequestBuilder) -> Part:
    kind = item.text("type") or "message"
    if kind == "message":
        item.need("content")
        parts = item.children("content", or_text="output_text")
        for fields in (item, *parts):
            fields.skip()
        content = [part.raw for part in parts]
        return decode_item(item.raw | {"type": kind, "content": content}, UNKNOWN)
    if kind in ("function_call", "custom_tool_call"):
        item.name("call_id")
        item.name("name")
    item.skip()
    if kind == "tool_search_output":
        _add_tools(item, builder)
    part = decode_item(item.raw, UNKNOWN)
    if isinstance(part, Opaque) and item.raw.get("encrypted_content"):
        builder.cannot(item, f"an encrypted item of type {kind[:60]}")
    return part


def _add_client_item(item: Fields, builder: RequestBuilder) -> None:
    item.skip("id", "status", "role")
    match kind := item.text("type") or "message":
        case "message":
            item.need("content")
            parts = list(_content(item, "content", builder))
            if item.raw["role"] == "user":
                builder.user(parts)
            else:
                builder.instruct(parts)
        case "function_call_output" | "custom_tool_call_output":
            item.skip("name", "namespace")
            builder.user([result(item.name("call_id"), _content(item, "output", builder))])
        case "tool_search_output":
            found = ", ".join(tool.name for tool in _add_tools(item, builder))
            builder.user(
                [result(item.name("call_id"), [Text(f"Tools now on offer: {found or 'none'}")])]
            )
        case "additional_tools":
            _add_tools(item, builder)
        case "configuration_update":
            pass  # Its fields stay unread, and so are listed as left out.
        case _:
            builder.cannot(item, f"an item of type {kind[:60]}")


def _content(item: Fields, key: str, builder: RequestBuilder) -> Iterator[Content]:
    for part in item.children(key, or_text="input_text"):
        match kind := part.name("type"):
            case "input_text" | "output_text" | "text":
                part.need("text")
                yield Text(part.text("text"))
            case "input_image":
                yield from builder.file(part, part.text("image_url"))
            case "input_file":
                url = part.text("file_url") or file_url(part.text("file_data"))
                yield from builder.file(part, url, PDF, part.text("filename"))
            case _:
                builder.cannot(part, f"content of type {kind[:60]}")


def _add_tools(holder: Fields, builder: RequestBuilder) -> list[Tool]:
    tools = [tool for fields in holder.children("tools") for tool in _tools(fields, builder)]
    builder.tools += tools
    return tools


def _tools(tool: Fields, builder: RequestBuilder) -> Iterator[Tool]:
    match kind := tool.name("type"):
        case "function":
            yield function(tool)
        case "custom":
            yield _free_text(tool)
        case "namespace":
            about = tool.text("description")
            for number, inner in enumerate(
                t for f in tool.children("tools") for t in _tools(f, builder)
            ):
                described = (
                    f"{about}\n\n{inner.description}".strip() if number == 0 else inner.description
                )
                yield replace(inner, namespace=tool.name("name"), description=described)
        case "tool_search" if tool.text("execution") == "client":
            yield Tool(
                SEARCH,
                tool.text("description"),
                tool.whole("parameters") or _ANY_OBJECT,
                form="search",
            )
        case _:
            tool.skip()
            builder.hosted_tools.append(kind)


def _free_text(tool: Fields) -> Tool:
    described = "The tool's whole input, as plain text."
    shape = tool.whole("format") or {}
    if grammar := text(shape.get("definition")):
        described += f" It must follow this {text(shape.get('syntax'))} grammar:\n{grammar}"
    properties = {"input": {"type": "string", "description": described}}
    schema = {"type": "object", "properties": properties, "required": ["input"]}
    return Tool(tool.name("name"), tool.text("description"), schema, form="text")


def _choice(top: Fields, builder: RequestBuilder) -> ToolChoice:
    parallel = top.flag("parallel_tool_calls", default=True)
    if not isinstance(top.raw.get("tool_choice"), dict):
        return ToolChoice(choice_mode(top), None, parallel)
    choice = top.child("tool_choice")
    if (kind := choice.name("type")) != "allowed_tools":
        return ToolChoice("required", choice.text("name") or kind, parallel)
    allowed = {tool.text("name") or tool.text("type") for tool in choice.children("tools")}
    builder.tools[:] = [tool for tool in builder.tools if tool.name in allowed]
    builder.changes.append("offered only the tools that tool_choice allows")
    return ToolChoice("required" if choice.text("mode") == "required" else "auto", None, parallel)
