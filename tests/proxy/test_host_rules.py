"""Requests that a real host would refuse, cut short or overcharge for."""

import json

import pytest

from byline.store.db.driver import Driver
from byline.store.ledger import lanes
from tests.doubles import DOUBLES, Turn, call, refusal
from tests.doubles.provider import marked_blocks
from tests.proxy.harness import every_client, hello
from tests.proxy.parts import tool
from tests.proxy.sdks import TALKS

pytestmark = pytest.mark.slow

CLAUDE_RESOLD = "openrouter/anthropic/claude-sonnet-4.6"
MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
FORCED = {
    "chat": {"type": "function", "function": {"name": "count"}},
    "responses": {"type": "function", "name": "count"},
    "messages": {"type": "tool", "name": "count"},
}


def sent(gateway, dialect, model, said="Hello", **more):
    """The request that reached the lane, which took it."""
    double = gateway.lanes[model.partition("/")[0]]
    double.script.append(Turn("Hi."))
    answer = gateway.send(dialect, hello(dialect, model, said, **more))
    assert (answer.status, double.rejections) == (200, []), answer.text
    return double.requests[-1]


def effort(dialect, level):
    if dialect == "messages" and level == "none":
        return {"thinking": {"type": "disabled"}}
    return {
        "chat": {"reasoning_effort": level},
        "responses": {"reasoning": {"effort": level}},
        "messages": {"thinking": {"type": "adaptive"}, "output_config": {"effort": level}},
    }[dialect]


def marked(body):
    return [(block.get("text"), block["cache_control"].get("ttl")) for block in marked_blocks(body)]


def text(said, **more):
    return {"type": "text", "text": said, **more}


@pytest.mark.parametrize("sdk", TALKS)
def test_claude_through_openrouter_is_marked_where_each_request_ends(gateway, sdk):
    double, talk = gateway.lanes["openrouter"], TALKS[sdk](gateway, False)
    double.script += [Turn(calls=[call("weather", city="Oslo")]), Turn("Sunny.")]
    talk.ask(double.name)
    talk.answer()
    talk.ask(double.name)
    assert double.rejections == []
    first, second = (marked(body["messages"]) for body in double.requests)
    assert first and second == [*first, ("Sunny 0", None)]


@pytest.mark.parametrize("model", ["openrouter/acme/brand-new", "fireworks/kimi-k3"])
def test_other_models_get_no_markers(gateway, model):
    assert marked(sent(gateway, "messages", model, [text("Hello", **MARK)])) == []


@pytest.mark.parametrize(
    ("dialect", "model"),
    [("messages", CLAUDE_RESOLD), ("chat", CLAUDE_RESOLD), ("chat", "anthropic/claude-opus-4-8")],
)
def test_a_clients_own_markers_stay_where_it_put_them(gateway, dialect, model):
    system = [text("The rules.", **HOUR), text("It is noon.")]
    asked = {"role": "user", "content": [text("A long book.", **MARK), text("Who did it?")]}
    prompt = {"system": system, "messages": [asked]}
    if dialect == "chat":
        prompt = {"messages": [{"role": "system", "content": system}, asked]}
    body = sent(gateway, dialect, model, **prompt)
    assert sorted(marked(body)) == [("A long book.", None), ("The rules.", "1h")]
    assert "It is noon." in json.dumps(body)


def test_a_marker_on_a_tools_result_reaches_openrouter(gateway):
    used = {"type": "tool_use", "id": "a", "name": "weather", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Sunny", **MARK}
    history = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": [used]},
        {"role": "user", "content": [result]},
    ]
    assert marked(sent(gateway, "messages", CLAUDE_RESOLD, messages=history)) == [("Sunny", None)]


def test_a_key_that_spans_workspaces_is_told_what_to_add_and_then_works(bare_gateway):
    double = bare_gateway.lane("anthropic")
    double.workspace = "wrkspc_01"
    said = bare_gateway.send("chat", hello("chat", double.name)).json["error"]["message"]
    assert 'headers = { anthropic-workspace-id = "wrkspc_..." } under [lanes.anthropic]' in said

    settings = 'headers = { Anthropic-Workspace-Id = "wrkspc_01", anthropic-beta = "ours" }'
    double = bare_gateway.lane("anthropic", "work", settings)
    double.workspace = "wrkspc_01"
    double.script.append(Turn("Hi."))
    theirs = {"anthropic-workspace-id": "wrkspc_02", "anthropic-beta": "theirs"}
    assert bare_gateway.send("messages", hello("messages", double.name), theirs).status == 200
    assert double.headers[-1]["anthropic-beta"] == "ours,theirs"


