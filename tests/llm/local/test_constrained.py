import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from byline.core.conversation import (
    Message,
    ModelError,
    Request,
    Text,
    TextDelta,
    Tool,
    ToolCall,
    ToolResult,
)
from byline.llm.local.constrained import ConstrainedReader, constrain
from tests.support import SMALL_TOOLS


def read(written, finish="stop"):
    """The model writes one character to an event, which parts every escape."""
    choices = [
        *({"delta": {"content": character}} for character in written),
        {"finish_reason": finish},
    ]
    reader = ConstrainedReader("issuer", "call_1")
    early = [
        d
        for c in choices
        for d in reader.feed(f"data: {json.dumps({'choices': [c]})}\n\n".encode())
    ]
    return "".join(delta.text for delta in early if isinstance(delta, TextDelta)), reader.finish()[
        1
    ]


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from('a"\\u\n}é😀') | st.characters(codec="utf-8")), st.booleans())
def test_an_answer_streams_as_plain_text(answer, escaped):
    streamed, reply = read(json.dumps({"answer": answer}, ensure_ascii=escaped, indent=1))
    assert streamed == reply.message.text == answer
    assert reply.stop == "end"


def test_half_a_surrogate_pair_does_not_lose_the_rest():
    assert read('{"answer": "a\\ud83d b\\ud83d\\u0041\\ud83d"}')[0] == "a? b?A?"


def test_a_tool_step_becomes_an_ordinary_call():
    streamed, reply = read('{"tool": "read", "arguments": {"path": "answer"}}')
    assert (streamed, reply.stop) == ("", "tool_calls")
    assert reply.message.parts == (ToolCall("call_1", "read", '{"path": "answer"}'),)


def test_a_step_that_was_cut_short_is_not_run():
    _, reply = read('{"tool": "bash", "arguments": {"command": "rm -r a', "length")
    assert (reply.stop, reply.message.parts) == ("length", ())
    with pytest.raises(ModelError, match="did not follow"):
        read("Sure!")


@pytest.mark.parametrize("is_guided", [False, True])
def test_a_growing_history_keeps_its_prefix(is_guided):
    history = (
        Message("user", (Text("Go"),)),
        Message("assistant", (ToolCall("a", "read", '{"path":"é"}'),)),
        Message("user", (ToolResult("a", "No such file.", is_error=True),)),
    )
    short, long = (
        constrain(Request(history[:n], "Be good.", SMALL_TOOLS), is_guided)[0] for n in (1, 3)
    )
    assert (long.system, long.messages[:-2], long.tools) == (short.system, short.messages, ())
    assert [m.text.partition("\n\n")[0] for m in long.messages[-2:]] == [
        '{"tool": "read", "arguments": {"path": "é"}}',
        "Error:\nNo such file.",
    ]


def test_examples_use_only_tools_that_are_offered():
    request, _ = constrain(Request((), tools=(Tool("weather", "Forecast.", {"type": "object"}),)))
    assert not any('"tool"' in message.text for message in request.messages)


@pytest.mark.parametrize(
    ("result", "offered"), [("Read on with offset 81.]", True), ("An offset", False)]
)
def test_an_optional_argument_is_offered_when_a_result_calls_for_it(result, offered):
    asked = Message("assistant", (ToolCall("a", "read", '{"path": "long"}'),))
    history = (asked, Message("user", (ToolResult("a", result),)))
    _, fields = constrain(Request(history, tools=SMALL_TOOLS))
    assert ('"offset"' in json.dumps(fields)) is offered


@pytest.mark.parametrize("is_guided", [False, True])
def test_only_a_guided_model_is_made_to_read_first(is_guided):
    request = Request((Message("user", (Text("Shorten a.md"),)),), tools=SMALL_TOOLS)
    schema = json.dumps(constrain(request, is_guided)[1])
    assert ('"a.md"' in schema, '"answer"' in schema) == (is_guided, not is_guided)
