"""What a call cost, and for budgets, what it could cost or may have."""

from byline.core.catalog import Price
from byline.core.conversation import Failure, Reply, Usage
from byline.llm.routing.names import Choice

# Denser than almost any text, since a budget must err on the safe side.
_BYTES_PER_TOKEN = 2
_UNKNOWN_OUTPUT = 128_000


def maximum(
    choice: Choice, price: Price | None, request_bytes: int, max_output: int | None
) -> float | None:
    if price is None:
        return 0 if choice.lane.first_party else None
    prompt = min(request_bytes // _BYTES_PER_TOKEN, choice.model.context or request_bytes)
    output = max_output or choice.model.max_output or _UNKNOWN_OUTPUT
    return max(price.cost(Usage(prompt, 0, 0, output)), price.cost(Usage(0, 0, prompt, output)))


def cost(price: Price | None, usage: Usage | None, outcome: Reply | Failure) -> float | None:
    if _turned_away(outcome) or (price and not price.input and not price.output):
        return 0.0
    return price.cost(usage) if price and usage else None


def unreported(
    price: Price | None, usage: Usage | None, outcome: Reply | Failure, sent: int, received: int
) -> float:
    """A guess, from the bytes each way, at what a call cost beyond what the provider reported."""
    if price is None or _turned_away(outcome) or (usage and isinstance(outcome, Reply)):
        return 0
    if isinstance(outcome, Failure) and outcome.detail and not received:
        return 0  # The provider's own error in place of an answer, though under HTTP 200.
    prompt = 0 if usage and usage.prompt else sent // _BYTES_PER_TOKEN
    output = max(received // _BYTES_PER_TOKEN - (usage.output if usage else 0), 0)
    return price.cost(Usage(prompt, 0, 0, output))


def _turned_away(outcome: Reply | Failure) -> bool:
    return isinstance(outcome, Failure) and bool(outcome.status or outcome.kind == "unreachable")
