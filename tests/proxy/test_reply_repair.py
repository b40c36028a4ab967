"""Bent replies on their way to the official SDKs, translated or passed through."""

import json

import anthropic
import openai
import pytest

from byline.proxy import upstream
from tests.doubles import Turn, refusal
from tests.llm.providers.streams import Call, body, chat_calls, chunk, framed
from tests.llm.providers.test_repair import FRAGMENTS, OSLO, ROME, TAGGED
from tests.proxy.harness import OWN, every_client, hello
from tests.proxy.sdks import SCHEMA, TALKS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Pydantic serializer")]

LANES = OWN | {"chat": "ollama", "gemini": "gemini"}
every_lane = pytest.mark.parametrize("lane", LANES)
both_ways = pytest.mark.parametrize("stream", [True, False])
IN_OSLO, IN_ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})


@pytest.fixture(autouse=True)
def line_by_line(monkeypatch):
    """As from a slow host: the client has the start of a reply before its fault shows."""
    monkeypatch.setattr(upstream, "_read", lambda response: response.content.readline())


@pytest.fixture
def open_models(gateway, monkeypatch):
    """A closed model's text is never taken for a call."""
    gateway.configure('[models."gemini/open-weights"]\nreasoning = "encrypted"')
    for kind in LANES.values():
        double = gateway.lanes[kind]
        monkeypatch.setattr(double, "models", (*double.models, "open-weights"))
        monkeypatch.setattr(double, "name", f"{kind}/open-weights")


def play(gateway, lane, written):
    double = gateway.lanes[LANES[lane]]
    double.script.append(Turn(raw=(200, {}, written)))
    return double


@every_client
@every_lane
@both_ways
def test_inline_thinking_is_no_part_of_the_answer_and_goes_only_to_its_issuer(
    gateway, dialect, lane, stream
):
    pieces = ["\n<th", "ink>Private.", "</think>\n", "Four."]
    double = play(gateway, lane, body(lane, pieces if stream else ["".join(pieces)], stream=stream))
    talk, other = TALKS[dialect](gateway, stream), gateway.lanes["fireworks"]
    assert talk.ask(double.name).text == "Four."
    assert gateway.noted("as reasoning")
    for each in (other, double):
        each.script.append(Turn("Fine."))
        talk.say("Go on.")
        talk.ask(each.name)
    assert "Private." not in json.dumps(other.requests)
    sent = json.dumps(double.requests[-1])
    assert json.dumps("".join(pieces)) in sent and sent.count("Private.") == 1


def test_inline_thinking_is_taken_out_of_a_stream_that_has_begun_to_pass_through(gateway):
    said = [chunk(content=it) for it in ("<th", "ink>Hm.</think>Fo", "ur.")]
    events = [chunk(role="assistant", reasoning="Hm."), *said, chunk("stop")]
    double = play(gateway, "chat", framed(events))
    assert TALKS["chat"](gateway, stream=True).ask(double.name).text == "Four."


@pytest.mark.parametrize(
    "asked",
    [
        {"logprobs": True},
        {"messages": [{"role": it, "content": "Use <think> tags."} for it in ("system", "user")]},
    ],
)
def test_a_client_that_needs_the_tags_keeps_them(gateway, asked):
    double = gateway.lanes["ollama"]
    double.check = lambda *_: []  # It knows nothing of logprobs.
    try:
        play(gateway, "chat", body("chat", ["<think>Hm.</think>Four."], stream=False))
        (choice,) = gateway.send("chat", hello("chat", double.name) | asked).json["choices"]
    finally:
        del double.check
    assert choice["message"]["content"] == "<think>Hm.</think>Four."


REPAIRS = {
    "snapshots": ([Call(['{"city":', '{"city":"Osl', OSLO])], "", [IN_OSLO]),
    "twice": ([["So."], Call([OSLO, OSLO]), Call([ROME])], "So.", [IN_OSLO, IN_ROME]),
    "empty first": ([["So."], Call(["{}", OSLO])], "So.", [IN_OSLO]),
    "encoded twice": ([["So."], Call([json.dumps(OSLO)])], "So.", [IN_OSLO]),
    "two in one": ([Call([OSLO, ROME])], "", [IN_OSLO, IN_ROME]),
    "as text": ([[TAGGED[:5], TAGGED[5:]]], "", [IN_OSLO]),
    "after text": ([["1 <", " 2.", f" So.{TAGGED[:5]}", TAGGED[5:]]], "1 < 2. So.", [IN_OSLO]),
    "malformed": (
        [["So.", "<tool_call>{oops"]],
        "So.",
        [("malformed_tool_call", {"text": "{oops"})],
    ),
}


