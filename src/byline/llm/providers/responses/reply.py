from byline.core.conversation import (
    ModelError,
    Native,
    Opaque,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    ToolForm,
    Usage,
)
from byline.llm.providers import wire
from byline.llm.providers.endings import stop_for
from byline.llm.providers.errors import classify
from byline.llm.providers.wire import Json, count, obj, objects, text

SEARCH = "tool_search"  # The name of the tool that has none.
_FORMS: dict[str, ToolForm] = {
    "function_call": "function",
    "custom_tool_call": "text",
    "tool_search_call": "search",
}


def decode_reply(body: Json, issuer: str) -> Reply:
    status = text(body.get("status"))
    if status in ("failed", "cancelled"):
        raise classify(body.get("error") or f"the response has the status {status!r}")
    if not isinstance(body.get("output"), list):
        raise ModelError("malformed", "the reply has no output")
    items = objects(body["output"])
    message = wire.assistant(decode_item(item, issuer) for item in items)
    stop = stop_for(_ending(body, items), message)
    thought = obj(obj(body.get("usage")).get("output_tokens_details")).get("reasoning_tokens")
    return Reply(message, stop, decode_usage(body), text(body.get("model")) or None, count(thought))


def decode_usage(body: Json) -> Usage | None:
    if not (usage := obj(body.get("usage"))):
        return None
    details = obj(usage.get("input_tokens_details"))
    return wire.inclusive_usage(
        count(usage.get("input_tokens")),
        count(details.get("cached_tokens")),
        count(details.get("cache_write_tokens")),
        count(usage.get("output_tokens")),
    )


def _ending(body: Json, items: list[Json]) -> str:
    status = text(body.get("status"))
    if status == "incomplete":  # Whatever the reason, it is not a whole answer.
        reason = obj(body.get("incomplete_details")).get("reason")
        return reason if reason in ("content_filter", "model_context_window_exceeded") else status
    refused = any(
        c.get("type") == "refusal" for item in items for c in objects(item.get("content"))
    )
    return "refusal" if refused else status


def decode_item(item: Json, issuer: str) -> Part:
    def native(*keys: str) -> Native:
        return Native(issuer, {key: item[key] for key in keys if item.get(key)})

    kind = text(item.get("type"))
    if kind == "message" and item.get("role") != "user":  # Compaction echoes the user's messages.
        pieces = objects(item.get("content"))
        said = "".join(text(piece.get("text") or piece.get("refusal")) for piece in pieces)
        return Text(said, native("id", "phase"))
    if (form := _FORMS.get(kind)) and item.get("execution") != "server":
        written = {"input": text(item.get("input"))} if form == "text" else item.get("arguments")
        return ToolCall(
            text(item.get("call_id")),
            SEARCH if form == "search" else text(item.get("name")),
            wire.arguments(written),
            native("id"),
            text(item.get("namespace")) or None,
            form,
        )
    if kind == "reasoning":
        return _reasoning(item, issuer)
    return Opaque(kind, Native(issuer, item))


def _reasoning(item: Json, issuer: str) -> Reasoning:
    thinking = "".join(text(piece.get("text")) for piece in objects(item.get("content")))
    summary = "\n\n".join(text(piece.get("text")) for piece in objects(item.get("summary")))
    # `status` and nulls are accepted from the provider but not by it.
    fields = {key: value for key, value in item.items() if value is not None and key != "status"}
    native = Native(issuer, {"summary": [], **fields})
    if item.get("encrypted_content"):
        return Reasoning("encrypted", thinking or summary, native)
    return Reasoning("readable" if thinking else "summary", thinking or summary, native)
