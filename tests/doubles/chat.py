"""Chat Completions, as each of several hosts speaks it."""

import json
import re
import secrets

from tests.doubles.provider import Provider, Rejected, only_fields, pieces, require

BODY_FIELDS = """model messages tools tool_choice parallel_tool_calls stream stream_options
    max_tokens reasoning_effort response_format stop prompt_cache_key"""
SAMPLING = " temperature top_p seed presence_penalty frequency_penalty"


class ChatDouble(Provider):
    """Moonshot's Kimi: ids that repeat, and reasoning that must come back."""

    path = "/v1/chat/completions"
    models = ("kimi-k3",)
    closing_events = 3
    more_fields = " thinking"
    roles = ("system", "user", "assistant")
    content_types = ("text", "image_url")
    formats = ("json_object", "json_schema")
    reasoning_field = "reasoning_content"

    def error(self, rejection):
        return {"error": {"message": rejection.message, "type": "invalid_request_error"}}

    def call_id(self, name, number):
        return f"functions.{name}:{number}"

    def needs_reasoning(self, message):
        return message.get("tool_calls")

    def check_schema(self, schema):
        if isinstance(schema, dict):
            require(not ("anyOf" in schema and "type" in schema), "type should be in anyOf items")
            for inner in schema.get("properties", {}).values():
                self.check_schema(inner)

    def reasoning_in(self, message):
        return message.get(self.reasoning_field, "").strip()

    def reasoning_for(self, turn):
        self.issued.append(f"{turn.thinking} {secrets.token_hex(4)}")
        return {self.reasoning_field: self.issued[-1]}

    def check(self, body, headers):
        only_fields(body, BODY_FIELDS + self.more_fields, "body")
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        shape = body.get("response_format", {}).get("type")
        require(shape in (None, *self.formats), "This response_format type is unavailable")
        names = [tool["function"]["name"] for tool in body.get("tools", [])]
        named = [{"type": "function", "function": {"name": name}} for name in names]
        require(
            body.get("tool_choice", "auto") in ("auto", "none", "required", *named), "tool_choice"
        )
        require(
            all(name[0].isalpha() and len(name) <= 64 for name in names), "function name is invalid"
        )
        for tool in body.get("tools", []):
            self.check_schema(tool["function"].get("parameters"))
        returned, awaited = [], []
        for message in body["messages"]:
            if message["role"] == "tool":
                only_fields(message, "role tool_call_id content", "tool message")
                require(message["tool_call_id"] in awaited, "tool_call_id is not found")
                require(isinstance(message["content"], str), "a tool message holds only text")
                awaited.remove(message["tool_call_id"])
                continue
            require(not awaited, "tool_calls must be followed by tool messages")
            self._check_message(message)
            awaited = [call["id"] for call in message.get("tool_calls") or []]
            returned += filter(None, [self.reasoning_in(message)])
        require(not awaited, "tool_calls must be followed by tool messages")
        return returned

    def _check_message(self, message):
        require(message["role"] in self.roles, f"unknown role {message['role']}")
        only_fields(message, f"role content tool_calls reasoning {self.reasoning_field}", "message")
        require(message.get("content") or message.get("tool_calls"), "a message must not be empty")
        for part in message["content"] if isinstance(message.get("content"), list) else ():
            require(part["type"] in self.content_types, f"unknown content type {part['type']}")
        if self.needs_reasoning(message):
            require(message.get("reasoning_content"), "reasoning_content is missing")
        for call in message.get("tool_calls") or []:
            only_fields(call, "id type function index", "tool call")
            _require_json(call["function"]["arguments"])

    def reply(self, turn, body):
        message = {"role": "assistant", "content": turn.text, **self.reasoning_for(turn)}
        if turn.calls:
            message["tool_calls"] = [
                {
                    "id": self.call_id(name, n),
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                }
                for n, (name, arguments) in enumerate(turn.calls)
            ]
        finish = "tool_calls" if turn.calls else "stop"
        if turn.truncated:
            finish = "length"
        return {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": 1100,
                "cached_tokens": 1000,
                "completion_tokens": 20,
                "total_tokens": 1120,
            },
        }

    def events(self, reply, body):
        head = reply | {"object": "chat.completion.chunk", "usage": None}
        choice = reply["choices"][0]
        message, calls = choice["message"], choice["message"].get("tool_calls", [])

        def chunk(finish=None, **delta):
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk(role="assistant")
        for key in ("reasoning_content", "reasoning"):
            yield from (chunk(**{key: piece}) for piece in pieces(message.get(key, "")))
        if details := message.get("reasoning_details"):
            yield chunk(reasoning_details=details)
        yield from (chunk(content=piece) for piece in pieces(message["content"]))
        for index, call in enumerate(calls):
            yield chunk(
                tool_calls=[
                    call | {"index": index, "function": call["function"] | {"arguments": ""}}
                ]
            )
        # The calls' arguments interleave, which only their indexes can sort out.
        fragments = [
            (n, i, p)
            for i, c in enumerate(calls)
            for n, p in enumerate(pieces(c["function"]["arguments"]))
        ]
        for _, index, piece in sorted(fragments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
        yield chunk(choice["finish_reason"])
        if body.get("stream_options", {}).get("include_usage"):
            yield head | {"choices": [], "usage": reply["usage"]}
        yield "[DONE]"


class FireworksDouble(ChatDouble):
    path = "/inference/v1/chat/completions"
    models = ("accounts/fireworks/models/kimi-k3",)
    more_fields = SAMPLING

    def check_schema(self, schema):
        pass


class DeepSeekDouble(FireworksDouble):
    path = ChatDouble.path
    models = ("deepseek-v4-flash",)
    more_fields = f"{SAMPLING} thinking"
    formats = ("json_object",)

    def call_id(self, name, number):
        return f"call_{number:02}_{secrets.token_hex(12)}"

    def needs_reasoning(self, message):
        return message["role"] == "assistant"


class OllamaDouble(FireworksDouble):
    path = ChatDouble.path
    models = ("qwen3:8b",)
    reasoning_field = "reasoning"

    def call_id(self, name, number):
        return f"call_{secrets.token_hex(4)}"

    def needs_reasoning(self, message):
        return False


class OpenRouterDouble(OllamaDouble):
    """In front of Claude, whose signatures and rule on ids it passes on."""

    path = "/api/v1/chat/completions"
    models = ("anthropic/claude-sonnet-4.6",)
    more_fields = f"{SAMPLING} max_completion_tokens store"
    roles = (*ChatDouble.roles, "developer")
    content_types = (*ChatDouble.content_types, "file")
    reasoning_field = "reasoning_details"

    def check(self, body, headers):
        ids = [call["id"] for m in body["messages"] for call in m.get("tool_calls") or []]
        require(
            all(re.fullmatch(r"[\w-]{1,40}", each) for each in ids), "a call's id has a bad pattern"
        )
        require(len(set(ids)) == len(ids), "call ids must be unique")
        return super().check(body, headers)

    def reasoning_in(self, message):
        for detail in message.get("reasoning_details", []):
            require(detail.get("signature") == self.seal(detail["text"]), "Invalid `signature`")
            return detail["signature"]
        return None

    def reasoning_for(self, turn):
        thinking = f"{turn.thinking} {secrets.token_hex(4)}"
        self.issued.append(self.seal(thinking))
        detail = {
            "type": "reasoning.text",
            "text": thinking,
            "signature": self.issued[-1],
            "index": 0,
        }
        return {"reasoning": thinking, "reasoning_details": [detail]}


def _require_json(arguments):
    try:
        json.loads(arguments)
    except ValueError:
        raise Rejected("function.arguments must be JSON") from None
