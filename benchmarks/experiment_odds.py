"""Simulated experiments, each looked at after every conversation.

.venv/bin/python -m benchmarks.experiment_odds
"""

import random
from collections.abc import Callable
from statistics import quantiles

from byline.evals.experiments.figures import METRICS, finding
from byline.evals.experiments.sequences import Moments, of_difference

Draw = Callable[[random.Random], float]
RUNS, LONGEST = 1000, 5000


def coin(chance: float) -> Draw:
    return lambda dice: float(dice.random() < chance)


def skewed(dice: random.Random) -> float:
    return dice.lognormvariate(0, 1.5)


def first_finding(
    dice: random.Random, name: str, old: Draw, new: Draw, share: float, most: int
) -> tuple[int, str] | None:
    """After how many conversations the new arm, which has that share, is first called anything."""
    metric = METRICS[name]
    control, sample = Moments(metric.is_share), Moments(metric.is_share)
    for count in range(1, most + 1):
        if dice.random() < share:
            sample.add(new(dice))
        else:
            control.add(old(dice))
        found = finding(metric, of_difference(sample, control, metric.alpha))
        if found in ("better", "worse"):
            return count, found
    return None


def main() -> None:
    dice = random.Random(1)
    print(f"Equal arms: findings in {RUNS:,} experiments of {LONGEST:,} conversations")
    for name, about, draw, share in (
        ("feedback", "half up", coin(0.5), 0.5),
        ("feedback", "half up", coin(0.5), 0.1),
        ("feedback", "95% up", coin(0.95), 0.5),
        ("feedback", "95% up", coin(0.95), 0.1),
        ("errors", "2% fail", coin(0.02), 0.1),
        ("cost", "log-normal", skewed, 0.5),
        ("cost", "log-normal", skewed, 0.1),
    ):
        wrong = sum(
            bool(first_finding(dice, name, draw, draw, share, LONGEST)) for _ in range(RUNS)
        )
        print(f"  {name}, {about}, {share:.0%} to the new arm: {wrong}")
    print("Ten points apart: rated conversations until a winner (median, and 80% of the time)")
    for old, share in ((0.5, 0.5), (0.8, 0.5), (0.5, 0.1)):
        arms = coin(old), coin(old + 0.1)
        found = [first_finding(dice, "feedback", *arms, share, 10**6) for _ in range(RUNS)]
        tenths = quantiles([it[0] for it in found if it], n=10)
        wrong = sum(bool(it and it[1] == "worse") for it in found)
        print(
            f"  from {old:.0%}, {share:.0%} to the new arm: {tenths[4]:,.0f} and {tenths[7]:,.0f}, "
            f"with {wrong} the wrong way round"
        )


if __name__ == "__main__":
    main()