def test_a_secret_in_a_header_is_in_no_error_and_not_in_the_store(bare_gateway, monkeypatch):
    settings = 'headers = { x-gateway = "Bearer ${GATE}", x-api-token = "written-out-secret" }'
    double = bare_gateway.lane("openai", settings=settings)
    answer = bare_gateway.send("chat", hello("chat", double.name))
    assert "needs the variable GATE for its header x-gateway" in answer.text

    monkeypatch.setenv("GATE", "from-the-environment")
    double.script.append(refusal(403, "from-the-environment and written-out-secret are wrong"))
    answer = bare_gateway.send("chat", hello("chat", double.name))
    assert double.headers[-1]["x-gateway"] == "Bearer from-the-environment"
    assert "[key] and [key] are wrong" in answer.text
    assert "written-out" not in str(bare_gateway.sql("SELECT settings FROM policies"))


def test_a_claude_newer_than_the_catalogue_is_asked_about_once_and_priced(bare_gateway):
    double = bare_gateway.lane("anthropic")
    for _ in range(2):
        body = sent(bare_gateway, "chat", "anthropic/claude-lyric-9", reasoning_effort="none")
    assert (body["max_tokens"], body["output_config"]) == (96_000, {"effort": "low"})
    assert len(double.lookups) == 1
    assert bare_gateway.receipt.cost > 0
    assert bare_gateway.noted("priced it as claude-fable-5-2")


def test_a_lane_is_not_asked_about_a_known_model_or_while_it_is_switched_off(bare_gateway):
    double = bare_gateway.lane("anthropic")
    sent(bare_gateway, "chat", double.name)
    with Driver(bare_gateway.database) as driver, driver.transaction():
        lanes.switch(driver, "kill", "anthropic", "testing")
    assert bare_gateway.send("chat", hello("chat", "anthropic/claude-lyric-9")).status == 403
    assert double.lookups == []


def test_a_resellers_own_price_is_used_for_a_model_that_nobody_else_knows(bare_gateway):
    bare_gateway.lane("openrouter")
    sent(bare_gateway, "chat", "openrouter/acme/brand-new")
    assert bare_gateway.receipt.cost == pytest.approx((1100 * 3 + 20 * 15) / 1e6)


@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_azure_is_sent_no_output_limit_unless_the_user_gave_one(gateway, dialect):
    assert "max_output_tokens" not in sent(gateway, dialect, "azure/gpt-5.6-sol")
    gateway.configure('[models."azure/gpt-5.6-sol"]\nmax_output = 20000')
    assert sent(gateway, "chat", "azure/gpt-5.6-sol")["max_output_tokens"] == 20_000


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["kimi-k3", "accounts/fireworks/models/brand-new"])
@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_fireworks_is_not_left_to_stop_at_2048_tokens(gateway, dialect, model, stream):
    gateway.lanes["fireworks"].script.append(Turn("word " * 1700))
    answer = gateway.send(dialect, hello(dialect, f"fireworks/{model}", stream=stream))
    assert answer.status == 200, answer.text
    assert '"length"' not in answer.text and '"incomplete"' not in answer.text
    assert gateway.lanes["fireworks"].requests[-1]["max_tokens"] >= 32_768


@every_client
def test_fireworks_without_streams_gets_the_most_that_it_takes(bare_gateway, dialect):
    double = bare_gateway.lane("fireworks", settings="stream = false")
    assert sent(bare_gateway, dialect, double.name)["max_tokens"] == 4096


