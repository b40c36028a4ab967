"""Token ids and log-probabilities in a Chat reply, as vLLM, SGLang and llama.cpp give them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from byline.llm.providers.wire import Json, obj, objects, text

# Each of the three passes over the fields that it does not know. The last two are llama.cpp's.
ASKING: Json = {
    "logprobs": True,
    "top_logprobs": 1,
    "return_token_ids": True,
    "return_tokens": True,
    "verbose": True,
}


class TokenIds(NamedTuple):
    """The token ids and log-probabilities in one reply."""

    prompt: list[int]
    prompt_text: str  # From a server that gives it in place of ids.
    completion: list[int]
    logprobs: list[float | None]
    spelt: str
    version: str


def read(body: Json) -> TokenIds:
    choice, verbose = next(iter(objects(body.get("choices"))), {}), obj(body.get("__verbose"))
    scored = objects(obj(choice.get("logprobs")).get("content"))
    completion = ids(choice.get("token_ids")) or ids(verbose.get("tokens"))
    said = (obj(body.get(name)).get("weight_version") for name in ("sglext", "metadata"))
    return TokenIds(
        ids(body.get("prompt_token_ids")) or ids(choice.get("prompt_token_ids")),
        text(verbose.get("prompt")),
        completion,
        _aligned(completion, scored),
        text(verbose.get("content")) or "".join(text(token.get("token")) for token in scored),
        next((str(it)[:200] for it in said if it not in (None, "default")), ""),
    )


def ids(value: Any) -> list[int]:
    is_sound = isinstance(value, list) and all(type(it) is int and it >= 0 for it in value)
    return value if is_sound else []


def _aligned(completion: list[int], scored: list[Json]) -> list[float | None]:
    if len(scored) == len(completion):
        return [*map(_logprob, scored)]
    # llama.cpp leaves out each token that ends in the middle of a character. A place is believed
    # only if it is the same whichever end the matching starts from.
    forwards = [*_matched(completion, scored)]
    backwards = [*_matched(reversed(completion), reversed(scored))][::-1]
    return [_logprob(a) if a and a is b else None for a, b in zip(forwards, backwards, strict=True)]


def _matched(completion: Iterable[int], scored: Iterable[Json]) -> Iterator[Json | None]:
    left = iter(scored)
    awaited = next(left, None)
    for token in completion:
        if awaited and awaited.get("id") == token:
            yield awaited
            awaited = next(left, None)
        else:
            yield None


def _logprob(token: Json) -> float | None:
    value = token.get("logprob")
    return float(value) if isinstance(value, int | float) else None
