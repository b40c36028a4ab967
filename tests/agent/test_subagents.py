import asyncio
import json
import threading

import pytest

from byline.server import events
from tests.doubles import Turn, bash, call, refusal

pytestmark = pytest.mark.slow


def delegate(*models):
    return Turn(calls=[call("subagent", task=f"Task {n}", model=it) for n, it in enumerate(models)])


async def test_they_work_at_the_same_time_and_report_in_order(harness, add_lane):
    other, both_asked = add_lane("openai"), threading.Barrier(2, timeout=60)
    harness.cloud.script = [delegate(harness.own.name, other.name), Turn("Done.")]
    harness.own.script = [Turn("First.", before=both_asked.wait)]
    other.script = [Turn("Second.", before=both_asked.wait)]
    happened = await harness.say(await harness.new(), "A thought of my own")
    assert happened.results == ["First.", "Second."]
    assert "A thought of my own" not in json.dumps(other.requests)
    reasons = {it.model: it.reason for it in happened.turn.bylines if it.parent_session}
    assert reasons[other.name] == f"{harness.cloud.name} picked it for this subagent"


async def test_the_model_is_offered_described_routes_and_written_lanes(harness, byline):
    members = f'models = ["{harness.own.name}"]'
    byline.configure(f'[routes.research]\ndescription = "Reads"\n{members}\n[routes.x]\n{members}')
    harness.cloud.script, harness.own.script = (
        [delegate("research"), Turn("Done.")],
        [Turn("Read.")],
    )
    happened = await harness.say(await harness.new(), "Go")
    system = json.dumps(harness.cloud.requests[0]["system"])
    assert "- research: Reads" in system and "- x" not in system and "openai/" not in system
    assert f"{harness.cloud.name} picked that route" in happened.turn.bylines[1].reason


async def test_a_lane_found_only_through_the_environment_needs_approval(harness):
    # It has no key, so that nothing can be sent to the real one.
    ask = call("subagent", task="Think", model="openai/gpt-5.5")
    assert "did not allow" in (await harness.do(ask)).results[0]
    happened = await harness.do(ask, answers=["once"])
    assert happened.questions == [("lane", "openai")]
    assert "Lane openai has no key" in happened.results[0]


async def test_a_wrong_model_goes_back_to_the_parent(harness):
    (result,) = (await harness.do(call("subagent", task="Think", model="nowhere/x"))).results
    assert "nowhere" in result


async def test_the_parent_is_told_of_a_failure(harness):
    harness.cloud.script = [delegate(harness.own.name), Turn("Done.")]
    harness.own.script = [refusal(401, "Bad key")]
    (result,) = (await harness.say(await harness.new(), "Go")).results
    assert result.startswith("The subagent did not finish.") and "Bad key" in result


async def test_depth_is_limited(harness, byline):
    byline.configure("[limits]\ndepth = 1")
    harness.cloud.script = [delegate(""), delegate(""), Turn("Alone."), Turn("Done.")]
    happened = await harness.say(await harness.new(), "Go")
    assert "There is no tool 'subagent'" in happened.of(events.ResultEvent)[0].text
    assert happened.results == ["Alone."]


async def test_they_spend_the_parents_budget(harness, byline):
    price = "price = { input = 0, output = 50000 }"  # A dollar for each of the double's replies.
    byline.configure(f'[limits]\ncost = 3\n[models."{harness.own.name}"]\n{price}')
    harness.cloud.script = [delegate(harness.own.name, harness.own.name)]
    harness.own.improvise = lambda _: bash(f"echo {len(harness.own.requests)}")
    happened = await harness.say(await harness.new(), "Go")
    assert len(harness.own.requests) == 4  # Each stops at the first call that passes its half.
    assert "limits.cost" in happened.turn.error


async def test_a_stopped_subagent_goes_on_with_its_parent(harness):
    asked = threading.Event()
    harness.cloud.script = [delegate(harness.own.name), Turn("Done.")]
    harness.own.script = [Turn("So", stall=True, before=asked.set), Turn("Finished.")]
    session = await harness.new()
    first = asyncio.create_task(harness.say(session, "Go"))
    await asyncio.to_thread(asked.wait, 60)
    await harness.post(session, "cancel")
    assert "Stopped" in (await first).turn.error
    assert (await harness.say(session, None)).results == ["Finished."]
