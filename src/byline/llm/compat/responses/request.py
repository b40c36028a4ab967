from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from byline.core.conversation import Content, Opaque, Part, Text, Tool, ToolChoice
from byline.llm.compat.fields import Fields
from byline.llm.compat.request_builder import (
    PDF,
    UNKNOWN,
    Inbound,
    Reading,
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


def accept(body: Json) -> Inbound:
    top = Fields(body)
    reading = Reading(top)
    for name in _STATEFUL:
        if body.get(name):
            raise needs_state(name)
    if body.get("prompt"):
        reading.cannot(top, "a stored prompt")
    else:
        top.need("input")
    reading.instruct([Text(top.text("instructions"))])
    _add_tools(top, reading)
    if isinstance(body.get("input"), str):
        reading.user([Text(top.text("input"))])
    else:
        _add_items(top.children("input"), reading)
    reasoning, shape = top.child("reasoning"), top.child("text").child("format")
    asked = {"include": set(top.strings("include")) - {ENCRYPTED}, "store": top.flag("store")}
    reading.changes += [
        f"left out {name}, which is for a Responses lane" for name in asked if asked[name]
    ]
    return reading.done(
        _choice(top, reading),
        max_output=top.count("max_output_tokens"),
        effort=reasoning.text("effort") or None,
        shows_reasoning=reasoning.text("summary") not in ("", "none"),
        cache_key=top.text("prompt_cache_key") or None,
        output=reading.output_format(shape, shape),
        sampling=reading.sampling("temperature", "top_p"),
    )


def _add_items(items: list[Fields], reading: Reading) -> None:
    place = 0
    for from_model, group in groupby(items, key=_is_the_models):
        run = list(group)
        if from_model:
            reading.turn([_said(item, reading) for item in run], range(place, place + len(run)))
        else:
            for item in run:
                _add_shown(item, reading)
        place += len(run)


def _is_the_models(item: Fields) -> bool:
    kind = item.text("type")
    if kind == "item_reference" or (not kind and "role" not in item.raw and "id" in item.raw):
        raise needs_state(f"item_reference ({item.path})")
    if kind in ("", "message"):
        return item.one_of("role", "user", "assistant", "system", "developer") == "assistant"
    answers = kind.endswith(("_output", "_response")) and item.text("execution") != "server"
    return not answers and kind not in _FROM_THE_CLIENT


def _said(item: Fields, reading: Reading) -> Part:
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
        _add_tools(item, reading)
    part = decode_item(item.raw, UNKNOWN)
    if isinstance(part, Opaque) and item.raw.get("encrypted_content"):
        reading.cannot(item, f"an encrypted item of type {kind[:60]}")
    return part


def _add_shown(item: Fields, reading: Reading) -> None:
    item.skip("id", "status", "role")
    match kind := item.text("type") or "message":
        case "message":
            item.need("content")
            parts = list(_content(item, "content", reading))
            if item.raw["role"] == "user":
                reading.user(parts)
            else:
                reading.instruct(parts)
        case "function_call_output" | "custom_tool_call_output":
            item.skip("name", "namespace")
            reading.user([result(item.name("call_id"), _content(item, "output", reading))])
        case "tool_search_output":
            found = ", ".join(tool.name for tool in _add_tools(item, reading))
            reading.user(
                [result(item.name("call_id"), [Text(f"Tools now on offer: {found or 'none'}")])]
            )
        case "additional_tools":
            _add_tools(item, reading)
        case "configuration_update":
            pass  # Its fields stay unread, and so are listed as left out.
        case _:
            reading.cannot(item, f"an item of type {kind[:60]}")


def _content(item: Fields, key: str, reading: Reading) -> Iterator[Content]:
    for part in item.children(key, or_text="input_text"):
        match kind := part.name("type"):
            case "input_text" | "output_text" | "text":
                part.need("text")
                yield Text(part.text("text"))
            case "input_image":
                yield from reading.file(part, part.text("image_url"))
            case "input_file":
                url = part.text("file_url") or file_url(part.text("file_data"))
                yield from reading.file(part, url, PDF, part.text("filename"))
            case _:
                reading.cannot(part, f"content of type {kind[:60]}")


def _add_tools(holder: Fields, reading: Reading) -> list[Tool]:
    tools = [tool for fields in holder.children("tools") for tool in _tools(fields, reading)]
    reading.tools += tools
    return tools


def _tools(tool: Fields, reading: Reading) -> Iterator[Tool]:
    match kind := tool.name("type"):
        case "function":
            yield function(tool)
        case "custom":
            yield _free_text(tool)
        case "namespace":
            about = tool.text("description")
            for number, inner in enumerate(
                t for f in tool.children("tools") for t in _tools(f, reading)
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
            reading.hosted_tools.append(kind)


def _free_text(tool: Fields) -> Tool:
    described = "The tool's whole input, as plain text."
    shape = tool.whole("format") or {}
    if grammar := text(shape.get("definition")):
        described += f" It must follow this {text(shape.get('syntax'))} grammar:\n{grammar}"
    properties = {"input": {"type": "string", "description": described}}
    schema = {"type": "object", "properties": properties, "required": ["input"]}
    return Tool(tool.name("name"), tool.text("description"), schema, form="text")


def _choice(top: Fields, reading: Reading) -> ToolChoice:
    parallel = top.flag("parallel_tool_calls", default=True)
    if not isinstance(top.raw.get("tool_choice"), dict):
        return ToolChoice(choice_mode(top), None, parallel)
    choice = top.child("tool_choice")
    if (kind := choice.name("type")) != "allowed_tools":
        return ToolChoice("required", choice.text("name") or kind, parallel)
    allowed = {tool.text("name") or tool.text("type") for tool in choice.children("tools")}
    reading.tools[:] = [tool for tool in reading.tools if tool.name in allowed]
    reading.changes.append("offered only the tools that tool_choice allows")
    return ToolChoice("required" if choice.text("mode") == "required" else "auto", None, parallel)
