"""Ollama's window, which is often far below its model's. It cuts a longer prompt in silence."""

import re

import aiohttp

from byline.core.conversation import ModelError, Request, Usage
from byline.llm.providers.wire import count, obj, objects, text
from byline.llm.routing.size import estimate
from byline.proxy.endpoint import Endpoint
from byline.proxy.upstream import ask

ADVICE = (
    "To give it more, start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or raise the context length "
    "in its settings."
)

_ASKING_SECONDS = 3
_LOADING_SECONDS = 300
_ENOUGH_TOKENS = 16_384
_LEAST_WINDOW = 2048
_MOST_ERROR = 2.5  # Of the estimate of a prompt's tokens, as a factor.


async def window(http: aiohttp.ClientSession, endpoint: Endpoint) -> int | None:
    """Ollama settles on a window only as it loads a model, so this has the model loaded."""
    api, name = f"{endpoint.url.removesuffix('/v1')}/api", endpoint.target.upstream

    async def loaded() -> list[int]:
        running = obj(await ask(http, endpoint, f"{api}/ps", _ASKING_SECONDS)).get("models")
        if not isinstance(running, list):
            raise ModelError("malformed", "this is not Ollama")
        names = (name.lower(), f"{name.lower()}:latest")
        ours = (it for it in objects(running) if text(it.get("name")).lower() in names)
        return [count(it.get("context_length")) for it in ours]

    try:
        if not (windows := await loaded()):
            await ask(http, endpoint, f"{api}/generate", _LOADING_SECONDS, {"model": name})
            windows = await loaded()
        if any(windows):
            return windows[0]
        # Older versions tell only what a Modelfile has set.
        shown = obj(await ask(http, endpoint, f"{api}/show", _ASKING_SECONDS, {"model": name}))
    except ModelError:  # If it matters, the call meets it too and reports it.
        return None
    found = re.search(r"^num_ctx\s+(\d{1,9})\b", text(shown.get("parameters")), re.MULTILINE)
    return int(found[1]) if found else None


def cut_prompt(request: Request, context: int | None, usage: Usage | None) -> str | None:
    """The change for the receipt, if Ollama seems to have left some of the prompt out."""
    sent, read = estimate(request), usage.prompt if usage else 0
    if context and sent > context:
        return f"Ollama may have cut the prompt of about {sent:,} tokens to its {context:,}"
    if not context and read and sent > max(_LEAST_WINDOW, _MOST_ERROR * read):
        return f"Ollama read {read:,} of about {sent:,} tokens, so it seems to have cut the prompt"
    return None


def small_window(request: Request, context: int | None) -> str | None:
    """A warning for the start of a conversation."""
    if len(request.messages) == 1 and context and context < _ENOUGH_TOKENS:
        return f"Ollama gives this model only {context:,} tokens, so it will forget quickly"
    return None
