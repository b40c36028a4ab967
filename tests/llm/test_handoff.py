import json

import pytest

from byline.core.catalog import LaneKind, Model
from byline.core.conversation import (
    Image,
    Message,
    Native,
    Opaque,
    Reasoning,
    Request,
    Text,
    ToolCall,
    ToolResult,
)
from byline.llm.providers import CODECS, Target
from byline.llm.routing.handoff import hand_off

ASK = Message("user", (Text("Go"),))
PICTURE = Image("image/png", "aGk=")


def said(*parts):
    return Message("assistant", parts)


def results(*ids):
    return Message("user", tuple(ToolResult(call_id, "ok") for call_id in ids))


def thought(issuer="here", form="signed", text="secret"):
    return Reasoning(
        form, text, Native(issuer, {"type": "thinking", "thinking": text, "signature": "sealed"})
    )


def prepared(*messages, dialect="messages", **facts):
    target = Target("model", "here", LaneKind(dialect), Model(**facts))
    request, changes = hand_off(Request(messages), target)
    return request, changes, CODECS[dialect].encode_request(request, target)


@pytest.mark.parametrize("dialect", CODECS)
def test_nothing_of_another_issuers_is_sent_and_that_is_said(dialect):
    foreign = Native("there", {"id": "secret"})
    turn = said(
        thought("there"),
        Opaque("search", foreign),
        Text("Hi", foreign),
        ToolCall("a", "f", "{}", foreign),
    )
    _, changes, body = prepared(ASK, turn, results("a"), dialect=dialect)
    assert "secret" not in json.dumps(body)
    assert "sealed" not in json.dumps(body)
    expected = [
        "withheld reasoning that another model or account issued (1)",
        "withheld a block that only its own provider can read (1)",
    ]
    if dialect == "gemini":
        expected.append("put a placeholder where the lane insists on reasoning (1)")
    assert changes == expected


def test_signed_thinking_with_no_text_is_kept():
    _, changes, body = prepared(ASK, said(thought(text=""), Text("Hi")), ASK)
    assert body["messages"][1]["content"][0] == {
        "type": "thinking",
        "thinking": "",
        "signature": "sealed",
    }
    assert changes == []


def test_a_turn_of_reasoning_alone_is_left_out():
    request, changes, _ = prepared(ASK, said(thought(), Text(" ")), ASK)
    assert request.messages == (Message("user", ASK.parts * 2),)
    assert changes == ["left out reasoning that led to nothing (1)"]


def test_an_item_id_goes_with_its_reasoning():
    call = ToolCall("call_1", "f", "{}", Native("here", {"id": "fc_1", "namespace": "n"}))
    _, _, body = prepared(
        ASK, said(thought(form="summary"), call), results("call_1"), dialect="responses"
    )
    assert body["input"][1] == {
        "type": "function_call",
        "call_id": "call_1",
        "name": "f",
        "arguments": "{}",
        "namespace": "n",
    }


def test_repeated_ids_return_to_their_issuer_unchanged_and_are_made_unique_elsewhere():
    def history(issuer):
        turn = [
            said(ToolCall("functions.f:0", "f", "{}", Native(issuer, {}))),
            results("functions.f:0"),
        ]
        return [ASK, *turn * 3]

    at_home, _, _ = prepared(*history("here"), dialect="chat")
    assert {call.id for message in at_home.messages for call in message.calls} == {"functions.f:0"}

    away, _, _ = prepared(*history("there"))
    ids = [call.id for message in away.messages for call in message.calls]
    assert len(set(ids)) == 3
    assert [result.call_id for message in away.messages for result in message.results] == ids
    assert prepared(*history("there")[:-2])[0].messages == away.messages[:-2]


def test_every_call_gets_a_result_ahead_of_any_text():
    calls = said(ToolCall("a", "f", "{}"), ToolCall("b", "f", "{}"))
    request, changes, _ = prepared(ASK, calls, results("a", "stray"), ASK)
    assert [getattr(part, "call_id", "text") for part in request.messages[-1].parts] == [
        "a",
        "b",
        "text",
    ]
    assert len(changes) == 2


def test_a_malformed_call_cannot_poison_later_requests():
    _, changes, body = prepared(ASK, said(ToolCall("a", "no such.tool", '{"path": ')), results("a"))
    assert body["messages"][1]["content"] == [
        {"type": "tool_use", "id": "a", "name": "t_no_such_tool_a900eb74", "input": {}}
    ]
    assert changes == ["repaired a malformed tool call (1)"]


@pytest.mark.parametrize("dialect", CODECS)
@pytest.mark.parametrize("sees", [True, False])
def test_images_reach_only_a_model_that_can_see(dialect, sees):
    shown = Message("user", (ToolResult("a", "ok", images=(PICTURE,)), PICTURE))
    _, changes, body = prepared(
        ASK, said(ToolCall("a", "f", "{}", Native("here", {}))), shown, dialect=dialect, images=sees
    )
    assert json.dumps(body).count(PICTURE.data) == (2 if sees else 0)
    assert changes == ([] if sees else ["left out images, which the model cannot see (2)"])


def test_budgeted_thinking_waits_for_the_next_turn_after_a_foreign_start():
    loop = [ASK, said(ToolCall("a", "f", "{}")), results("a")]
    _, changes, body = prepared(*loop, reasoning="budget")
    assert "thinking" not in body
    assert changes == ["turned thinking off until this turn ends, since it began without"]
    assert (
        prepared(*loop, said(Text("Done")), ASK, reasoning="budget")[2]["thinking"]["type"]
        == "enabled"
    )


def test_reasoning_at_the_start_of_an_answer_goes_only_to_its_issuer():
    text = "<think>secret</think>\n\nHi <think>"
    for issuer, expected, changed in (("here", text, 0), ("there", "Hi <think>", 1)):
        request, changes, _ = prepared(ASK, said(Text(text, Native(issuer, {}))), ASK)
        assert (request.messages[1].text, len(changes)) == (expected, changed)


def test_thinking_that_has_no_room_is_not_dropped_silently():
    _, changes, body = prepared(ASK, reasoning="budget", max_output=2000)
    assert "thinking" not in body
    assert changes == ["turned thinking off, since the output limit leaves no room for it"]
