import re
from collections.abc import Iterator

from byline.core.conversation import (
    ModelError,
    Native,
    Part,
    Reasoning,
    Reply,
    Text,
    ToolCall,
    Usage,
)
from byline.llm.providers import wire
from byline.llm.providers.endings import stop_for
from byline.llm.providers.errors import classify
from byline.llm.providers.wire import Json, count, obj, objects, text

# Where hosts put reasoning. Whichever were used go back as they came.
_REASONING_FIELD = re.compile(r"reason|think|thought|signature|encrypted|extra_content")
_PLAIN_FIELDS = {"role", "content", "tool_calls", "id", "type", "function", "index"}


def decode_reply(body: Json, issuer: str) -> Reply:
    if not (choices := objects(body.get("choices"))):
        raise ModelError("malformed", "the reply has no choices")
    choice = choices[0]
    if choice.get("error"):
        raise classify(choice["error"])
    said = obj(choice.get("message"))
    message = wire.assistant(_parts(said, issuer))
    stop = stop_for("refusal" if said.get("refusal") else finish_reason(choice), message)
    thought = _reasoning_tokens(obj(body.get("usage")))
    return Reply(message, stop, decode_usage(body), text(body.get("model")) or None, thought)


def finish_reason(choice: Json) -> str:
    word = text(choice.get("finish_reason"))
    return "" if word == "null" else word  # Some hosts spell it out while the reply goes on.


def decode_usage(body: Json) -> Usage | None:
    if not (usage := obj(body.get("usage"))):
        return None
    details = obj(usage.get("prompt_tokens_details"))
    elsewhere = ("cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")
    cached = count(details.get("cached_tokens")) or max(count(usage.get(key)) for key in elsewhere)
    prompt = count(usage.get("prompt_tokens"))
    # Some hosts leave reasoning out of the completion count, but not out of the total.
    output = max(count(usage.get("completion_tokens")), count(usage.get("total_tokens")) - prompt)
    return wire.inclusive_usage(prompt, cached, count(details.get("cache_write_tokens")), output)


def answer_in(message: Json) -> str:
    """The text of a message or of a delta."""
    content = message.get("content")
    chunks = "".join(text(chunk.get("text")) for chunk in objects(content))
    return text(content) + chunks + text(message.get("refusal"))


def thinking_in(message: Json) -> str:
    """The readable reasoning of a message or of a delta. Hosts that send it twice count once."""
    details = objects(message.get("reasoning_details"))
    pieces = [
        piece for c in objects(message.get("content")) for piece in objects(c.get("thinking"))
    ]
    return (
        text(message.get("reasoning_content"))
        or text(message.get("reasoning"))
        or "".join(text(item.get("text") or item.get("summary")) for item in details + pieces)
    )


def reasoning_fields(holder: Json) -> Json:
    """Those of a message or of a call. Each host has names of its own for them."""
    return {
        k: v
        for k, v in holder.items()
        if v and k not in _PLAIN_FIELDS and _REASONING_FIELD.search(k)
    }


def decode_call(call: Json, issuer: str) -> ToolCall:
    native = Native(
        issuer, {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    )
    custom = obj(call.get("custom"))
    if custom.get("name"):  # Snowflake sends both forms, one of them blank.
        written = wire.dumps({"input": text(custom.get("input"))})
        return ToolCall(
            text(call.get("id")), text(custom.get("name")), written, native, form="text"
        )
    function = obj(call.get("function"))
    return ToolCall(
        text(call.get("id")),
        text(function.get("name")),
        wire.arguments(function.get("arguments")),
        native,
    )


def decode_reasoning(message: Json, issuer: str) -> Iterator[Reasoning]:
    fields = reasoning_fields(message)
    if chunks := [c for c in objects(message.get("content")) if c.get("type") == "thinking"]:
        fields["content"] = chunks
    if fields:
        yield _reasoning(thinking_in(message), Native(issuer, fields))


def _reasoning_tokens(usage: Json) -> int:
    """As reported, or else what the total holds beyond the prompt and the completion."""
    if reported := count(obj(usage.get("completion_tokens_details")).get("reasoning_tokens")):
        return reported
    parts = [count(usage.get(key)) for key in ("prompt_tokens", "completion_tokens")]
    return max(count(usage.get("total_tokens")) - sum(parts), 0) if all(parts) else 0


def _parts(message: Json, issuer: str) -> Iterator[Part]:
    yield from decode_reasoning(message, issuer)
    if answer := answer_in(message):
        yield Text(answer, Native(issuer, {}))
    for call in objects(message.get("tool_calls")):
        yield decode_call(call, issuer)


def _reasoning(readable: str, native: Native) -> Reasoning:
    details = objects(native.fields.get("reasoning_details"))
    if "extra_content" in native.fields or any(detail.get("data") for detail in details):
        return Reasoning("encrypted", readable, native)
    signed = any(detail.get("signature") for detail in details)
    return Reasoning("signed" if signed else "readable", readable, native)
