from collections.abc import Iterator

from byline.core.conversation import (
    Content,
    ModelError,
    OutputFormat,
    Part,
    Text,
    ToolCall,
    ToolChoice,
    ToolResult,
)
from byline.llm.compat.fields import Fields, wrong
from byline.llm.compat.request_builder import (
    CHOICE_MODES,
    PDF,
    UNKNOWN,
    ClientRequest,
    RequestBuilder,
    function,
    needs_state,
    result,
)
from byline.llm.providers.effort import effort_for
from byline.llm.providers.messages.reply import decode_block
from byline.llm.providers.wire import Json, dumps

# Claude Code's first line of system prompt. It can change with each call, which defeats a cache.
ATTRIBUTION = "x-anthropic-billing-header:"
ATTRIBUTION_LEFT_OUT = "left out Claude Code's attribution line, which is for Anthropic alone"


def decode_request(body: Json) -> ClientRequest:
    top = Fields(body)
    builder = RequestBuilder(top)
    if body.get("thread"):
        # On this code, Anthropic's SDKs send the whole conversation instead.
        code = {
            "type": "invalid_request_error",
            "details": {"error_code": "thread_unsupported_request"},
        }
        raise ModelError("unsupported", str(needs_state("thread", advice="")), detail=code)
    for block in top.children("system", or_text="text"):
        block.one_of("type", "text")
        if (said := block.text("text")).startswith(ATTRIBUTION):
            builder.changes.append(ATTRIBUTION_LEFT_OUT)
            said = said.partition("\n")[2]
        builder.instruct([Text(said)])
    if not top.listed("messages"):
        raise wrong("messages", "must hold at least one message")
    builder.read_history("messages", _add_messages)
    for tool in top.children("tools"):
        if (tool.text("type") or "custom") == "custom":
            tool.need("input_schema")
            builder.tools.append(function(tool, "input_schema"))
        else:
            tool.skip()
            builder.hosted_tools.append(tool.text("name") or tool.text("type"))
    thinking, config = top.child("thinking"), top.child("output_config")
    mode, budget = thinking.text("type"), thinking.count("budget_tokens")
    effort = config.text("effort") or (effort_for(budget) if budget else None)
    schema = (config.whole("format") or top.whole("output_format") or {}).get("schema")
    return builder.done(
        _choice(top.child("tool_choice")),
        max_output=top.count("max_tokens"),
        effort="none" if mode == "disabled" else effort,
        budget=None if config.text("effort") else budget,
        thinks=mode not in ("", "disabled"),
        shows_reasoning=thinking.text("display") != "omitted" and mode not in ("", "disabled"),
        output=OutputFormat(schema, strict=True) if isinstance(schema, dict) else None,
        sampling=builder.sampling("temperature", "top_p", "top_k", stop="stop_sequences"),
    )


def _add_messages(messages: list[Fields], start: int, builder: RequestBuilder) -> None:
    for place, message in enumerate(messages, start):
        role = message.one_of("role", "user", "assistant", "system")
        message.need("content")
        blocks = message.children("content", or_text="text")
        if role == "assistant":
            builder.turn(
                (_assistant_part(block, builder) for block in blocks), range(place, place + 1)
            )
        else:
            parts = [part for block in blocks for part in _user_parts(block, builder)]
            if role == "user":
                builder.user(parts)
            else:
                builder.instruct(parts)


def _assistant_part(block: Fields, builder: RequestBuilder) -> Part:
    match block.name("type"):
        case "text":
            return Text(block.text("text"))
        case "thinking" | "redacted_thinking":
            block.skip()
            return decode_block(block.raw, UNKNOWN)
        case "tool_use":
            return ToolCall(block.name("id"), block.name("name"), dumps(block.whole("input") or {}))
        case _:
            return builder.opaque(block)


def _user_parts(block: Fields, builder: RequestBuilder) -> Iterator[Content | ToolResult]:
    match kind := block.name("type"):
        case "text":
            block.need("text")
            yield Text(block.text("text"))
        case "image" | "document":
            block.need("source")
            yield from _file(block, builder, PDF if kind == "document" else "")
        case "tool_result":
            inner = block.children("content", or_text="text")
            parts = [part for each in inner for part in _user_parts(each, builder)]
            if failed := block.flag("is_error"):
                builder.changes.append("marked a failed tool's result in its text")
                parts.insert(0, Text("The tool failed:"))
            yield result(block.name("tool_use_id"), parts, failed)
        case "tool_reference" | "tool_addition" | "search_result":
            block.skip()  # Every tool is on offer from the start, so these have only to be read.
            yield Text(dumps({k: v for k, v in block.raw.items() if k != "cache_control"}))
        case _:
            builder.cannot(block, f"content of type {kind[:60]}")


def _file(block: Fields, builder: RequestBuilder, media_type: str) -> list[Content]:
    source = block.child("source")
    match source.name("type"):
        case "base64":
            url = f"data:{source.name('media_type')};base64,{source.name('data')}"
        case "text":
            source.skip("media_type")
            return [Text(source.text("data"))]
        case "content":
            inner = source.children("content", or_text="text")
            return [
                p for each in inner for p in _user_parts(each, builder) if isinstance(p, Content)
            ]
        case _:
            url = source.text("url")
    return builder.file(block, url, media_type)


def _choice(choice: Fields) -> ToolChoice:
    if not choice.raw:
        return ToolChoice()
    kind = choice.one_of("type", "auto", "any", "tool", "none")
    return ToolChoice(
        CHOICE_MODES[kind],
        choice.name("name") if kind == "tool" else None,
        not choice.flag("disable_parallel_tool_use"),
    )
