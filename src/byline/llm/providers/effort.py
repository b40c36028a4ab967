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
    """The closest of `offered`, with ties going towards "high". Thinking never becomes none."""
    ranks = list(BUDGETS)
    thinking = [it for it in offered if it in ranks and (it != "none" or effort == "none")]
    if effort not in ranks or not thinking:
        return None

    def distances(other: str) -> tuple[int, int]:
        rank = ranks.index(other)
        return abs(rank - ranks.index(effort)), abs(rank - ranks.index("high"))

    return min(thinking, key=distances)
