"""What a probe sends to one model, and what that can cost. No I/O."""

import math

from msgspec import Struct

from byline.core.config import Settings
from byline.core.conversation import Message, Request, Text, Usage
from byline.core.errors import UsageError
from byline.llm.fingerprints.probing.table import PHRASES_TO_A_TEXT, built_in_table
from byline.llm.routing import Choice, resolve
from byline.llm.routing.names import members

ROOMY_OUTPUT = 1100  # For a lane that demands more than Claude's least thinking budget, 1,024.

_PLAIN_OUTPUT = 16  # The least that the Responses API takes.
_REASONING_OUTPUT = 128
_ROUNDS = 3  # Fresh texts, those again, and an earlier probe's.
_SPARE_CALLS = 2  # One with more room for output, and one without streaming.
_TEMPLATE_TOKENS = 300  # Allowed for what a lane adds. SmolLM3's template is among the longest.
_USUAL_INPUT = 60


class ProbeCost(Struct, frozen=True):
    """What a probe usually takes, and the most that it can."""

    model: str
    usual_calls: int
    usual_cost: float | None  # US dollars. None if the price is unknown.
    calls: int
    input_tokens: int
    output_tokens: int | None  # None if the lane takes no limit on output.
    cost: float | None  # None if the price or the output is unknown.
    sentence: str


def one_model(name: str, settings: Settings) -> Choice:
    """Only a route falls back, so refusing routes keeps a probe on the model that was named."""
    choice = resolve(name, settings)
    if choice.route:
        held = dict.fromkeys(it.name for it in members(choice.route, settings))
        raise UsageError(
            f"{choice.route} is a route, which holds {', '.join(held)}. Probe one of those."
        )
    return choice


def request_for(text: str, choice: Choice) -> Request:
    """With no system prompt and no tools, and as little thinking as the model allows."""
    # A server that is not known to take an effort may refuse one.
    is_known_to_reason = choice.model.reasoning not in (None, "none")
    return Request(
        (Message("user", (Text(text),)),),
        max_output=_output_limit(choice),
        effort="none" if is_known_to_reason else None,
        thinks=False,
    )


def output_allowance(choice: Choice) -> int:
    """For a whole probe, which stops rather than go past it."""
    return _most_calls() * _output_limit(choice) + ROOMY_OUTPUT


def cost_of(choice: Choice) -> ProbeCost:
    table, price, calls = built_in_table(), choice.price(), _most_calls()
    usual_calls = len(table.phrases)
    longest = max(max(it) for pool in table.phrases.values() for it in pool.values())
    prompts = calls * (PHRASES_TO_A_TEXT * longest + _TEMPLATE_TOKENS)
    output = None if "max_output_tokens" in choice.lane.host.refuses else output_allowance(choice)
    usual = most = None
    if price:
        usual = usual_calls * price.cost(Usage(_USUAL_INPUT, 0, 0, _output_limit(choice) // 2))
    if price and output:  # Writing to a cache can cost more than plain input.
        most = max(
            price.cost(Usage(prompts, 0, 0, output)), price.cost(Usage(0, 0, prompts, output))
        )
        most = math.ceil(most * 100) / 100
    sentence = (
        f"This sends {choice.name} {usual_calls} tiny calls, or up to {calls} if its counts are "
        f"unclear, with made-up texts and nothing of yours. {_price_in_words(usual, most)}"
    )
    if choice.lane.kind == "local":
        sentence += " The model is downloaded first, if it is not here yet."
    elif most is None and output:
        sentence += f" It takes at most {prompts:,} tokens in and {output:,} out."
    return ProbeCost(choice.name, usual_calls, usual, calls, prompts, output, most, sentence)


def _price_in_words(usual: float | None, most: float | None) -> str:
    if usual is None:
        return "Its price, and so the cost, is unknown."
    if not usual:
        return "That costs nothing."
    about = f"That costs about ${max(usual, 0.0001):.4f}"
    if most is None:
        return f"{about}, but the lane takes no limit on output."
    return f"{about}, and at most ${most:,.2f}."


def _most_calls() -> int:
    return _ROUNDS * len(built_in_table().phrases) + _SPARE_CALLS


def _output_limit(choice: Choice) -> int:
    return _PLAIN_OUTPUT if choice.model.reasoning == "none" else _REASONING_OUTPUT
