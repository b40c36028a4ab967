"""Which checks apply to a model, and the most that they can cost. No I/O."""

import math

from byline.core.catalog import Price
from byline.core.conversation import Request, Usage
from byline.evals.live.prompts import Prompts
from byline.evals.live.report import CostCeiling
from byline.llm.routing import Choice
from byline.llm.routing.size import estimate

CANNOT_SEE = "the model cannot see images"

_SAFETY_FACTOR = 1.5  # On an estimate that is already high for English.
_PROVIDER_OVERHEAD = 700  # Tokens that a provider adds, such as its instructions on tools.


def why_not_stream(choice: Choice) -> str | None:
    if choice.lane.stream or choice.lane.host.always_streams:
        return None
    return "the lane has stream = false"


def why_not_image(choice: Choice) -> str | None:
    return CANNOT_SEE if choice.model.images is False else None


def promises_caching(choice: Choice) -> bool:
    """Claude caches whatever a request marks. Other providers cache when they can."""
    is_marked = choice.lane.kind == "anthropic" or bool(choice.lane.host.cache_markers)
    return choice.model.vendor == "anthropic" and is_marked


def cache_reads(choice: Choice) -> int:
    """How many calls may look for a cache hit."""
    return 1 if promises_caching(choice) else 2


def ceiling(choice: Choice, prompts: Prompts, price: Price | None) -> CostCeiling:
    first_turns = [prompts.text, prompts.tools, prompts.cache]
    if not why_not_stream(choice):
        first_turns.append(prompts.stream)
    if not why_not_image(choice):
        first_turns.append(prompts.image)
    second_turns = [prompts.tools, *[prompts.cache] * cache_reads(choice)]
    inputs = [_most_tokens(it) for it in first_turns]
    inputs += [_most_tokens(it) + prompts.max_output for it in second_turns]
    # If its reasoning is rejected, the proxy sends a call again. The refused one is not billed.
    calls = len(inputs) + (0 if choice.model.reasoning == "none" else len(second_turns))
    total = math.ceil(sum(inputs) / 1000) * 1000
    if "max_output_tokens" in choice.lane.host.refuses:
        return CostCeiling(calls, total, None, None)
    cost = sum(_most_cost(price, it, prompts.max_output) for it in inputs) if price else None
    in_cents = None if cost is None else math.ceil(cost * 100) / 100
    return CostCeiling(calls, total, len(inputs) * prompts.max_output, in_cents)


def _most_tokens(request: Request) -> int:
    return round(estimate(request) * _SAFETY_FACTOR) + _PROVIDER_OVERHEAD


def _most_cost(price: Price, prompt: int, output: int) -> float:
    """Writing to a cache can cost more than plain input."""
    return max(price.cost(Usage(prompt, 0, 0, output)), price.cost(Usage(0, 0, prompt, output)))
