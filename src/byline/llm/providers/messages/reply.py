from byline.core.conversation import (
    ModelError,
    Native,
    Opaque,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    Usage,
)
from byline.llm.providers import wire
from byline.llm.providers.endings import stop_for
from byline.llm.providers.wire import Json, count, obj, objects, text


def decode_reply(body: Json, issuer: str) -> Reply:
    if not isinstance(body.get("content"), list):
        raise ModelError("malformed", "the reply has no content")
    message = wire.assistant(decode_block(block, issuer) for block in objects(body["content"]))
    stop = stop_for(text(body.get("stop_reason")), message)
    return Reply(message, stop, decode_usage(body), text(body.get("model")) or None)


def decode_usage(body: Json) -> Usage | None:
    if not (usage := obj(body.get("usage"))):
        return None
    return Usage(
        count(usage.get("input_tokens")),
        count(usage.get("cache_read_input_tokens")),
        count(usage.get("cache_creation_input_tokens")),
        count(usage.get("output_tokens")),
    )


def decode_block(block: Json, issuer: str) -> Part:
    whole = Native(issuer, block)
    match block.get("type"):
        case "text":
            cited = block.get("citations")
            return Text(
                text(block.get("text")), Native(issuer, {"citations": cited}) if cited else None
            )
        case "thinking":
            signed = bool(block.get("signature"))
            return Reasoning("signed" if signed else "readable", text(block.get("thinking")), whole)
        case "redacted_thinking":
            return Reasoning("encrypted", "", whole)
        case "tool_use":
            native = Native(issuer, {"caller": block["caller"]} if block.get("caller") else {})
            arguments = wire.arguments(block.get("input"))
            return ToolCall(text(block.get("id")), text(block.get("name")), arguments, native)
        case other:
            return Opaque(text(other), whole)
