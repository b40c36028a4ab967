"""Retries through the real proxy: routes, subagents, shadows and budgets."""

import pytest

from byline.server import events
from tests.doubles import Turn, call, refusal
from tests.evals.experiments.configs import shadowed

pytestmark = pytest.mark.slow

BUSY = refusal(529, "Overloaded")


def wait(seconds):
    return refusal(429, "Slow down", {"retry-after": str(seconds)})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (BUSY, BUSY),
        (wait(1), wait(5000)),
        (BUSY, refusal(429, "No money", code="insufficient_quota")),
    ],
)
async def test_a_route_is_retried_if_any_model_may_recover(harness, byline, first, second):
    cloud, own = harness.cloud, harness.own
    byline.configure(f'[routes.smart]\nmodels = ["{cloud.name}", "{own.name}"]')
    cloud.script, own.script = [first, Turn("Done.")], [second]
    happened = await harness.say(await harness.new(model="smart"), "Go")
    assert (happened.turn.answer, len(happened.of(events.RetryEvent))) == ("Done.", 1)
    assert [(it.lane, it.status, "retried" in str(it.changes)) for it in happened.turn.bylines] == [
        ("cloud", "error", False),
        ("own", "error", False),
        ("cloud", "ok", True),
    ]


async def test_a_route_whose_models_all_asked_for_a_wait_is_waited_for(harness, byline):
    byline.configure(f'[routes.smart]\nmodels = ["{harness.cloud.name}"]')
    harness.cloud.script = [wait(3), Turn("Done.")]
    config = byline.home.config.read_text()
    byline.without_retries()
    assert (await harness.say(await harness.new(model="smart"), "Go")).turn.error
    byline.home.config.write_text(config)
    turn = (await harness.say(await harness.new(model="smart"), "Go")).turn
    assert (turn.answer, [it.status for it in turn.bylines]) == ("Done.", ["refused", "ok"])


async def test_a_subagent_is_retried_and_its_parents_stream_shows_the_wait(harness):
    task = call("subagent", task="Count", model=harness.own.name)
    harness.cloud.script = [Turn(calls=[task]), Turn("Done.")]
    harness.own.script = [Turn("Th", cut=True), Turn("Three.")]
    happened = await harness.say(await harness.new(), "Go")
    assert happened.results == ["Three."]
    (waiting,), (started,) = happened.of(events.WaitingEvent), happened.of(events.SubagentEvent)
    assert (waiting.session, waiting.failure, waiting.attempt) == (started.child, "cut", 2)


async def test_a_retry_is_not_sent_to_the_shadows_again(harness, byline):
    byline.configure(shadowed(harness.cloud.name, harness.own.name))
    harness.cloud.script, harness.own.script = [BUSY, Turn("Done.")], [Turn("One"), Turn("Two")]
    turn = (await harness.say(await harness.new(model="smart"), "Go")).turn
    assert (turn.answer, len(turn.shadows)) == ("Done.", 1)


async def test_a_cut_reply_with_no_usage_still_counts_towards_the_cost(harness, byline):
    price = "price = { input = 1000000, output = 1000000 }"
    byline.configure(f'[models."{harness.own.name}"]\n{price}')
    harness.own.script = [Turn("Half", cut=True)]
    turn = (await harness.say(await harness.new(model=harness.own.name), "Go")).turn
    assert [it.cost for it in turn.bylines] == [None]
    assert "(limits.cost)" in turn.error
