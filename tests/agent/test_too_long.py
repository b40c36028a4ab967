"""A message that the model cannot hold costs one turn, and no more."""

import json

import pytest

from byline.server import events
from byline.server.schemas import NewModel
from tests.doubles import Turn, refusal

pytestmark = pytest.mark.slow

LONG = "heron " * 50_000


@pytest.fixture
def small(harness, byline):
    model = harness.cloud.name
    byline.configure(f'[models."{model}"]\ncontext = 20000\nmax_output = 2000\ntoolset = "full"')
    return harness.cloud


async def test_a_20_mb_message_never_leaves_and_the_conversation_goes_on(harness):
    harness.cloud.script = [Turn("Noted."), Turn("Ada.")]
    session = await harness.new()
    await harness.say(session, "I am Ada")
    refused = await harness.say(session, "word " * 4_000_000)
    assert "too long, and was not sent" in refused.turn.error
    assert len(harness.cloud.requests) == 1

    after = await harness.say(session, "Who am I?")

    assert (after.turn.answer, harness.cloud.rejections) == ("Ada.", [])
    assert "word word" not in harness.sent_out
    assert "I am Ada" in json.dumps(harness.cloud.requests[-1])
    assert "left out a message that was too long" in after.turn.bylines[-1].changes[0]


async def test_the_history_is_not_summarised_for_its_sake(harness, small):
    small.script = [Turn("Words. " * 6000), Turn("Fine.")]
    session = await harness.new()
    await harness.say(session, "Talk")
    refused = await harness.say(session, LONG)
    assert "too long" in refused.turn.error
    assert (len(small.requests), refused.of(events.SummaryEvent)) == (1, [])


async def test_continuing_sends_it_whole_to_a_larger_model(harness, small, add_lane):
    large, session = add_lane("openai"), await harness.new()
    large.script = [Turn("Herons."), Turn("Still herons.")]
    assert "/continue" in (await harness.say(session, LONG)).turn.error
    await harness.post(session, "model", NewModel(large.name))

    assert (await harness.say(session, None)).turn.answer == "Herons."
    await harness.say(session, "And now?")

    assert [LONG in json.dumps(request) for request in large.requests] == [True, True]
    assert small.requests == []


async def test_a_smaller_model_is_sent_a_summary_of_what_a_larger_one_read(
    harness, small, add_lane
):
    large = add_lane("openai")
    large.script, small.script = [Turn("Herons.")], [Turn("The gist."), Turn("Birds.")]
    session = await harness.new(model=large.name)
    await harness.say(session, LONG)
    await harness.post(session, "model", NewModel(small.name))
    assert (await harness.say(session, "What was it about?")).turn.answer == "Birds."
    assert max(len(json.dumps(request)) for request in small.requests) < 20_000 * 3.5


async def test_one_that_only_the_provider_refuses_is_left_out_afterwards_too(harness):
    harness.cloud.script = [refusal(400, "prompt is too long"), Turn("Hello.")]
    session = await harness.new()
    assert "too long" in (await harness.say(session, LONG)).turn.error
    assert (await harness.say(session, "Hello")).turn.answer == "Hello."
    assert "heron" not in json.dumps(harness.cloud.requests[-1])
