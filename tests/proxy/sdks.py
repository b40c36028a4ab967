"""The official SDKs, each holding a conversation in the way that its own manual shows."""

import json
import secrets
from dataclasses import dataclass
from functools import cache

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support import NO_AUTHORITIES

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city"],
}


@dataclass
class Heard:
    text: str
    calls: list  # (name, arguments)
    tokens: tuple  # (prompt, cached, output)
    stop: str


@cache  # Making one takes longer than a call does.
def _client(library, url, token):
    http = library.DefaultHttpxClient(verify=NO_AUTHORITIES)
    if library is anthropic:
        return anthropic.Anthropic(base_url=url, api_key=token, max_retries=0, http_client=http)
    return openai.OpenAI(base_url=f"{url}/v1", api_key=token, max_retries=0, http_client=http)


class Talk:
    def __init__(self, gateway, stream=False, forgetful=False, question=None):
        """A forgetful client sends no reasoning back."""
        self.gateway, self.token = gateway, gateway.token
        self.stream, self.forgetful = stream, forgetful
        self.system, self.headers = "Be brief.", {}
        self.history, self.call_ids = [], []
        self.say(question or f"What is the weather? ({secrets.token_hex(4)})")

    @property
    def sdk(self):
        client = _client(self.library, self.gateway.url, self.token)
        return client.with_options(default_headers=self.headers) if self.headers else client

    def say(self, text):
        self.history.append({"role": "user", "content": text})


class ChatTalk(Talk):
    library = openai

    def ask(self, model):
        options = {
            "model": model,
            "messages": [{"role": "system", "content": self.system}, *self.history],
            "tools": [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}],
            "reasoning_effort": "medium",
        }
        if self.stream:
            state = ChatCompletionStreamState()
            for chunk in self.sdk.chat.completions.create(
                **options, stream=True, stream_options={"include_usage": True}
            ):
                for choice in chunk.choices:  # The SDK's helper cannot add up a host's own lists.
                    choice.delta.model_extra.pop("annotations", None)
                    for detail in choice.delta.model_extra.get("reasoning_details") or []:
                        detail.setdefault("index", 0)
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot
        else:
            reply = self.sdk.chat.completions.create(**options)
        message, usage = reply.choices[0].message, reply.usage
        calls = [
            {
                "id": c.id,
                "type": "function",
                "function": {"name": c.function.name, "arguments": c.function.arguments},
            }
            for c in message.tool_calls or []
        ]
        extra = (
            {}
            if self.forgetful
            else {k: v for k, v in message.model_extra.items() if "reasoning" in k}
        )
        self.history.append(
            {"role": "assistant", "content": message.content, "tool_calls": calls or None, **extra}
        )
        self.call_ids = [call["id"] for call in calls]
        details = usage and usage.prompt_tokens_details
        return Heard(
            message.content or "",
            [
                (c["function"]["name"], json.loads(c["function"]["arguments"] or "{}"))
                for c in calls
            ],
            usage
            and (
                usage.prompt_tokens,
                details.cached_tokens if details else usage.model_extra.get("cached_tokens"),
                usage.total_tokens - usage.prompt_tokens,
            ),
            reply.choices[0].finish_reason,
        )

    def answer(self):
        self.history += [
            {"role": "tool", "tool_call_id": each, "content": f"Sunny {n}"}
            for n, each in enumerate(self.call_ids)
        ]


class ResponsesTalk(Talk):
    library = openai

    def ask(self, model):
        options = {
            "model": model,
            "instructions": self.system,
            "input": self.history,
            "tools": [
                {"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}
            ],
            "reasoning": {"effort": "medium", "summary": "auto"},
            "store": False,
        }
        if self.stream:
            with self.sdk.responses.stream(**options) as stream:
                *_, last = stream
            reply = last.response
        else:
            reply = self.sdk.responses.create(**options)
        items = [item.to_dict(warnings=False) for item in reply.output]
        for item in items:
            item.pop("parsed_arguments", None)
        self.history += [i for i in items if i["type"] != "reasoning" or not self.forgetful]
        calls = [item for item in reply.output if item.type == "function_call"]
        self.call_ids = [call.call_id for call in calls]
        usage = reply.usage
        return Heard(
            reply.output_text,
            [(call.name, json.loads(call.arguments)) for call in calls],
            usage
            and (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
            reply.status,
        )

    def answer(self):
        self.history += [
            {"type": "function_call_output", "call_id": each, "output": f"Sunny {n}"}
            for n, each in enumerate(self.call_ids)
        ]


class MessagesTalk(Talk):
    library = anthropic

    def ask(self, model):
        options = {
            "model": model,
            "max_tokens": 9000,
            "system": self.system,
            "messages": self.history,
            "tools": [{"name": "weather", "input_schema": SCHEMA}],
            "thinking": {"type": "adaptive"},
        }
        if self.stream:
            with self.sdk.messages.stream(**options) as stream:
                reply = stream.get_final_message()
        else:
            reply = self.sdk.messages.create(**options)
        kept = [b for b in reply.content if b.type != "thinking" or not self.forgetful]
        self.history.append({"role": "assistant", "content": kept})
        calls = [block for block in reply.content if block.type == "tool_use"]
        self.call_ids = [call.id for call in calls]
        usage, cached = reply.usage, reply.usage.cache_read_input_tokens or 0
        return Heard(
            "".join(block.text for block in reply.content if block.type == "text"),
            [(call.name, call.input) for call in calls],
            (
                usage.input_tokens + cached + (usage.cache_creation_input_tokens or 0),
                cached,
                usage.output_tokens,
            ),
            reply.stop_reason,
        )

    def answer(self):
        self.say(
            [
                {"type": "tool_result", "tool_use_id": each, "content": f"Sunny {n}"}
                for n, each in enumerate(self.call_ids)
            ]
        )


TALKS = {"chat": ChatTalk, "responses": ResponsesTalk, "messages": MessagesTalk}
