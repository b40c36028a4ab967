"""What a report says to do next, and what its arms cost against each other. No I/O."""

from collections.abc import Mapping, Sequence

from byline.core.config.settings import Route
from byline.evals.experiments import wording
from byline.evals.experiments.figures import Arm
from byline.evals.experiments.forecast import Forecast


def after_the_end(winner: str | None, routes: Mapping[str, Route]) -> str:
    if not winner or winner in routes:
        return "To learn more, start another experiment."
    if using := [name for name, route in routes.items() if route.models[0] == winner]:
        return f"Nothing is left to do: {winner} comes first in the route {using[0]}."
    return f"To use {winner}, put it first in a route."


def next_step(arms: Sequence[Arm], winner: str | None, route: str, needed: Forecast | None) -> str:
    if winner == route:
        return f"End the experiment, and keep the route {route} as it is."
    if winner:
        return f"End the experiment, and use {winner} on the route {route}."
    steps = []
    for arm in arms:
        if arm.problem == "mismatch":
            steps.append(f"Take {arm.arm} out, or ask its provider what it is serving.")
        elif arm.problem:
            steps.append(f"Mend {arm.arm} or take it out. Its receipts say why it fails.")
    if steps:
        return " ".join([*steps, *([_keep_rating(needed)] if needed and needed.more else [])])
    for arm in arms:
        if {arm.metrics[it].finding for it in ("feedback", "preference")} == {"better", "worse"}:
            return (
                f"The thumbs and the preferences disagree on {arm.arm}. Read some of its answers."
            )
    if needed is None:
        return "An arm gets too few conversations ever to be compared. Give it more weight."
    if not needed.more:
        size = wording.amount("feedback", needed.difference)
        return f"Their ratings differ by less than {size}. End it, and choose by cost or speed."
    if not any(arm.conversations for arm in arms):
        return f"Begin conversations on the route {route}. {_keep_rating(needed)}"
    return _keep_rating(needed)


def _keep_rating(needed: Forecast) -> str:
    size = wording.amount("feedback", needed.difference)
    return (
        f"Rate the answers: about {needed.more:,} more rated conversations would show a "
        f"difference of {size}."
    )


def cost_comparison(arms: Sequence[Arm], winner: str | None) -> str | None:
    """The winner against the rest, or with none, the rest against the control."""
    if winner:
        best = next(it for it in arms if it.arm == winner)
        pairs = [(best, it) for it in arms if it is not best]
    else:
        pairs = [(it, arms[0]) for it in arms[1:]]
    # What a failing arm's conversations cost is what its fallbacks charge.
    usable = [pair for pair in pairs if all(it.answers and it.problem != "failing" for it in pair)]
    return " ".join(_against(*pair) for pair in usable) or None


def _against(arm: Arm, other: Arm) -> str:
    ours, theirs = arm.metrics["cost"].mean, other.metrics["cost"].mean
    if ours is None or theirs is None:
        unknown = " and ".join(it.arm for it in (arm, other) if it.metrics["cost"].mean is None)
        return f"Costs cannot be compared, since no conversation of {unknown} has a known cost."
    words = (
        f"{arm.arm} costs {wording.amount('cost', ours)} a conversation, against "
        f"{wording.amount('cost', theirs)} for {other.arm}"
    )
    if not (ours and theirs):
        return f"{words}."
    if (ratio := ours / theirs) >= 2:
        return f"{words}: {ratio:,.1f} times as much."
    if abs(ratio - 1) < 0.01:
        return f"{words}: about the same."
    return f"{words}: {min(abs(ratio - 1), 0.99):.0%} {'more' if ratio > 1 else 'less'}."
