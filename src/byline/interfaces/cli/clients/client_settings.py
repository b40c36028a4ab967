"""What each known client must be told in order to use the proxy."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from byline.llm.routing import Choice

_TOKEN_VARIABLE = "BYLINE_TOKEN"
# A client that has the choice speaks the lane's own dialect, so that nothing is translated.
_PI_APIS = {"responses": "openai-responses", "messages": "anthropic-messages"}
_OPENCODE_PACKAGES = {"responses": "@ai-sdk/openai", "messages": "@ai-sdk/anthropic"}
_UNKNOWN_OUTPUT = 8192


@dataclass(frozen=True)
class ProxyAccess:
    """Where the proxy is, and the token and the model that a client is to use."""

    origin: str
    token: str
    name: str  # What the client is to call the model.
    choice: Choice


class ClientSettings(Struct, frozen=True):
    """A client's variables, the command that starts it, and its files by their paths."""

    env: dict[str, str]
    command: str
    files: dict[str, str] = {}


def _codex(access: ProxyAccess) -> ClientSettings:
    context = access.choice.model.context
    lines = [
        f"model = {json.dumps(access.name, ensure_ascii=False)}",
        'model_provider = "byline"',
        *([f"model_context_window = {context}"] if context else []),
        "",
        "[model_providers.byline]",
        'name = "Byline"',
        f'base_url = "{access.origin}/v1"',
        f'env_key = "{_TOKEN_VARIABLE}"',
        'wire_api = "responses"',
    ]
    return ClientSettings(
        {_TOKEN_VARIABLE: access.token}, "codex", {"~/.codex/config.toml": "\n".join(lines)}
    )


def _claude_code(access: ProxyAccess) -> ClientSettings:
    env = {
        "ANTHROPIC_BASE_URL": access.origin,
        "ANTHROPIC_AUTH_TOKEN": access.token,
        "ANTHROPIC_MODEL": access.name,
    }
    if access.choice.lane.host.vendor != "anthropic":  # Or its side tasks ask for Claude.
        env |= {
            f"ANTHROPIC_DEFAULT_{size}_MODEL": access.name for size in ("OPUS", "SONNET", "HAIKU")
        }
    return ClientSettings(env, "claude")


def _pi(access: ProxyAccess) -> ClientSettings:
    facts, dialect = access.choice.model, access.choice.lane.host.dialect
    model = {
        "id": access.name,
        "reasoning": facts.reasoning not in (None, "none"),
        "input": ["text", "image"] if facts.images else ["text"],
        "contextWindow": facts.context,
        "maxTokens": facts.max_output,
    }
    if dialect == "messages" and facts.reasoning == "adaptive":
        model["compat"] = {"forceAdaptiveThinking": True}
    provider = {
        "baseUrl": access.origin if dialect == "messages" else f"{access.origin}/v1",
        "api": _PI_APIS.get(dialect, "openai-completions"),
        "apiKey": f"${_TOKEN_VARIABLE}",
        "models": [{key: value for key, value in model.items() if value is not None}],
    }
    return ClientSettings(
        {_TOKEN_VARIABLE: access.token},
        shlex.join(["pi", "--provider", "byline", "--model", access.name]),
        {"~/.pi/agent/models.json": _as_json({"providers": {"byline": provider}})},
    )


def _opencode(access: ProxyAccess) -> ClientSettings:
    facts = access.choice.model
    model: dict[str, Any] = {"reasoning": facts.reasoning not in (None, "none")}
    if facts.images:
        model["modalities"] = {"input": ["text", "image"], "output": ["text"]}
    if facts.context:
        model["limit"] = {"context": facts.context, "output": facts.max_output or _UNKNOWN_OUTPUT}
    provider = {
        "name": "Byline",
        "npm": _OPENCODE_PACKAGES.get(access.choice.lane.host.dialect, "@ai-sdk/openai-compatible"),
        "options": {"baseURL": f"{access.origin}/v1", "apiKey": f"{{env:{_TOKEN_VARIABLE}}}"},
        "models": {access.name: model},
    }
    settings = {"model": f"byline/{access.name}", "provider": {"byline": provider}}
    return ClientSettings(
        {_TOKEN_VARIABLE: access.token},
        "opencode",
        {"~/.config/opencode/opencode.json": _as_json(settings)},
    )


def _openai_sdk(access: ProxyAccess) -> ClientSettings:
    call = f'openai.OpenAI().responses.create(model={json.dumps(access.name)}, input="Hello")'
    env = {"OPENAI_BASE_URL": f"{access.origin}/v1", "OPENAI_API_KEY": access.token}
    return ClientSettings(
        env, shlex.join(["python", "-c", f"import openai; print({call}.output_text)"])
    )


def _anthropic_sdk(access: ProxyAccess) -> ClientSettings:
    hello = [{"role": "user", "content": "Hello"}]
    arguments = f"model={json.dumps(access.name)}, max_tokens=1024, messages={json.dumps(hello)}"
    call = f"anthropic.Anthropic().messages.create({arguments})"
    code = f"import anthropic; print({call}.content[-1].text)"
    env = {"ANTHROPIC_BASE_URL": access.origin, "ANTHROPIC_API_KEY": access.token}
    return ClientSettings(env, shlex.join(["python", "-c", code]))


def _as_json(settings: object) -> str:
    return json.dumps(settings, indent=2)


CLIENTS: dict[str, Callable[[ProxyAccess], ClientSettings]] = {
    "codex": _codex,
    "claude-code": _claude_code,
    "pi": _pi,
    "opencode": _opencode,
    "openai-sdk": _openai_sdk,
    "anthropic-sdk": _anthropic_sdk,
}
