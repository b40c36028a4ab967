"""How hard to think: a word for some models, and a number of tokens for others."""

from collections.abc import Sequence

BUDGETS = {
    "none": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 32768,
}


def budget_for(effort: str | None, max_output: int) -> int:
    """At most half of the output, so that some is left for the answer."""
    return min(BUDGETS.get(effort or "", BUDGETS["medium"]), max_output // 2)


def effort_for(budget: int) -> str:
    return min(("low", "medium", "high"), key=lambda effort: abs(BUDGETS[effort] - budget))


def nearest(effort: str, offered: Sequence[str]) -> str | None:
    """The closest of `offered`. Some thinking never becomes none."""
    if effort not in BUDGETS:
        return None
    thinking = [other for other in offered if other != "none" or effort == "none"]
    return min(thinking, key=lambda other: abs(BUDGETS[other] - BUDGETS[effort]))