@every_client
@pytest.mark.parametrize(
    ("model", "asked", "given"),
    [
        ("moonshot/kimi-k3", "medium", "high"),
        ("moonshot/kimi-k3", "xhigh", "high"),
        ("moonshot/kimi-k3", "max", "max"),
        ("moonshot/kimi-k3", "none", "low"),
        ("fireworks/kimi-k3", "medium", "high"),
        ("openai/gpt-5.6-sol", "max", "max"),
        ("openai/gpt-5.5", "max", "xhigh"),
        ("openai/gpt-6.2-sol", "none", "low"),
        ("openai/gpt-9-sol", "max", "max"),
        ("anthropic/claude-opus-5-5", "none", "low"),
        ("mistral/mistral-medium-latest", "low", "high"),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_model_takes(gateway, dialect, model, asked, given):
    body = sent(gateway, dialect, model, **effort(dialect, asked))
    holder = body.get("reasoning") or body.get("output_config") or {}
    assert (holder.get("effort") or body.get("reasoning_effort")) == given


@every_client
def test_a_claude_that_thinks_unasked_is_told_not_to(gateway, dialect):
    body = sent(gateway, dialect, "anthropic/claude-sonnet-5", **effort(dialect, "none"))
    assert body["thinking"] == {"type": "disabled"}


def test_thinking_that_is_off_caps_the_effort(gateway):
    asked = {"thinking": {"type": "disabled"}, "output_config": {"effort": "max"}}
    body = sent(gateway, "messages", "anthropic/claude-sonnet-5", **asked)
    assert body["output_config"] == {"effort": "high"}


def test_kimi_k3_is_not_told_in_moonshots_words_to_stop_thinking(gateway):
    body = sent(gateway, "chat", "moonshot/kimi-k3", thinking={"type": "disabled"})
    assert body["reasoning_effort"] == "low"


@every_client
@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-lyric-9"])
def test_a_model_that_refuses_a_forced_tool_is_asked_in_words(gateway, dialect, model):
    more = {"tools": [tool(dialect)], "tool_choice": FORCED[dialect]}
    body = sent(gateway, dialect, f"anthropic/{model}", **more)
    assert "calling the tool count" in json.dumps(body["system"])
    assert gateway.noted("cannot be forced")


@every_client
def test_deepseek_stops_thinking_for_a_forced_tool(gateway, dialect):
    more = {"tools": [tool(dialect)], "tool_choice": FORCED[dialect]}
    body = sent(gateway, dialect, gateway.lanes["deepseek"].name, **more)
    assert (body["tool_choice"], body["thinking"]) == (FORCED["chat"], {"type": "disabled"})
    assert gateway.noted("turned thinking off, since a tool call is forced")


@pytest.mark.parametrize("kind", ["mistral", "chat"])
@pytest.mark.parametrize("sdk", TALKS)
def test_mistral_takes_over_a_tool_loop_that_the_user_interrupts(bare_gateway, sdk, kind):
    first = bare_gateway.lane("openai")
    second = bare_gateway.lane(kind, double=DOUBLES["mistral"]())
    first.script.append(Turn(calls=[call("weather", city="Oslo")]))
    second.script.append(Turn("Sunny."))
    talk = TALKS[sdk](bare_gateway, kind == "mistral")
    talk.ask(first.name)
    talk.answer()
    talk.say("In Celsius, please.")
    assert talk.ask(second.name).text == "Sunny."
    assert second.rejections == []
    assert bare_gateway.noted("put a short reply between")


def test_foreign_ids_suit_mistral_on_a_plain_lane_whatever_its_name(bare_gateway):
    double = DOUBLES["mistral"]()
    double.models = ("house-model",)
    bare_gateway.lane("chat", "lab", double=double)
    history = [
        {"role": "user", "content": "Look."},
        {"type": "function_call", "call_id": "call_abc", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "call_abc", "output": "Sunny"},
    ]
    sent(bare_gateway, "responses", double.name, input=history)
    history.append({"role": "user", "content": "Thanks."})
    said = bare_gateway.send("responses", hello("responses", double.name, input=history)).text
    assert "These are Mistral's rules" in said
    bare_gateway.configure('[models."lab/house-model"]\nlike = "mistral-small-latest"')
    double.reset()
    sent(bare_gateway, "responses", double.name, input=history)


def test_keep_alives_do_not_keep_a_call_open_for_ever(bare_gateway):
    double = bare_gateway.lane("moonshot", settings="timeouts = { total = 1, silence = 30 }")
    double.script.append(Turn("Well", pings=True))
    answer = bare_gateway.send("chat", hello("chat", double.name, stream=True))
    assert "had not ended after 1 s (timeouts.total)" in answer.text
    assert bare_gateway.receipt.error_kind == "timeout"


def test_a_marked_tool_does_not_move_the_systems_marker_past_what_changes(gateway):
    system = [text("The rules.", **MARK), text("It is noon.")]
    body = sent(gateway, "messages", CLAUDE_RESOLD, system=system, tools=[tool("messages", **MARK)])
    assert marked(body) == [("The rules.", None)]
    assert not gateway.noted("cache_control")


@pytest.mark.parametrize(
    ("model", "said", "runs"),
    [
        ("ollama/qwen3:8b", "I will count.\n{}", True),
        ("ollama/qwen3:8b", "The log says:\n\n    {}", False),
        ("ollama/qwen3:8b", "The log says:\n{}\nI did not run it.", False),
        (CLAUDE_RESOLD, "The log says:\n{}", False),
    ],
)
def test_a_call_that_may_be_a_quotation_is_not_run(gateway, model, said, runs):
    written = said.format('<tool_call>{"name": "count", "arguments": {}}</tool_call>')
    gateway.lanes[model.partition("/")[0]].script.append(Turn(written))
    answer = gateway.send("messages", hello("messages", model, tools=[tool("messages")]))
    assert any(block.get("name") == "count" for block in answer.json["content"]) == runs
