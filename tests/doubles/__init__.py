"""Providers on loopback, which reject what the real ones are documented to reject."""

from tests.doubles import chat
from tests.doubles.chat import ChatDouble
from tests.doubles.codex import CodexDouble
from tests.doubles.gemini import GeminiDouble
from tests.doubles.messages import MessagesDouble
from tests.doubles.provider import Turn, bash, call, refusal
from tests.doubles.responses import AzureDouble, ResponsesDouble

DOUBLES = {
    "anthropic": MessagesDouble,
    "openai": ResponsesDouble,
    "azure": AzureDouble,
    "codex": CodexDouble,
    "gemini": GeminiDouble,
    "moonshot": ChatDouble,
    "fireworks": chat.FireworksDouble,
    "deepseek": chat.DeepSeekDouble,
    "mistral": chat.MistralDouble,
    "openrouter": chat.OpenRouterDouble,
    "ollama": chat.OllamaDouble,
}
ONE_OF_EACH_DIALECT = ("anthropic", "openai", "moonshot", "gemini")

__all__ = [
    "DOUBLES", "ONE_OF_EACH_DIALECT", "ChatDouble", "MessagesDouble", "ResponsesDouble",
    "Turn", "bash", "call", "refusal",
]  # fmt: skip
