"""What one arm did in one conversation, as a number for each metric. No I/O."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from byline.store.ledger.experiments import Calls, Place

FAIR = 0.5  # The share of preferences that an arm wins against its equal.


class ArmTally(NamedTuple):
    """One arm's counts and metrics in one conversation."""

    conversation: str
    calls: int
    answers: int
    fallbacks: int
    cut: int
    values: dict[str, float]  # By metric. One that the conversation says nothing of is left out.
    failures: int = 0  # Calls that it failed, or that a fallback had to answer.
    mismatches: int = 0


def tally(
    place: Place,
    calls: Sequence[Calls],
    is_own: Callable[[str], bool],
    rating: float | None,
    wins: Sequence[bool],
) -> ArmTally:
    """`is_own` tells the arm's model from a fallback. `wins` are those against the control."""
    answered = [it for it in calls if it.ending == "ok"]
    answers, cut = _number(answered), _number([it for it in calls if it.ending == "cut"])
    fallbacks = _number([it for it in answered if not (it.by_rule or is_own(it.model))])
    errors = _number([it for it in calls if it.ending == "error" and is_own(it.model)])
    # An arm that is passed over makes no call, and has failed as surely as one that does.
    failures, tool_calls = max(errors, fallbacks), sum(it.tool_calls for it in answered)

    values = {} if rating is None else {"feedback": rating}
    if wins:
        values["preference"] = fmean(wins)
    if tool_calls:
        values["validity"] = 1 - sum(it.invalid_tool_calls for it in answered) / tool_calls
    if asked := answers - fallbacks + failures:
        values["errors"] = failures / asked
    if answers and not (place.is_shadow and cut):  # With a copy missing, it would look cheaper.
        values["latency"] = sum(it.milliseconds for it in answered) / answers
        if not any(it.unpriced for it in answered):
            values["cost"] = sum(it.cost for it in calls)
    mismatches = sum(it.mismatches for it in answered if is_own(it.model) and not it.by_rule)
    counts = _number(calls), answers, fallbacks, cut
    return ArmTally(place.conversation, *counts, values, failures, mismatches)


def _number(calls: Sequence[Calls]) -> int:
    return sum(it.number for it in calls)
