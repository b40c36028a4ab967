"""The order that a small model is held to: look, act, check, answer."""

import json

import pytest

from byline.core.conversation import Message, Request, Text, Tool, ToolCall, ToolResult
from byline.llm.local.scaffold import NextStep, next_step
from tests.support import SMALL_TOOLS

FAILS = None


def after(asked, *steps, tools=SMALL_TOOLS):
    """Each step is a tool's name, its path or command, and its result."""
    messages = [Message("user", (Text(asked),))]
    for name, argument, result in steps:
        arguments = json.dumps({"command" if name == "bash" else "path": argument})
        messages.append(Message("assistant", (ToolCall("a", name, arguments),)))
        messages.append(Message("user", (ToolResult("a", result or "No.", result is FAILS),)))
    return next_step(Request(tuple(messages), tools=tools))


def test_the_files_that_a_request_names_are_read_first():
    asked = "Merge docs/a.md into b.txt."
    assert after(asked) == NextStep("docs/a.md", may_answer=False)
    assert after(asked, ("read", "docs/a.md", "A")) == NextStep("b.txt", may_answer=False)


@pytest.mark.parametrize(
    "asked", ["Hello", "Is 3.14 close, e.g. to pi?", "Mail ada@example.com", "See http://a.org/b.c"]
)
def test_with_no_file_named_it_may_answer_or_look_around(asked):
    assert after(asked) == NextStep(".")


def test_a_change_is_looked_at_before_the_answer():
    steps = [("read", "a.md", FAILS), ("write", "a.md", "Wrote a.md.")]
    assert after("Make a.md", *steps) == NextStep("a.md", may_answer=False)
    assert after("Make a.md", *steps, ("read", "a.md", "A")).may_answer
    assert after("Make a.md", *steps, ("read", "a.md", "[The file is empty.]")).has_failed


def test_a_program_is_run_before_the_answer():
    steps = [("read", "a.py", FAILS), ("write", "a.py", "Wrote a.py.")]
    assert not after("Make a.py", *steps).may_answer
    assert after("Make a.py", *steps, ("bash", "python3 a.py", "1")).may_answer


def test_a_failure_is_tried_again_and_then_owned_up_to():
    steps = [("read", ".", "a"), ("bash", "false", FAILS)]
    assert not after("Tidy up", *steps).may_answer
    twice, thrice = (after("Tidy up", *steps, *[steps[-1]] * more) for more in (1, 2))
    assert twice.may_answer and twice.has_failed and twice.may_call
    assert not thrice.may_call and "Tidy up" in thrice.hint


def test_a_file_that_is_still_missing_is_no_success():
    look = ("read", "a.md", FAILS)
    assert after("Make a.md", look, ("bash", "true", "Done, with no output."), look).has_failed


def test_another_agents_tools_are_left_alone():
    assert after("Read a.md", tools=(Tool("weather", "", {"type": "object"}),)) == NextStep()
