"""Rows 24 and 26 of the known faults, and rule A5: the doubles refuse what a provider would."""

import asyncio
import json

import pytest

from byline.server import events
from byline.server.schemas import NewMessage
from tests.doubles import ONE_OF_EACH_DIALECT, Turn, bash, call, refusal

pytestmark = pytest.mark.slow

TOO_LONG = refusal(400, "prompt is too long: 9000 tokens > 8000 maximum")


def chatter(number):
    return Turn(f"Step {number}. " + "Words. " * 400, [call("bash", command=f"echo {number}")] * 2)


def summaries(happened):
    return [it for it in happened.turn.bylines if it.purpose == "summary"]


@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
async def test_an_overflow_is_recovered_from_with_calls_and_signatures_whole(
    harness, add_lane, byline, kind
):
    double = add_lane(kind)
    work = [chatter(number) for number in range(6)]
    double.script = [*work, TOO_LONG, Turn("The gist."), bash("echo after"), Turn("Done.")]
    session = await harness.new(model=double.name)
    happened = await harness.say(session, "Count the herons")
    assert (happened.turn.answer, double.rejections) == ("Done.", [])
    last = json.dumps(double.requests[-1])
    assert "The gist." in last and "Count the herons" in last
    assert "Step 0." not in last and "Step 5." in last
    assert "sent a summary in place" in happened.turn.bylines[-1].changes[0]
    assert double.returned[-1][-1] == double.issued[-2]  # What was thought since still goes home.
    assert "Step 0." in byline("sessions", "show", session).stdout


async def test_it_comes_before_the_window_is_full(harness, byline):
    model = harness.cloud.name
    byline.configure(f'[models."{model}"]\ncontext = 8000\nmax_output = 2000\ntoolset = "full"')
    session, filler = await harness.new(), "Words. " * 1000
    harness.cloud.improvise = lambda body: Turn(filler if body.get("tools") else "The gist.")
    await harness.say(session, "One")
    await harness.say(session, "Two")
    happened = await harness.say(session, filler * 3)
    assert [it.text for it in happened.of(events.SummaryEvent)] == ["The gist."]
    assert happened.turn.error is None and harness.cloud.rejections == []


async def test_a_long_request_and_its_steering_are_kept_word_for_word(harness, byline):
    session, request = await harness.new(), " ".join(f"Point {n}." for n in range(400))
    loop = asyncio.get_running_loop()

    def steer():
        posting = harness.post(session, "messages", NewMessage("Never touch production."))
        asyncio.run_coroutine_threadsafe(posting, loop).result()

    work = [chatter(number) for number in range(16)]
    work[0].before = steer
    harness.cloud.script = [*work, TOO_LONG, Turn("The gist."), Turn("Done.")]
    await harness.say(session, request)
    opening = json.dumps(harness.cloud.requests[-1]["messages"][0])
    assert all(it in opening for it in ("The gist.", request, "Never touch production."))


async def test_a_summary_that_makes_no_room_stops_the_turn(harness):
    harness.cloud.script = [chatter(1), chatter(2), TOO_LONG, Turn("Words. " * 2000)]
    happened = await harness.say(await harness.new(), "Go")
    assert "made no room" in happened.turn.error and len(summaries(happened)) == 1


async def test_endless_overflows_end(harness):
    harness.cloud.script = [chatter(number) for number in range(30)]
    harness.cloud.improvise = lambda body: TOO_LONG if body.get("tools") else Turn("The gist.")
    happened = await harness.say(await harness.new(), "Go")
    assert "too long" in happened.turn.error and 1 <= len(summaries(happened)) <= 4
    harness.cloud.script = [Turn("Fine.")]  # A bad request has put no lane into a cooldown.
    assert (await harness.say(await harness.new(), "Hi")).turn.answer == "Fine."


async def test_a_request_that_is_too_long_by_itself_is_not_summarised(harness):
    harness.cloud.script = [TOO_LONG]
    happened = await harness.say(await harness.new(), "Words. " * 5000)
    assert "too long" in happened.turn.error and not summaries(happened)
