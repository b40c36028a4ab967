"""A `Sample` from a request and its reply as they were on the wire, in any dialect."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from byline.llm.fingerprints.samples import Sample
from byline.llm.providers.wire import Json, arguments, count, obj, objects, text

_NORMAL_ENDS = frozenset(
    ("stop", "end_turn", "tool_use", "tool_calls", "STOP", "completed", "eos", "eos_token")
)
_PLAIN_TYPES = ("text", "input_text", "output_text")
# With any of these the provider adds to the prompt, or to the reply, what the request lacks.
_ADDS_TO_PROMPT = (
    "tools", "toolConfig", "functions", "response_format", "output_format", "outputConfig",
    "previous_response_id", "conversation", "prompt", "cachedContent", "mcp_servers", "container",
    "web_search_options", "plugins", "documents", "context_management",
)  # fmt: skip
_SERVER_WORK = ("executed_tools", "annotations", "audio", "images", "refusal", "groundingMetadata")


def sample_of_bodies(bodies: Sequence[Json], request: Json | None = None) -> Sample:
    """`bodies` is the one body of a whole reply, or every event of a stream, in order."""
    reply = _Reply()
    for body in bodies:
        reply.take(body)
    usage = reply.usage
    details = obj(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    thought = _first(details, "reasoning_tokens", "thinking_tokens")
    output = _first(usage, "completion_tokens", "output_tokens", "outputTokens") or 0
    prompt = _first(usage, "prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount") or 0
    if "promptTokenCount" in usage:
        thought = _first(usage, "thoughtsTokenCount")
        output = count(usage.get("candidatesTokenCount")) + (thought or 0)
        reply.plain &= "candidatesTokenCount" in usage and not usage.get("toolUsePromptTokenCount")
    elif "prompt_tokens" not in usage:  # Messages and Converse count cached tokens apart.
        prompt += sum(count(usage.get(key)) for key in (
            "cache_read_input_tokens", "cache_creation_input_tokens",
            "cacheReadInputTokens", "cacheWriteInputTokens",
        ))  # fmt: skip
    # Sound, and the unused part of a prediction, are billed as output too.
    unseen = any(map(details.get, ("audio_tokens", "image_tokens", "rejected_prediction_tokens")))
    several = len(objects(usage.get("iterations"))) > 1
    return Sample(
        output_tokens=output,
        text="".join(reply.text),
        calls=tuple((name, "".join(pieces) or "{}") for name, pieces in reply.calls),
        reasoning="".join(reply.reasoning),
        reasoning_tokens=thought,
        sealed=reply.sealed,
        whole=reply.ended and reply.plain and not (unseen or several),
        prompt_tokens=prompt,
        prompt=_prompt(request) if request and reply.plain else (),
    )


@dataclass
class _Reply:
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[tuple[str, list[str]]] = field(default_factory=list)
    usage: Json = field(default_factory=dict)
    sealed: bool = False
    ended: bool = False
    plain: bool = True
    items: list[Json] = field(default_factory=list)  # Codex leaves them out of its last event.

    def take(self, body: Json) -> None:
        kind = text(body.get("type"))
        if kind == "response.output_item.done":
            self.items.append(obj(body.get("item")))
        elif kind == "message_start":
            self.usage |= obj(obj(body.get("message")).get("usage"))
        elif kind == "response.completed" or not kind.startswith("response."):
            self._take_body(obj(body.get("response")) or body)

    def _take_body(self, body: Json) -> None:
        for usage in (body.get("usage"), body.get("usageMetadata"), _at(body, "x_groq", "usage")):
            self.usage |= {key: value for key, value in obj(usage).items() if value is not None}
        choices = objects(body.get("choices") or body.get("candidates"))
        for holder in (body, obj(body.get("delta")), *choices):
            for key in ("finish_reason", "finishReason", "stop_reason", "stopReason", "status"):
                if reason := text(holder.get(key)):
                    self.ended = reason in _NORMAL_ENDS
                    break
        for choice in choices:
            self.plain &= not choice.get("index") and not choice.get("groundingMetadata")
            self._take_message(obj(choice.get("message") or choice.get("delta")))
            self._take_parts(_at(choice, "content", "parts"))
        self.reasoning.append(text(body.get("reasoning")))  # Where mistral.rs puts it.
        output = body.get("output")
        if isinstance(output, list):
            self._take_parts(output or self.items)
        self._take_parts(_at(body, "output", "message", "content") or body.get("content"))
        self._take_parts([body.get("content_block"), body.get("start")])
        if body.get("type") != "message_delta":
            self._take_parts([body.get("delta")])

    def _take_message(self, message: Json) -> None:
        self.plain &= not any(map(message.get, _SERVER_WORK))
        self._take_parts(message.get("content"))
        self.reasoning.append(text(message.get("reasoning_content") or message.get("reasoning")))
        for detail in objects(message.get("reasoning_details")):
            self.sealed |= detail.get("type") != "reasoning.text" or bool(detail.get("signature"))
        self.sealed |= bool(message.get("extra_content") or message.get("thinking_blocks"))
        for call in objects(message.get("tool_calls")):
            self.plain &= "custom" not in call
            self._take_call(obj(call.get("function")), "arguments")

    def _take_parts(self, parts: Any) -> None:
        if isinstance(parts, str):
            self.text.append(parts)
        for part in objects(parts):
            self._take_part(part)

    def _take_part(self, part: Json) -> None:
        kind = text(part.get("type"))
        self.sealed |= bool(part.get("signature") or part.get("thoughtSignature"))
        self.plain &= not (part.get("citations") or part.get("annotations"))
        if kind == "message":
            for inner in objects(part.get("content")):
                self.plain &= inner.get("type") in _PLAIN_TYPES and not inner.get("annotations")
                self.text.append(text(inner.get("text")))
        elif kind in ("tool_use", "function_call"):
            self._take_call(part, "input" if kind == "tool_use" else "arguments")
        elif "toolUse" in part:
            self.plain &= _at(part, "toolUse", "type") != "server_tool_use"
            self._take_call(obj(part["toolUse"]), "input")
        elif "functionCall" in part:
            self._take_call(obj(part["functionCall"]), "args")
        elif kind == "input_json_delta":
            self._take_call(part, "partial_json")
        elif kind == "reasoning":
            shown = _joined(part.get("content"))
            self.reasoning.append(shown or _joined(part.get("summary")))
            self.sealed |= not shown
        elif "reasoningContent" in part:
            thought = obj(
                _at(part, "reasoningContent", "reasoningText") or part["reasoningContent"]
            )
            self.reasoning.append(text(thought.get("text")))
            self.sealed |= bool(thought.get("signature") or thought.get("redactedContent"))
        elif kind in ("thinking", "thinking_delta", "signature_delta", "redacted_thinking"):
            self.reasoning.append(_joined(part.get("thinking")))
            self.sealed |= kind == "redacted_thinking"
        elif part.get("thought") is True:
            self.reasoning.append(text(part.get("text")))
            self.sealed = True
        elif "text" in part:
            self.text.append(text(part["text"]))
        elif part.keys() - {"thoughtSignature"}:
            self.plain = False

    def _take_call(self, call: Json, key: str) -> None:
        """In a stream the name comes first, and then the arguments in pieces."""
        if name := text(call.get("name")):
            self.calls.append((name, []))
        if self.calls and call.get(key):
            self.calls[-1][1].append(arguments(call[key]))


def _prompt(request: Json) -> tuple[str, ...]:
    formats = (("text", "format", "schema"), ("output_config", "format"))
    if any(map(request.get, _ADDS_TO_PROMPT)) or any(_at(request, *path) for path in formats):
        return ()
    turns = request.get("messages") or request.get("input") or request.get("contents")
    messages = [{"content": turns}] if isinstance(turns, str) else objects(turns)
    system = request.get("system") or request.get("instructions")
    contents = [system or _at(request, "systemInstruction", "parts") or ""]
    for message in messages:
        if message.get("tool_calls") or message.get("role") == "tool":
            return ()
        contents.append(message.get("content", message.get("parts")))
    if not messages or not all(map(_is_text, contents)):
        return ()
    return tuple(filter(None, map(_joined, contents)))


def _is_text(content: Any) -> bool:
    if not isinstance(content, list):
        return isinstance(content, str)
    return all(
        "cachePoint" in part or ("text" in part and part.get("type", "text") in _PLAIN_TYPES)
        for part in map(obj, content)
    )


def _joined(content: Any) -> str:
    return text(content) or "".join(text(part.get("text")) for part in objects(content))


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = obj(value).get(key)
    return value


def _first(usage: Json, *keys: str) -> int | None:
    return next((count(usage[key]) for key in keys if usage.get(key) is not None), None)