@every_client
@every_lane
@both_ways
@pytest.mark.usefixtures("open_models")
def test_a_repaired_call_reaches_the_client_and_its_result_the_lane(gateway, dialect, lane, stream):
    for case, (parts, text, calls) in REPAIRS.items():
        if case == "snapshots" and (lane == "gemini" or not stream):
            continue  # Such a reply has no pieces.
        double = play(gateway, lane, body(lane, *parts, stream=stream))
        talk = TALKS[dialect](gateway, stream)
        heard = talk.ask(double.name)
        assert (heard.text, heard.calls) == (text, calls), case
        assert heard.stop in ("tool_calls", "tool_use", "completed"), case
        assert gateway.noted("tool call") and len(set(talk.call_ids)) == len(calls), case
        for item in talk.history:  # The double takes back only ids that it made itself.
            if item.get("id", "").startswith("item_"):
                del item["id"]
        talk.answer()
        double.script.append(Turn("Sunny."))
        assert talk.ask(double.name).text == "Sunny.", case


@pytest.mark.usefixtures("open_models")
def test_the_deltas_of_a_repaired_responses_stream_agree_with_its_items(gateway):
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA, "strict": False}]
    for case, (parts, text, calls) in REPAIRS.items():
        name = play(gateway, "responses", body("responses", *parts)).name
        events = gateway.send(
            "responses", hello("responses", name, stream=True, tools=tools)
        ).events
        output, said = events[-1]["response"]["output"], {}
        for event in (it for it in events if it["type"].endswith(".delta")):
            said[event["output_index"]] = said.get(event["output_index"], "") + event["delta"]
        assert [it["item"] for it in events if it["type"].endswith("item.done")] == output, case
        assert list(said.values()) == [
            it.get("arguments") or it["content"][0]["text"] for it in output
        ], case
        assert len(said) == bool(text) + len(calls), case
        assert [it["sequence_number"] for it in events] == list(range(len(events))), case


@every_client
def test_fragments_with_misleading_ids_and_indexes_reach_the_client_as_calls(gateway, dialect):
    for case, (fragments, calls) in FRAGMENTS.items():
        double = play(gateway, "chat", framed(chat_calls(*fragments)))
        talk = TALKS[dialect](gateway, stream=True)
        assert talk.ask(double.name).calls == [(n, json.loads(it)) for n, it in calls], case
        assert len(set(talk.call_ids)) == len(calls), case
        assert all(it.count("call_") == 1 for it in talk.call_ids), case


def test_a_call_in_the_text_stays_text_when_the_client_forbids_calls(gateway):
    double = play(gateway, "chat", body("chat", [TAGGED], stream=False))
    tools = [{"type": "function", "function": {"name": "weather"}}]
    answer = gateway.send("chat", hello("chat", double.name, tools=tools, tool_choice="none"))
    assert answer.json["choices"][0]["message"]["content"] == TAGGED


@every_client
@pytest.mark.parametrize("lane", ["chat", "messages"])
@both_ways
def test_a_hosts_own_ending_reaches_the_client_in_its_dialect(gateway, dialect, lane, stream):
    def ask(ending):
        double = play(gateway, lane, body(lane, ["Half"], ending=ending, stream=stream))
        return TALKS[dialect](gateway, stream).ask(double.name)

    refused = {"chat": "content_filter", "messages": "refusal", "responses": "incomplete"}
    assert ask("sensitive").stop == refused[dialect]
    assert ask("eos").stop in ("stop", "end_turn", "completed")
    for ending in ("network_error", "schema_enforcement_failed", "sunspots"):
        with pytest.raises((openai.APIError, anthropic.APIError), match=ending) as raised:
            ask(ending)
    assert "Half" in json.dumps(raised.value.body)


@every_client
@pytest.mark.parametrize("lane", OWN)
@pytest.mark.parametrize(
    "turn",
    [
        refusal(400, "Prompt exceeds max length", code="1261"),
        refusal(500, "Context size has been exceeded.", type="server_error", code=500),
        refusal(400, "invalid params, context window exceeds limit", type="bad_request_error"),
        refusal(400, "input length and `max_tokens` exceed context limit: 9 + 9 > 10"),
    ],
)
def test_an_overflow_reaches_the_client_in_the_words_that_it_acts_on(gateway, dialect, lane, turn):
    double = gateway.lanes[LANES[lane]]
    double.script.append(turn)
    words = "prompt is too long" if dialect == "messages" else "context_length_exceeded"
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as raised:
        TALKS[dialect](gateway).ask(double.name)
    assert words in json.dumps(raised.value.body)


@every_client
@pytest.mark.parametrize("code", ["bio_policy", "image_too_small"])
def test_a_response_that_fails_for_its_request_goes_to_no_other_provider(gateway, dialect, code):
    failed = {"status": "failed", "error": {"code": code, "message": "Not this."}}
    gpt = play(gateway, "responses", framed([{"type": "response.failed", "response": failed}]))
    claude = gateway.lanes["anthropic"]
    gateway.configure(f'[routes.smart]\nmodels = ["{gpt.name}", "{claude.name}"]\n')
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="Not this"):
        TALKS[dialect](gateway, stream=True).ask("smart")
    gpt.script.append(Turn("Not cooling down."))
    assert TALKS[dialect](gateway).ask("smart").text == "Not cooling down."
    assert claude.requests == []
