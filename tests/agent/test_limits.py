import pytest

from byline.agent import limits
from byline.agent.entries import AssistantMessage, ToolFinished
from byline.core.config import Limits
from byline.core.conversation import Message, ToolCall, ToolResult


def command(name):
    return ToolCall("id", "bash", f'{{"command": "{name}"}}')


def turn(*steps, cost=None, seconds=0):
    entries = []
    for name, output in steps:
        entries.append(
            AssistantMessage(
                Message("assistant", (command(name),)), "tool_calls", "r", cost, seconds, None
            )
        )
        entries.append(ToolFinished(ToolResult("id", output), seconds))
    return entries


@pytest.mark.parametrize(
    ("steps", "is_repeat"),
    [
        (["a1"], False),
        (["a1", "a1"], True),
        (["a1", "b1", "a1", "b1"], True),
        (["a1", "a2", "a3"], False),
        (["a1", "b1", "a1", "c1"], False),
    ],
    ids=["once", "twice", "in a circle", "polling", "tests after each edit"],
)
def test_only_a_call_that_tells_nothing_new_is_a_repeat(steps, is_repeat):
    assert limits.is_repeat(command("a"), turn(*steps)) is is_repeat


def test_spacing_does_not_disguise_a_repeat():
    assert limits.is_repeat(ToolCall("other", "bash", '{ "command":"a" }'), turn("a1", "a1"))


@pytest.mark.parametrize(
    ("allowed", "named"),
    [
        (Limits(steps=2), "limits.steps"),
        (Limits(cost=1), "limits.cost"),
        (Limits(seconds=40), "limits.seconds"),
    ],
)
def test_a_limit_stops_the_turn_when_reached_and_not_before(allowed, named):
    assert limits.exceeded(turn("a1", cost=0.5, seconds=10), allowed) is None
    assert named in limits.exceeded(turn("a1", "b1", cost=0.5, seconds=10), allowed)


def test_a_small_window_gets_small_results():
    assert [limits.output_limit(context, Limits()) for context in (8192, 10**6, None)] == [
        4096,
        30_000,
        30_000,
    ]
