"""When Claude refuses to think on a budget. Relayed and translated requests share these rules."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from byline.llm.providers.effort import BUDGETS
from byline.llm.providers.limits import THINKING_OFF_FOR_TOOL

M = TypeVar("M")


def first_reply_of_turn(
    messages: Sequence[M], is_reply: Callable[[M], bool], starts_turn: Callable[[M], bool]
) -> M | None:
    """The reply that opened the tool loop under way, if one is."""
    first = None
    for message in reversed(messages):
        if is_reply(message):
            first = message
        elif starts_turn(message):
            break
    return first


def why_not_think(*, began_without: bool, budget: int | None, forces_tool: bool) -> str | None:
    """The change for the receipt, if thinking has to be turned off."""
    if began_without:
        return "turned thinking off until this turn ends, since it began without"
    if budget is not None and budget < BUDGETS["minimal"]:
        return "turned thinking off, since the output limit leaves no room for it"
    if forces_tool:
        return THINKING_OFF_FOR_TOOL
    return None
