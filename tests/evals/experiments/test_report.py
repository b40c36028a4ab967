import random

import pytest

from benchmarks.experiment_odds import coin, first_finding
from byline.evals.experiments.figures import conclude, sum_up
from byline.evals.experiments.tallies import ArmTally, tally
from byline.store.ledger.experiments import Calls, Place
from tests.doubles import refusal
from tests.evals.experiments.configs import A, B, C, shadowed, trial
from tests.proxy.harness import hello


def rated(conversation, **values):
    return ArmTally(str(conversation), 1, 1, 0, 0, values)


def ask(gateway, session):
    return gateway.send("chat", hello("chat", "smart"), {"x-byline-session": session}).headers


@pytest.mark.slow
def test_equal_arms_rarely_have_a_winner_however_often_one_looks():
    dice = random.Random(0)
    found = [first_finding(dice, "feedback", coin(0.5), coin(0.5), 0.5, 1000) for _ in range(1000)]
    assert sum(map(bool, found)) <= 50


@pytest.mark.slow
def test_a_ten_point_difference_is_found_and_in_the_right_direction():
    dice = random.Random(0)
    found = [first_finding(dice, "feedback", coin(0.5), coin(0.6), 0.5, 3000) for _ in range(60)]
    assert [it[1] for it in found if it].count("better") >= 57


def test_thumbs_that_pull_apart_in_one_conversation_are_not_counted_twice():
    wins = [float(n % 100 < 55) for n in range(700)]
    shadow = [rated(n, feedback=it) for n, it in enumerate(wins)]
    paired = [rated(n, feedback=1 - it) for n, it in enumerate(wins)]
    apart = [rated(-n - 1, feedback=1 - it) for n, it in enumerate(wins)]
    assert sum_up("s", True, shadow, apart, 1).metrics["feedback"].finding == "better"
    assert sum_up("s", True, shadow, paired, 1).metrics["feedback"].finding == "unclear"


@pytest.mark.parametrize(("share", "winner"), [(0.5, None), (0.9, "s"), (0.1, "c")])
def test_preferences_alone_can_name_a_winner(share, winner):
    control = [rated(n) for n in range(100)]
    shadow = [rated(n, preference=float(n < 100 * share)) for n in range(100)]
    arms = [sum_up("c", False, control, None, 1), sum_up("s", True, shadow, control, 1)]
    assert conclude(arms)[0] == winner


def test_no_cost_is_claimed_for_calls_that_are_unpriced_failed_or_missing():
    def metrics(*calls):
        made = [Calls("m", False, ending, 1, 0, 0, 9, 0, unpriced) for ending, unpriced in calls]
        return set(tally(Place("c", "m", True), made, lambda _: True, None, ()).values)

    assert metrics(("ok", 0)) == {"errors", "latency", "cost"}
    assert metrics(("ok", 1)) == {"errors", "latency"}
    assert metrics(("error", 0)) == metrics(("ok", 0), ("cut", 0)) == {"errors"}


@pytest.mark.slow
def test_a_shadow_that_splits_its_preferences_does_not_lose_to_thumbs(gateway, cli):
    gateway.configure(shadowed(A, B))
    for number in range(60):
        ask(gateway, f"s{number}")
    gateway.settle()
    for number, copy in enumerate(it for it in gateway.receipts() if it.copies):
        better, worse = (copy.id, copy.copies)[:: 1 if number % 2 else -1]
        gateway.send("/v1/feedback", {"receipt": better, "over": worse})
        gateway.send("/v1/feedback", {"receipt": copy.copies, "thumb": "up"})
    (report,) = cli("experiment", "report", "--json").rows
    preference = report["arms"][1]["metrics"]["preference"]
    assert (report["winner"], preference["mean"], preference["finding"]) == (None, 0.5, "unclear")


@pytest.mark.slow
def test_an_arm_does_not_win_by_its_fallbacks_answers(gateway, cli):
    gateway.configure(trial({A: 1, B: 1}))
    gateway.lanes["b"].improvise = lambda _: refusal(500, "Down")
    for number in range(80):
        headers = ask(gateway, f"s{number}")
        score = float(headers["x-byline-model"] == C)
        gateway.send("/v1/feedback", {"receipt": headers["x-byline-receipt"], "score": score})
    (report,) = cli("experiment", "report", "--json").rows
    assert report["winner"] is None and "fallbacks gave 100%" in report["conclusion"]
    assert report["arms"][1]["metrics"]["errors"]["mean"] == 1


@pytest.mark.slow
def test_the_report_counts_conversations_and_says_when_it_cannot_tell(gateway, cli):
    gateway.configure(trial({A: 1, B: 1}))
    assert "not enough data" in cli("experiment", "report").stdout

    def converse(session, calls):
        for _ in range(calls):
            headers = ask(gateway, session)
            thumb = "up" if headers["x-byline-model"] == B else "down"
            gateway.send("/v1/feedback", {"receipt": headers["x-byline-receipt"], "thumb": thumb})

    for session in "wxyz":
        converse(session, 20)
    (report,) = cli("experiment", "report", "--json").rows
    assert report["winner"] is None and "not enough data" in report["conclusion"]
    assert sum(arm["conversations"] for arm in report["arms"]) == 4
    assert {it["finding"] for it in report["arms"][1]["metrics"].values()} == {"not enough data"}

    for number in range(80):
        converse(f"s{number}", 1)
    gateway.configure(f'[routes.smart]\nmodels = ["{C}"]')
    (report,) = cli("experiment", "report", "TRIAL", "--json").rows
    assert (report["winner"], report["running"]) == (B, False)
    metrics = report["arms"][1]["metrics"]
    assert metrics["feedback"]["mean"] == 1 and 0 < metrics["feedback"]["interval"][0] < 1
    assert (metrics["errors"]["finding"], metrics["cost"]["conversations"]) == ("unclear", 0)
    assert f"{B} gets better feedback than {A}" in cli("experiment", "report").stdout
    assert "Did you mean trial" in cli("experiment", "report", "trail", status=2).stderr
