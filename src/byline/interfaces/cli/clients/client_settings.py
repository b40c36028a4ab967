"""What each known client must be told in order to use the proxy."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from byline.llm.routing import Choice

_VARIABLE = "BYLINE_TOKEN"
# A client that has the choice speaks the lane's own dialect, so that nothing is translated.
_PI_APIS = {"responses": "openai-responses", "messages": "anthropic-messages"}
_OPENCODE_PACKAGES = {"responses": "@ai-sdk/openai", "messages": "@ai-sdk/anthropic"}
_UNKNOWN_OUTPUT = 8192


@dataclass(frozen=True)
class ProxyAccess:
    origin: str
    token: str
    name: str  # What the client is to call the model.
    choice: Choice


class ClientSettings(Struct, frozen=True):
    env: dict[str, str]
    command: str
    files: dict[str, str] = {}


def _codex(to: ProxyAccess) -> ClientSettings:
    context = to.choice.model.context
    lines = [
        f"model = {json.dumps(to.name, ensure_ascii=False)}",
        'model_provider = "byline"',
        *([f"model_context_window = {context}"] if context else []),
        "",
        "[model_providers.byline]",
        'name = "Byline"',
        f'base_url = "{to.origin}/v1"',
        f'env_key = "{_VARIABLE}"',
        'wire_api = "responses"',
    ]
    return ClientSettings(
        {_VARIABLE: to.token}, "codex", {"~/.codex/config.toml": "\n".join(lines)}
    )


def _claude_code(to: ProxyAccess) -> ClientSettings:
    env = {
        "ANTHROPIC_BASE_URL": to.origin,
        "ANTHROPIC_AUTH_TOKEN": to.token,
        "ANTHROPIC_MODEL": to.name,
    }
    if to.choice.lane.host.vendor != "anthropic":  # Or its lesser tasks would still ask for Claude.
        env |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": to.name for size in ("OPUS", "SONNET", "HAIKU")}
    return ClientSettings(env, "claude")


def _pi(to: ProxyAccess) -> ClientSettings:
    facts, dialect = to.choice.model, to.choice.lane.host.dialect
    model = {
        "id": to.name,
        "reasoning": facts.reasoning not in (None, "none"),
        "input": ["text", "image"] if facts.images else ["text"],
        "contextWindow": facts.context,
        "maxTokens": facts.max_output,
    }
    if dialect == "messages" and facts.reasoning == "adaptive":
        model["compat"] = {"forceAdaptiveThinking": True}
    provider = {
        "baseUrl": to.origin if dialect == "messages" else f"{to.origin}/v1",
        "api": _PI_APIS.get(dialect, "openai-completions"),
        "apiKey": f"${_VARIABLE}",
        "models": [{key: value for key, value in model.items() if value is not None}],
    }
    return ClientSettings(
        {_VARIABLE: to.token},
        shlex.join(["pi", "--provider", "byline", "--model", to.name]),
        {"~/.pi/agent/models.json": _written({"providers": {"byline": provider}})},
    )


def _opencode(to: ProxyAccess) -> ClientSettings:
    facts = to.choice.model
    model: dict[str, Any] = {"reasoning": facts.reasoning not in (None, "none")}
    if facts.images:
        model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    if facts.context:
        model["limit"] = {"context": facts.context, "output": facts.max_output or _UNKNOWN_OUTPUT}
    provider = {
        "name": "Byline",
        "npm": _OPENCODE_PACKAGES.get(to.choice.lane.host.dialect, "@ai-sdk/openai-compatible"),
        "options": {"baseURL": f"{to.origin}/v1", "apiKey": f"{{env:{_VARIABLE}}}"},
        "models": {to.name: model},
    }
    settings = {"model": f"byline/{to.name}", "provider": {"byline": provider}}
    return ClientSettings(
        {_VARIABLE: to.token}, "opencode", {"~/.config/opencode/opencode.json": _written(settings)}
    )


def _openai_sdk(to: ProxyAccess) -> ClientSettings:
    call = f'openai.OpenAI().responses.create(model={json.dumps(to.name)}, input="Hello")'
    env = {"OPENAI_BASE_URL": f"{to.origin}/v1", "OPENAI_API_KEY": to.token}
    return ClientSettings(
        env, shlex.join(["python", "-c", f"import openai; print({call}.output_text)"])
    )


def _anthropic_sdk(to: ProxyAccess) -> ClientSettings:
    hello = [{"role": "user", "content": "Hello"}]
    asked = f"model={json.dumps(to.name)}, max_tokens=1024, messages={json.dumps(hello)}"
    code = (
        f"import anthropic; print(anthropic.Anthropic().messages.create({asked}).content[-1].text)"
    )
    env = {"ANTHROPIC_BASE_URL": to.origin, "ANTHROPIC_API_KEY": to.token}
    return ClientSettings(env, shlex.join(["python", "-c", code]))


def _written(settings: object) -> str:
    return json.dumps(settings, indent=2)


CLIENTS: dict[str, Callable[[ProxyAccess], ClientSettings]] = {
    "codex": _codex,
    "claude-code": _claude_code,
    "pi": _pi,
    "opencode": _opencode,
    "openai-sdk": _openai_sdk,
    "anthropic-sdk": _anthropic_sdk,
}
