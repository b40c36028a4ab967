import asyncio
import json
import threading

from byline.server import events
from tests.doubles import Turn, bash, call, refusal


def delegate(*models):
    return Turn(calls=[call("subagent", task=f"Task {n}", model=it) for n, it in enumerate(models)])


async def test_they_work_at_the_same_time_and_report_in_order(studio, add_lane):
    other, both_asked = add_lane("openai"), threading.Barrier(2, timeout=60)
    studio.cloud.script = [delegate(studio.own.name, other.name), Turn("Done.")]
    studio.own.script = [Turn("First.", before=both_asked.wait)]
    other.script = [Turn("Second.", before=both_asked.wait)]
    happened = await studio.say(await studio.new(), "A thought of my own")
    assert happened.results == ["First.", "Second."]
    assert "A thought of my own" not in json.dumps(other.requests)
    reasons = {it.model: it.reason for it in happened.turn.bylines if it.parent_session}
    assert reasons[other.name] == f"{studio.cloud.name} picked it for this subagent"


async def test_the_model_is_offered_described_routes_and_written_lanes(studio, byline):
    members = f'models = ["{studio.own.name}"]'
    byline.configure(f'[routes.research]\ndescription = "Reads"\n{members}\n[routes.x]\n{members}')
    studio.cloud.script, studio.own.script = [delegate("research"), Turn("Done.")], [Turn("Read.")]
    happened = await studio.say(await studio.new(), "Go")
    system = json.dumps(studio.cloud.requests[0]["system"])
    assert "- research: Reads" in system and "- x" not in system and "openai/" not in system
    assert f"{studio.cloud.name} picked that route" in happened.turn.bylines[1].reason


async def test_a_lane_found_only_through_the_environment_needs_approval(studio):
    # It has no key, so that nothing can be sent to the real one.
    ask = call("subagent", task="Think", model="openai/gpt-5.5")
    assert "did not allow" in (await studio.do(ask)).results[0]
    happened = await studio.do(ask, answers=["once"])
    assert happened.questions == [("lane", "openai")]
    assert "Lane openai has no key" in happened.results[0]


async def test_a_wrong_model_goes_back_to_the_parent(studio):
    (result,) = (await studio.do(call("subagent", task="Think", model="nowhere/x"))).results
    assert "nowhere" in result


async def test_the_parent_is_told_of_a_failure(studio):
    studio.cloud.script = [delegate(studio.own.name), Turn("Done.")]
    studio.own.script = [refusal(401, "Bad key")]
    (result,) = (await studio.say(await studio.new(), "Go")).results
    assert result.startswith("The subagent did not finish.") and "Bad key" in result


async def test_depth_is_limited(studio, byline):
    byline.configure("[limits]\ndepth = 1")
    studio.cloud.script = [delegate(""), delegate(""), Turn("Alone."), Turn("Done.")]
    happened = await studio.say(await studio.new(), "Go")
    assert "There is no tool 'subagent'" in happened.of(events.Result)[0].text
    assert happened.results == ["Alone."]


async def test_they_spend_the_parents_budget(studio, byline):
    price = "price = { input = 0, output = 50000 }"  # A dollar for each of the double's replies.
    byline.configure(f'[limits]\ncost = 3\n[models."{studio.own.name}"]\n{price}')
    studio.cloud.script = [delegate(studio.own.name, studio.own.name)]
    studio.own.improvise = lambda _: bash(f"echo {len(studio.own.requests)}")
    happened = await studio.say(await studio.new(), "Go")
    assert len(studio.own.requests) == 4  # Each stops at the first call that passes its half.
    assert "limits.cost" in happened.turn.error


async def test_a_stopped_subagent_goes_on_with_its_parent(studio):
    asked = threading.Event()
    studio.cloud.script = [delegate(studio.own.name), Turn("Done.")]
    studio.own.script = [Turn("So", stall=True, before=asked.set), Turn("Finished.")]
    session = await studio.new()
    first = asyncio.create_task(studio.say(session, "Go"))
    await asyncio.to_thread(asked.wait, 60)
    await studio.post(session, "cancel")
    assert "Stopped" in (await first).turn.error
    assert (await studio.say(session, None)).results == ["Finished."]
