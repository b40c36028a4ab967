"""From each conversation's tally to the figures of an experiment's report. No I/O."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from byline.core.text import plural
from byline.evals.experiments import sequences
from byline.evals.experiments.sequences import Interval, Moments
from byline.evals.experiments.tallies import FAIR, ArmTally

Finding = Literal["better", "worse", "unclear", "not enough data"]
Problem = Literal["mismatch", "failing"]


class Metric(NamedTuple):
    """One measure by which arms are compared."""

    title: str
    is_share: bool
    more_is_better: bool
    alpha: float  # They sum to 5%, so that all of a report's findings hold together.


METRICS = {
    "feedback": Metric("Thumbs and scores", True, True, 0.024),
    "preference": Metric("Preferred to the control", True, True, 0.01),
    "validity": Metric("Valid tool calls", True, True, 0.004),
    "errors": Metric("Failed calls", True, False, 0.004),
    "latency": Metric("Time for a call", False, False, 0.004),
    "cost": Metric("Cost of a conversation", False, False, 0.004),
}
_MOST_FAILURES = 0.1  # Of a winner's calls.
_FEW_FAILURES = 3  # Fewer say nothing of an arm, unless they are most of its calls.


class Figure(Struct, frozen=True):
    """One metric of one arm. With `Arm` and `ExperimentReport`, a report's public JSON."""

    conversations: int
    mean: float | None
    interval: Interval | None
    # Against the control, which has neither:
    difference: Interval | None = None
    finding: Finding | None = None


class Arm(Struct, frozen=True):
    """One arm's counts and figures in a report."""

    arm: str
    shadow: bool
    conversations: int
    calls: int
    answers: int
    fallbacks: int  # Those of the answers that another model gave.
    cut: int  # Calls that were refused or cancelled.
    metrics: dict[str, Figure]
    failures: int  # Calls that it failed, or that a fallback had to answer.
    mismatches: int  # Its own answers that had another model's fingerprints.
    problem: Problem | None  # Why it cannot win.


class ExperimentReport(Struct, frozen=True):
    """An experiment's arms, and the conclusion that is drawn from them."""

    experiment: str
    running: bool
    control: str
    winner: str | None
    conclusion: str
    arms: list[Arm]
    next_step: str
    ratings_needed: int | None  # Rated conversations, roughly. None if more would settle nothing.
    cost_comparison: str | None
    warnings: list[str]


def sum_up(
    name: str,
    is_shadow: bool,
    own: Sequence[ArmTally],
    control: Sequence[ArmTally] | None,
    rivals: int,
) -> Arm:
    """`rivals` is the number of arms that are set against the control."""
    names = ("calls", "answers", "fallbacks", "cut", "failures", "mismatches")
    calls, answers, fallbacks, cut, failures, mismatches = (
        sum(getattr(it, count) for it in own) for count in names
    )
    metrics = {it: _figure(it, own, control, METRICS[it].alpha / max(rivals, 1)) for it in METRICS}
    failed = failures / (answers - fallbacks + failures) if failures else 0
    problem: Problem | None = None
    if mismatches:
        problem = "mismatch"
    elif failed > (_MOST_FAILURES if failures >= _FEW_FAILURES else 0.5):
        problem = "failing"
    counts = len(own), calls, answers, fallbacks, cut
    return Arm(name, is_shadow, *counts, metrics, failures, mismatches, problem)


def finding(metric: Metric, difference: Interval | None) -> Finding:
    if difference is None:
        return "not enough data"
    if difference.low <= 0 <= difference.high:
        return "unclear"
    return "better" if (difference.low > 0) == metric.more_is_better else "worse"


def conclude(arms: Sequence[Arm]) -> tuple[str | None, str]:
    """The winner, and the same in words. Only what people said can name one."""
    control, *rivals = arms
    problems = [problem_in_words(it) for it in arms if it.problem]
    rivals = [it for it in rivals if not it.problem]
    said = [{it.metrics[name].finding for name in ("feedback", "preference")} for it in rivals]
    clear = [found & {"better", "worse"} for found in said]
    winner = None
    if better := [it for it, found in zip(rivals, clear, strict=True) if found == {"better"}]:
        winner = max(better, key=lambda it: it.metrics["feedback"].mean or 0).arm
        words = f"{winner} gets better feedback than {control.arm}."
        if others := [it.arm for it in better if it.arm != winner]:
            words += f" So does {' and '.join(others)}."
    elif problems and (control.problem or not rivals):
        words = "There is no winner."
    elif rivals and all(found == {"worse"} for found in clear):
        winner = control.arm
        words = f"{winner} gets better feedback than {' and '.join(it.arm for it in rivals)}."
    elif any(found - {"not enough data"} for found in said):
        words = "There is not enough data to name a winner by feedback."
    else:
        words = (
            f"There is not enough data: an arm needs feedback on {sequences.LEAST} conversations "
            "before it can be compared."
        )
    return winner, " ".join([words, *problems])


def problem_in_words(arm: Arm) -> str:
    own = arm.answers - arm.fallbacks
    if arm.problem == "mismatch":
        return (
            f"{arm.arm} cannot win: {arm.mismatches:,} of its {plural(own, 'answer')} had the "
            "fingerprints of another model."
        )
    words = f"{arm.arm} fails: it did not answer {arm.failures:,} of its "
    words += plural(own + arm.failures, "call")
    if arm.fallbacks:
        words += f", and fallbacks gave {arm.fallbacks / arm.answers:.0%} of its answers"
    return f"{words}."


def _figure(
    name: str, own: Sequence[ArmTally], control: Sequence[ArmTally] | None, alpha: float
) -> Figure:
    metric, values = METRICS[name], _values(name, own)
    sample = _moments(metric, values)
    interval = sequences.of_mean(sample, alpha)
    if control is None:
        difference, seen = None, [*values.values()]
    elif name == "preference":
        difference = Interval(interval.low - FAIR, interval.high - FAIR) if interval else None
        difference, seen = _within(difference, -FAIR, FAIR), [*values.values()]
    else:
        others = _values(name, control)
        baseline, seen = _moments(metric, others), [*values.values(), *others.values()]
        # One who rates an answer beside its shadow tends to raise one as they lower the other.
        shared = values.keys() & others.keys()
        products = sum((values[it] - sample.mean) * (others[it] - baseline.mean) for it in shared)
        covariance = products / (len(values) * len(others)) if shared else 0
        difference = sequences.of_difference(sample, baseline, alpha, covariance)
    if metric.is_share and all(0 <= it <= 1 for it in seen):
        interval, difference = _within(interval, 0, 1), _within(difference, -1, 1)
    elif not metric.is_share:
        interval = _within(interval, 0, float("inf"))
    found = None if control is None else finding(metric, difference)
    return Figure(sample.count, sample.mean if values else None, interval, difference, found)


def _within(interval: Interval | None, low: float, high: float) -> Interval | None:
    return Interval(max(interval.low, low), min(interval.high, high)) if interval else None


def _values(name: str, tallies: Sequence[ArmTally]) -> dict[str, float]:
    return {it.conversation: it.values[name] for it in tallies if name in it.values}


def _moments(metric: Metric, values: Mapping[str, float]) -> Moments:
    moments = Moments(metric.is_share)
    for value in values.values():
        moments.add(value)
    return moments
