"""What a report concludes and advises, and running an experiment from the terminal."""

import random
import tomllib

import pytest

from byline.evals.experiments.figures import METRICS, conclude, sum_up
from byline.evals.experiments.forecast import Sample, forecast
from byline.evals.experiments.sequences import Interval
from byline.evals.experiments.tallies import ArmTally
from tests.evals.experiments.configs import ROUTE, A, B, C, shadowed, trial
from tests.evals.experiments.records import MISMATCH, in_arm, store

pytestmark = pytest.mark.slow

LANES = "".join(f'[lanes.{it}]\nkind = "ollama"\n' for it in "abc")


@pytest.fixture
def report(home, cli):
    def of(calls, settings=None):
        home.root.mkdir(exist_ok=True)
        home.config.write_text(LANES + (settings or trial({A: 1, B: 1})))
        store(home, calls)
        return cli("experiment", "report", "--json").rows[0]

    return of


def arm(name, count, rating, **fields):
    return [in_arm(name, rating, **fields) for _ in range(count)]


@pytest.mark.parametrize("wrong", [56, 1])
def test_an_arm_with_another_models_fingerprints_is_not_crowned(report, cli, wrong):
    found = report(arm(A, 56, "down") + arm(B, wrong, "up", **MISMATCH) + arm(B, 56 - wrong, "up"))
    assert (found["winner"], found["arms"][1]["mismatches"]) == (None, wrong)
    assert f"{B} cannot win: {wrong} of its 56 answers" in cli("experiment", "report").stdout
    assert "no winner" in cli("experiment", "end", "trial", "--use-winner", status=2).stderr
    assert [it["mismatches"] for it in cli("usage", "--by", "lane", "--json").rows] == [0, wrong]
    assert "MISMATCHES" in cli("usage").stdout and "MISMATCH in" in cli("models").stdout
    for target in ("b", "openai"):  # The second is whose fingerprints they are.
        seen = cli("seen", "--by", target)
        assert f"from {B} had the fingerprints of another model" in seen.stderr
        assert "could not be examined: 56" in seen.stdout


def test_an_arm_that_fails_is_said_to_and_gets_none_of_its_fallbacks_thumbs(report, cli):
    found = report(arm(A, 5, "down") + arm(B, 5, "up", model=C))
    failing = found["arms"][1]
    assert (failing["problem"], failing["metrics"]["feedback"]["conversations"]) == ("failing", 0)
    assert f"{B} fails: it did not answer 5 of its 5 calls" in found["conclusion"]
    assert found["warnings"][0].startswith("5 ratings did not count")
    assert found["next_step"].startswith(f"Mend {B}") and found["cost_comparison"] is None
    assert "not enough data" not in cli("experiment", "report").stdout


def test_a_fallbacks_answer_wins_no_preference(report, home, cli):
    report([], shadowed(A, B))
    (real,) = store(home, [in_arm("smart", model=A, conversation="c")])
    (copy,) = store(home, [in_arm(B, model=C, conversation="c", copies=real)])
    cli("feedback", copy, "--over", real)
    (found,) = cli("experiment", "report", "--json").rows
    assert found["arms"][1]["metrics"]["preference"]["conversations"] == 0


def test_a_sound_arm_can_win_beside_one_that_cannot():
    def tallies(rating, mismatches=0):
        return [
            ArmTally(str(n), 1, 1, 0, 0, {"feedback": rating}, 0, mismatches) for n in range(99)
        ]

    control = tallies(0)
    rivals = [
        sum_up("x", False, tallies(1, 1), control, 2),
        sum_up("y", False, tallies(0.9), control, 2),
    ]
    assert conclude([sum_up("c", False, control, None, 2), *rivals])[0] == "y"


def test_the_winner_has_a_price_and_can_be_used(report, home, cli):
    weighted = trial({A: 1, B: 1}).replace(ROUTE, f'{ROUTE}weights = {{ "{C}" = 1 }}\n')
    found = report(arm(A, 40, "down") + arm(B, 40, "up", cost=0.03), weighted)
    assert found["cost_comparison"] == (
        f"{B} costs $0.0300 a conversation, against $0.0100 for {A}: 3.0 times as much."
    )
    assert found["next_step"] == f"End the experiment, and use {B} on the route smart."
    cli("experiment", "end", "trial", "--use-winner")
    written = tomllib.loads(home.config.read_text())
    assert written["routes"]["smart"] == {"models": [B, C]} and not written.get("experiments")
    assert "already" in cli("experiment", "start", "trial", A, B, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["x", A], "Name two"),
        (["x", A, A.upper()], "twice"),
        (["x y", A, B], "needs a name"),
        (["x", f"{A}=nan", B], "must be a number"),
        (["x", f"{A}=0", f"{B}=0"], "above 0"),
        (["x", f"{A},{B}", C], "not one model"),
        (["x", A, "smart"], "is a route"),
        (["x", A, "nowhere/m"], "nowhere"),
        (["x", A, B, "--route", "smart"], "End that first"),
        (["x", A, B, "--route", "smrt"], "Did you mean smart"),
        (["smart", A, B], "cannot be called"),
    ],
)
def test_a_wrong_design_is_refused(home, cli, arguments, problem):
    home.root.mkdir(exist_ok=True)
    home.config.write_text(before := LANES + trial({A: 1, B: 1}))
    assert problem in cli("experiment", "start", *arguments, status=2).stderr
    assert home.config.read_text() == before


def test_a_score_on_another_scale_does_not_outweigh_the_thumbs(report):
    found = report(arm(A, 4, "up") + arm(B, 3, "down") + arm(B, 1, 80.0))
    assert found["arms"][1]["metrics"]["feedback"]["mean"] == 0.25
    assert "1 score outside 0 to 1" in found["warnings"][0]
    found = report(arm(A, 20, 60.0) + arm(B, 20, 80.0))
    assert [it["metrics"]["feedback"]["mean"] for it in found["arms"]] == [60, 80]
    assert "7 thumbs did not count" in found["warnings"][0]


def test_the_ratings_needed_are_about_those_that_it_takes(report):
    # benchmarks/experiment_odds.py measures medians of 900 and, at 90:10, of 2,610.
    assert 900 <= report([])["ratings_needed"] <= 1200
    assert 2600 <= report([], trial({A: 9, B: 1}))["ratings_needed"] <= 3400
    assert report([], trial({A: 1, B: 0}))["ratings_needed"] is None
    found = report(arm(A, 20, "down") + arm(B, 20, "up"))
    assert found["ratings_needed"] == 20 and "about 20 more" in found["next_step"]
    even = Sample([0, 1] * 1000, 0.5)
    assert forecast(even, even, METRICS["feedback"].alpha, Interval(-0.05, 0.05)).more == 0


def test_equal_arms_have_no_winner_though_one_loses_some_ratings_to_its_fallback():
    dice, winners = random.Random(0), 0

    def conversation(number, failing):
        if dice.random() < failing:
            return ArmTally(str(number), 1, 1, 1, 0, {}, 1)
        return ArmTally(str(number), 1, 1, 0, 0, {"feedback": float(dice.random() < 0.6)})

    for _ in range(60):
        old, new = (
            [conversation(n, 0) for n in range(400)],
            [conversation(~n, 0.05) for n in range(400)],
        )
        looks = (
            [sum_up("a", False, old[:n], None, 1), sum_up("b", False, new[:n], old[:n], 1)]
            for n in range(40, 401, 40)
        )
        winners += any(conclude(arms)[0] for arms in looks)
    assert winners <= 3
