"""Chat Completions, as each of several hosts speaks it."""

import json
import re
import secrets

from tests.doubles.provider import (
    Provider,
    Rejected,
    marked_blocks,
    only_fields,
    pieces,
    require,
    require_sound_markers,
)

BODY_FIELDS = """model messages tools tool_choice parallel_tool_calls stream stream_options
    max_tokens reasoning_effort response_format stop prompt_cache_key"""
SAMPLING = " temperature top_p seed presence_penalty frequency_penalty"


class ChatDouble(Provider):
    """Moonshot's Kimi: ids that repeat, and reasoning that must come back."""

    path = "/v1/chat/completions"
    models = ("kimi-k3",)
    closing_events = 3
    more_fields = ""
    roles = ("system", "user", "assistant")
    content_types = ("text", "image_url")
    formats = ("json_object", "json_schema")
    reasoning_field = "reasoning_content"
    efforts = ("low", "high", "max")
    usual_output = None  # Where it stops if it is given no limit, at four characters a token.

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

    def check_result(self, content):
        require(isinstance(content, str), "a tool message holds only text")

    def reasoning_in(self, message):
        return message.get(self.reasoning_field, "").strip()

    def reasoning_for(self, turn):
        self.issued.append(f"{turn.thinking} {secrets.token_hex(4)}")
        return {self.reasoning_field: self.issued[-1]}

    def check(self, body, headers):
        only_fields(body, BODY_FIELDS + self.more_fields, "body")
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        require(body.get("reasoning_effort") in (None, *self.efforts), "invalid reasoning_effort")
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
                self.check_result(message["content"])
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
        most = self.usual_output and 4 * body.get("max_tokens", self.usual_output)
        if turn.truncated or (most and len(turn.text) > most):
            message["content"], finish = turn.text[:most], "length"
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


class LenientDouble(ChatDouble):
    """What the hosts other than Moonshot have in common."""

    more_fields = SAMPLING

    def check_schema(self, schema):
        pass


class FireworksDouble(LenientDouble):
    path = "/inference/v1/chat/completions"
    models = ("accounts/fireworks/models/kimi-k3", "accounts/fireworks/models/brand-new")
    usual_output = 2048

    def check(self, body, headers):
        require(
            body.get("stream") or body.get("max_tokens", 0) <= 4096,
            "Requests with max_tokens > 4096 must have stream=true",
        )
        require(not list(marked_blocks(body)), "Extra inputs are not permitted: cache_control")
        return super().check(body, headers)


class DeepSeekDouble(LenientDouble):
    models = ("deepseek-v4-flash",)
    efforts = ("low", "medium", "high", "xhigh", "max")
    more_fields = f"{SAMPLING} thinking"
    formats = ("json_object",)

    def check(self, body, headers):
        is_thinking = body.get("thinking") != {"type": "disabled"}
        require(
            not is_thinking or body.get("tool_choice", "auto") in ("auto", "none"),
            "Thinking mode does not support this tool_choice",
        )
        return super().check(body, headers)

    def call_id(self, name, number):
        return f"call_{number:02}_{secrets.token_hex(12)}"

    def needs_reasoning(self, message):
        return message["role"] == "assistant"


class OpenModelDouble(LenientDouble):
    """A host that asks for no reasoning back."""

    reasoning_field = "reasoning"
    efforts = ("none", "low", "medium", "high")

    def call_id(self, name, number):
        return f"call_{secrets.token_hex(4)}"

    def needs_reasoning(self, message):
        return False


class OllamaDouble(OpenModelDouble):
    """It loads a model when it is first needed, and reads no more than its window holds."""

    models = ("qwen3:8b",)
    window = 32_768
    tells_window = True  # Older versions do not.
    is_loaded = False

    def look_up(self, path, headers, body):
        if path == "/api/ps":
            told = {"context_length": self.window} if self.tells_window else {}
            return {"models": [{"name": self.models[0], **told}] if self.is_loaded else []}
        if body is None:
            return super().look_up(path, headers, body)
        require(body["model"] in self.models, f"model '{body['model']}' not found", 404)
        self.is_loaded |= path == "/api/generate"
        return {"done": True, "parameters": "", "model_info": {"qwen3.context_length": 262_144}}

    def reply(self, turn, body):
        reply = super().reply(turn, body)
        if len(json.dumps(body)) > 4 * self.window:
            reply["usage"] = {"prompt_tokens": self.window, "completion_tokens": 20}
        return reply


