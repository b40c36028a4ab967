"""Every SDK starts a tool call on every lane, and finishes it on every lane."""

import json

import pytest

from tests.doubles import DOUBLES, Turn, call
from tests.proxy.sdks import TALKS

pytestmark = pytest.mark.slow

CALLS = [call("weather", city="Zürich \u2028 ☃"), call("weather", city="Oslo", days=2)]


def start(talk, double):
    double.script.append(Turn("Looking.", CALLS, thinking="A private thought."))
    heard = talk.ask(double.name)
    assert heard.text == "Looking."
    assert heard.calls == [(name, json.loads(arguments)) for name, arguments in CALLS]
    assert heard.tokens == (1100, 1000, 20)
    talk.answer()


@pytest.mark.parametrize("second", DOUBLES)
@pytest.mark.parametrize("first", DOUBLES)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("sdk", TALKS)
def test_a_tool_call_can_finish_on_any_lane(gateway, sdk, stream, first, second):
    one, other = gateway.lanes[first], gateway.lanes[second]
    talk = TALKS[sdk](gateway, stream)
    start(talk, one)
    (issued,) = one.issued
    other.script.append(Turn("Sunny."))

    assert talk.ask(other.name).text == "Sunny."

    assert one.rejections == other.rejections == []
    sent = json.dumps(other.requests[-1])
    assert sent.index("Sunny 0") < sent.index("Sunny 1")
    assert other.returned[-1] == ([issued] if one is other else [])
    if one is not other:
        assert issued not in sent
        assert "private thought" not in sent
        assert gateway.noted("withheld reasoning")


@pytest.mark.parametrize("kind", DOUBLES)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("sdk", TALKS)
def test_reasoning_that_the_client_drops_is_restored_turn_after_turn(gateway, sdk, stream, kind):
    double, talk = gateway.lanes[kind], TALKS[sdk](gateway, stream, forgetful=True)
    start(talk, double)
    start(talk, double)  # The same calls, to which Kimi gives the same ids.
    double.script += [Turn("Sunny."), Turn("Sunny.")]
    talk.ask(double.name)
    talk.say("And tomorrow?")
    talk.ask(double.name)

    assert double.rejections == []
    assert double.returned == [double.issued[:n] for n in range(4)]
    assert gateway.noted("restored reasoning from the store (3)")