class MistralDouble(OpenModelDouble):
    """It knows no field that it does not need, and its thinking is a part of the content."""

    models = ("mistral-medium-latest",)
    more_fields = " temperature top_p random_seed presence_penalty frequency_penalty"
    content_types = (*ChatDouble.content_types, "thinking")
    closing_events = 2
    efforts = ("none", "high")

    def call_id(self, name, number):
        return secrets.token_hex(5)[:9]

    def listing(self, headers):
        abilities = {"completion_chat": True, "vision": True}
        chat = {"id": self.models[0], "max_context_length": 131_072, "capabilities": abilities}
        return {"data": [chat, {"id": "mistral-embed", "capabilities": {"completion_chat": False}}]}

    def check(self, body, headers):
        require("stream_options" not in body, "Extra inputs are not permitted: stream_options", 422)
        messages = body["messages"]
        for before, message in zip([{}, *messages], messages, strict=False):
            only_fields(message, "role content tool_calls tool_call_id name", "message")
            require(
                before.get("role") != "tool" or message["role"] in ("tool", "assistant"),
                f"Unexpected role '{message['role']}' after role 'tool'",
            )
            for call in message.get("tool_calls") or []:
                require(
                    re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]),
                    f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9.",
                )
        return super().check(body, headers)

    def reasoning_in(self, message):
        chunks = message["content"] if isinstance(message.get("content"), list) else []
        return "".join(piece["text"] for it in chunks for piece in it.get("thinking", []))

    def reply(self, turn, body):
        reply = super().reply(turn, body)
        message = reply["choices"][0]["message"]
        thinking = [{"type": "text", "text": message.pop("reasoning")}]
        said = [{"type": "text", "text": turn.text}] if turn.text else []
        message["content"] = [{"type": "thinking", "thinking": thinking}, *said]
        return reply

    def events(self, reply, body):
        choice = reply["choices"][0]
        (thinking, *said), calls = choice["message"]["content"], choice["message"].get("tool_calls")
        deltas = [{"role": "assistant", "content": ""}, {"content": [thinking]}]
        deltas += [{"content": piece} for it in said for piece in pieces(it["text"])]
        head = reply | {"object": "chat.completion.chunk", "usage": None}
        for delta in deltas:
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        # The calls come whole, with the ending and the usage.
        last = {
            "content": "",
            "tool_calls": calls and [c | {"index": n} for n, c in enumerate(calls)],
        }
        ending = {"index": 0, "delta": last, "finish_reason": choice["finish_reason"]}
        yield head | {"choices": [ending], "usage": reply["usage"]}
        yield "[DONE]"


class OpenRouterDouble(OpenModelDouble):
    """In front of Claude, whose signatures and rule on ids it passes on."""

    path = "/api/v1/chat/completions"
    models = ("anthropic/claude-sonnet-4.6", "acme/brand-new")
    more_fields = f"{SAMPLING} max_completion_tokens store reasoning"
    roles = (*ChatDouble.roles, "developer")
    content_types = (*ChatDouble.content_types, "file")
    reasoning_field = "reasoning_details"
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

    def listing(self, headers):
        facts = {
            "context_length": 300_000,
            "top_provider": {"max_completion_tokens": 64_000},
            "architecture": {"input_modalities": ["text", "image"]},
            "pricing": {"prompt": "0.000003", "completion": "0.000015"},
        }
        return {"data": [{"id": name, **facts} for name in self.models]}

    def check_result(self, content):
        require(isinstance(content, str) or all("text" in it for it in content), "only text")

    def check(self, body, headers):
        require_sound_markers(body["messages"])
        require(not {"reasoning", "reasoning_effort"} <= set(body), "Only one may be provided")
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
