"""Each feature of a request, from each dialect to each other: it arrives, or the receipt says."""

import json
import re

import anthropic
import pytest

from byline.llm.routing.schemas import allows
from tests.doubles import DOUBLES, ONE_OF_EACH_DIALECT, Turn, call
from tests.proxy.harness import OWN, PATHS, every_client, hello
from tests.proxy.parts import PDF, PNG, SCHEMA, image, pdf, tool
from tests.proxy.sdks import TALKS

every_lane = pytest.mark.parametrize("kind", DOUBLES)
# A client of the lane's own dialect answers for what it sends, so these are the translations.
translations = pytest.mark.parametrize(
    ("dialect", "kind"),
    [
        (d, k)
        for d in PATHS
        for k, double in DOUBLES.items()
        if not issubclass(double, DOUBLES[OWN[d]])
    ],
)


def send(gateway, dialect, kind, said="Hello", turn=None, model=None, **more):
    """Returns the answer, and what the lane was sent as text."""
    double = gateway.lanes[kind]
    double.script.append(turn or Turn("Hi."))
    answer = gateway.send(dialect, hello(dialect, model or double.name, said, **more))
    assert (answer.status, double.rejections) == (200, []), answer.text
    return answer, json.dumps(double.requests[-1])


@pytest.mark.slow
@every_client
@every_lane
def test_a_system_prompt_and_an_image_arrive(gateway, dialect, kind):
    more = {
        "chat": {
            "messages": [
                {"role": "developer", "content": "Be terse."},
                {"role": "user", "content": [image("chat")]},
            ]
        },
        "responses": {"instructions": "Be terse."},
        "messages": {"system": [{"type": "text", "text": "Be terse."}]},
    }[dialect]
    answer, sent = send(gateway, dialect, kind, [image(dialect)], **more)
    assert "Be terse." in sent
    assert PNG in sent
    assert answer.headers["x-byline-receipt"] == gateway.receipt.id
    assert answer.headers["x-byline-model"] == gateway.lanes[kind].name


@every_client
@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
def test_a_url_is_passed_on_and_never_fetched(gateway, dialect, kind):
    bait = gateway.lanes["ollama"]
    connections = bait.connections
    _, sent = send(gateway, dialect, kind, [image(dialect, f"{bait.url}/a.png")])
    assert f"{bait.url}/a.png" in sent
    assert bait.connections == connections


@every_client
def test_a_model_that_cannot_see_is_told_of_the_image(gateway, dialect):
    gateway.configure('[models."moonshot/kimi-k3"]\nimages = false')
    _, sent = send(gateway, dialect, "moonshot", [image(dialect)])
    assert PNG not in sent
    assert gateway.noted("left out images")


@every_client
@every_lane
def test_a_pdf_arrives_or_is_refused_by_name(gateway, dialect, kind):
    if kind not in ("moonshot", "fireworks", "deepseek", "mistral", "ollama"):
        assert PDF in send(gateway, dialect, kind, [pdf(dialect)])[1]
        return
    answer = gateway.send(dialect, hello(dialect, gateway.lanes[kind].name, [pdf(dialect)]))
    assert (answer.status, answer.json["error"]["message"]) == (
        400,
        "This lane cannot be sent a PDF.",
    )
    assert gateway.receipt.status == "refused"


@every_lane
def test_files_in_a_tools_result_arrive_or_are_noted(gateway, kind):
    used = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [image("messages"), pdf("messages")],
    }
    history = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": [used]},
        {"role": "user", "content": [result]},
    ]
    _, sent = send(gateway, "messages", kind, messages=history)
    assert PNG in sent
    assert (PDF in sent) != gateway.noted("left out PDFs")


@translations
def test_a_forced_tool_is_forced(gateway, dialect, kind):
    choice = {
        "chat": {"type": "function", "function": {"name": "count"}},
        "responses": {"type": "function", "name": "count"},
        "messages": {"type": "tool", "name": "count", "disable_parallel_tool_use": True},
    }[dialect]
    serial = {} if dialect == "messages" else {"parallel_tool_calls": False}
    tools = [tool(dialect, "other"), tool(dialect, strict=True)]
    send(gateway, dialect, kind, tools=tools, tool_choice=choice, **serial)
    sent = gateway.lanes[kind].requests[-1]
    assert '"count"' in json.dumps(sent.get("tool_choice") or sent["toolConfig"])
    assert ("parallel" in json.dumps(sent)) != gateway.noted("ban on parallel tool calls")
    assert gateway.noted("offered a strict tool as an ordinary one (1)")


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("required", [{"type": "any"}, "required", {"functionCallingConfig": {"mode": "ANY"}}]),
        ("none", [{"type": "none"}, "none", {"functionCallingConfig": {"mode": "NONE"}}]),
    ],
)
def test_the_modes_of_tool_choice(gateway, mode, expected):
    sent = [
        json.loads(send(gateway, "chat", kind, tools=[tool("chat")], tool_choice=mode)[1])
        for kind in ("anthropic", "openai", "gemini")
    ]
    assert [body.get("tool_choice") or body["toolConfig"] for body in sent] == expected


@translations
def test_a_schema_for_the_answer_arrives(gateway, dialect, kind):
    named = {"name": "animal", "schema": SCHEMA, "strict": True}
    more = {
        "chat": {"response_format": {"type": "json_schema", "json_schema": named}},
        "responses": {"text": {"format": {"type": "json_schema", **named}}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    }[dialect]
    _, sent = send(gateway, dialect, kind, **more)
    assert "legs" in sent
    assert "minimum" in sent
    assert gateway.noted("answer's schema") == (kind != "gemini")


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        ("anthropic/claude-opus-4-8", "high", '"output_config": {"effort": "high"}'),
        ("anthropic/claude-opus-4-8", "minimal", '"output_config": {"effort": "low"}'),
        ("anthropic/claude-haiku-4-5", "low", '"budget_tokens": 2048'),
        ("openai/gpt-5.5", "max", '"effort": "xhigh"'),
        ("gemini/gemini-3.6-flash", "xhigh", '"thinkingLevel": "HIGH"'),
        ("deepseek/deepseek-v4-flash", "none", '"thinking": {"type": "disabled"}'),
    ],
)
def test_the_effort_is_put_in_the_lanes_terms(gateway, model, effort, expected):
    _, sent = send(gateway, "chat", model.partition("/")[0], model=model, reasoning_effort=effort)
    assert expected in sent
    assert gateway.noted("changed the effort") == (effort in ("minimal", "max", "xhigh"))


def test_claude_does_not_think_unasked(gateway):
    assert "thinking" not in send(gateway, "chat", "anthropic")[1]


@pytest.mark.slow
@translations
def test_sampling_arrives_or_is_noted(gateway, dialect, kind):
    _, sent = send(gateway, dialect, kind, temperature=0.25, top_p=0.75)
    assert ("0.25" in sent) != gateway.noted("temperature")
    assert ("0.75" in sent) != gateway.noted("top_p")


@pytest.mark.slow
@translations
def test_unknown_fields_are_named_on_the_receipt(gateway, dialect, kind):
    _, sent = send(gateway, dialect, kind, novelty=1, tools=[tool(dialect) | {"eager": True}])
    assert "novelty" not in sent
    assert gateway.noted("novelty, tools.eager")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("sdk", "stops"),
    [
        ("chat", ["stop", "tool_calls", "length"]),
        ("responses", ["completed", "completed", "incomplete"]),
        ("messages", ["end_turn", "tool_use", "max_tokens"]),
    ],
)
def test_stop_reasons(gateway, sdk, stops, stream, kind):
    double = gateway.lanes[kind]
    double.script += [Turn("Hi."), Turn(calls=[call("weather")]), Turn("Ha", truncated=True)]
    assert [TALKS[sdk](gateway, stream).ask(double.name).stop for _ in stops] == stops


@every_client
@pytest.mark.parametrize(
    ("arguments", "fits"), [({"by": "id", "id": 1}, True), ({"by": "id"}, False)]
)
def test_a_union_at_a_schemas_root_is_merged_and_then_checked(gateway, dialect, arguments, fits):
    branches = [
        {"properties": {"by": {"const": by}, by: {"type": kind}}, "required": ["by", by]}
        for by, kind in (("id", "integer"), ("name", "string"))
    ]
    turn = Turn(calls=[call("find", **arguments)])
    send(
        gateway, dialect, "anthropic", turn=turn, tools=[tool(dialect, "find", {"anyOf": branches})]
    )
    schema = gateway.lanes["anthropic"].requests[-1]["tools"][0]["input_schema"]
    assert (list(schema["properties"]), schema["required"]) == (["by", "id", "name"], ["by"])
    assert gateway.noted("fits none of the alternatives") != fits


@every_client
def test_moonshot_gets_a_type_in_each_branch(gateway, dialect):
    size = {"type": "integer", "anyOf": [{"const": 1}, {"minimum": 5}]}
    send(
        gateway,
        dialect,
        "moonshot",
        tools=[tool(dialect, schema={"type": "object", "properties": {"size": size}})],
    )
    assert gateway.noted("moved a type")


@pytest.mark.parametrize("kind", ["anthropic", "gemini", "moonshot"])
@pytest.mark.parametrize("stream", [False, True])
def test_namespaced_custom_and_search_tools_come_back_as_they_were_offered(gateway, kind, stream):
    long_name = "1." + "very_long_" * 8
    tools = [
        {
            "type": "namespace",
            "name": "crm",
            "tools": [tool("responses", "find"), tool("responses", long_name)],
        },
        {
            "type": "custom",
            "name": "patch",
            "format": {"syntax": "lark", "definition": "start: /.+/"},
        },
        {"type": "tool_search", "execution": "client", "parameters": SCHEMA},
        {"type": "web_search"},
    ]
    _, sent = send(gateway, "responses", kind, tools=tools)
    assert "start: /.+/" in sent
    assert gateway.noted("left out the provider's own tools: web_search")
    renamed = re.search(r'"(t_\w+)"', sent)[1]

    calls = [
        call("crm__find", legs=4),
        call(renamed),
        call("patch", input="+a\n"),
        call("tool_search", legs=2),
    ]
    answer, _ = send(gateway, "responses", kind, turn=Turn(calls=calls), tools=tools, stream=stream)
    done = [e["item"] for e in answer.events if e["type"].endswith("item.done")]
    items = [item for item in (done if stream else answer.json["output"]) if "call_id" in item]
    assert [(i["type"], i.get("namespace"), i.get("name"), i.get("input")) for i in items] == [
        ("function_call", "crm", "find", None),
        ("function_call", "crm", long_name, None),
        ("custom_tool_call", None, "patch", "+a\n"),
        ("tool_search_call", None, None, None),
    ]

    outputs = [
        {"type": f"{i['type']}_output", "call_id": i["call_id"], "output": "Done"}
        for i in items[:3]
    ]
    found = {
        "type": "tool_search_output",
        "call_id": items[3]["call_id"],
        "tools": [tool("responses", "later")],
    }
    history = [{"role": "user", "content": "Hello"}, *items, *outputs, found]
    _, sent = send(gateway, "responses", kind, tools=tools, input=history)
    assert sent.count("later") == 2  # Offered, and named in the search's result.


@pytest.mark.parametrize(
    ("dialect", "more", "named"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", {"background": True}, "background"),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference"),
        (
            "responses",
            {"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}},
            "tool_choice",
        ),
        (
            "responses",
            {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]},
            "stored with a provider (input[0].content[0])",
        ),
        ("messages", {"thread": {"type": "create"}}, "thread"),
        ("messages", {"max_tokens": 0}, "at least 1"),
        ("chat", {"messages": [{"role": "system", "content": "Alone"}]}, "messages: "),
        ("chat", {"response_format": {"type": "grammar"}}, "grammar"),
        ("chat", {"n": 2}, "n: "),
        ("chat", {"logprobs": True}, "logprobs"),
        (
            "chat",
            {"messages": [{"role": "user", "content": [{"type": "input_audio"}]}]},
            "input_audio",
        ),
        (
            "messages",
            {"messages": [{"role": "user", "content": [{"type": "container_upload"}]}]},
            "container_upload",
        ),
    ],
)
def test_what_cannot_be_adapted_is_refused_by_name(gateway, dialect, more, named):
    gemini = gateway.lanes["gemini"]
    answer = gateway.send(dialect, hello(dialect, gemini.name, **more))
    assert (answer.status, gemini.requests) == (400, [])
    assert named in answer.json["error"]["message"]


@pytest.mark.parametrize("kind", ["anthropic", "gemini", "openai"])
def test_a_prefilled_answer_is_continued(gateway, kind):
    history = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "1, 2,"}]
    send(gateway, "chat", kind, messages=history)
    assert gateway.noted("prefilled")


def test_chat_is_fitted_to_an_older_host(gateway):
    _, sent = send(
        gateway, "chat", "fireworks", max_completion_tokens=50, store=False, prompt_cache_key="k"
    )
    assert '"max_tokens": 50' in sent
    assert gateway.lanes["fireworks"].headers[-1]["x-session-affinity"]


@pytest.mark.slow
@every_client
@pytest.mark.parametrize("stream", [False, True])
def test_a_lane_that_cannot_stream_serves_any_client(bare_gateway, dialect, stream):
    double = bare_gateway.lane(OWN[dialect], settings="stream = false")
    double.script += [Turn("Looking.", [call("weather", city="Oslo")]), Turn("Sunny.")]
    talk = TALKS[dialect](bare_gateway, stream)
    assert talk.ask(double.name).calls == [("weather", {"city": "Oslo"})]
    talk.answer()
    assert talk.ask(double.name).text == "Sunny."
    assert double.returned[-1] == double.issued[:1]
    assert not any(body.get("stream") for body in double.requests)


@pytest.mark.slow
def test_anthropics_tool_runner_goes_on_without_its_threads(gateway):
    @anthropic.beta_tool
    def weather(city: str) -> str:
        """Tells the weather."""
        return f"Sunny in {city}"

    gpt, talk = gateway.lanes["openai"], TALKS["messages"](gateway)
    gpt.script += [Turn(calls=[call("weather", city="Oslo")]), Turn("Sunny.")]
    runner = talk.sdk.beta.messages.tool_runner(
        model=gpt.name, max_tokens=99, tools=[weather], messages=talk.history
    )
    assert runner.until_done().content[-1].text == "Sunny."
    assert all(words in json.dumps(gpt.requests[-1]) for words in ("the weather?", "Sunny in Oslo"))


def test_json_mode_finds_its_word_and_openais_own_fields_reach_openai(gateway):
    history = [{"role": "system", "content": "Answer in JSON."}, {"role": "user", "content": "Hi"}]
    more = {"messages": history, "response_format": {"type": "json_object"}, "verbosity": "low"}
    assert '"verbosity": "low"' in send(gateway, "chat", "openai", **more)[1]
    send(gateway, "chat", "gemini", web_search_options={}, **more)
    assert gateway.noted("verbosity")
    assert gateway.noted("web_search_options")


@pytest.mark.parametrize(
    ("dialect", "model", "more", "noted"),
    [
        ("chat", "moonshot/kimi-k3", {"temperature": 0}, "left out temperature"),
        (
            "chat",
            "deepseek/deepseek-v4-flash",
            {"response_format": {"type": "json_schema"}},
            "schema",
        ),
        (
            "responses",
            "openai/gpt-5.5",
            {"temperature": 0, "reasoning": {"effort": "minimal"}},
            "to low",
        ),
        ("messages", "anthropic/claude-haiku-4-5", {"max_tokens": 128_000}, "lowered"),
        ("messages", "anthropic/claude-haiku-4-5", {"output_config": {"effort": "low"}}, "effort"),
        (
            "messages",
            "anthropic/claude-haiku-4-5",
            {
                "thinking": {"type": "adaptive"},
                "tools": [tool("messages")],
                "tool_choice": {"type": "any"},
            },
            "forced",
        ),
    ],
)
def test_a_relayed_request_is_fitted_to_what_the_model_is_known_to_refuse(
    gateway, dialect, model, more, noted
):
    send(gateway, dialect, model.partition("/")[0], model=model, **more)
    assert gateway.noted(noted)


@pytest.mark.parametrize(
    ("model", "thinking", "expected"),
    [
        ("openai/gpt-5-mini", {"type": "disabled"}, '"effort": "minimal"'),
        ("openai/o3", {"type": "disabled"}, '"effort": "low"'),
        (
            "gemini/gemini-2.5-pro",
            {"type": "enabled", "budget_tokens": 1500},
            '"thinkingBudget": 1500',
        ),
        ("gemini/gemini-2.5-flash", {"type": "disabled"}, '"thinkingBudget": 0'),
    ],
)
def test_thinking_is_fitted_to_the_model_and_not_just_the_lane(gateway, model, thinking, expected):
    gateway.send("messages", hello("messages", model, thinking=thinking))
    assert expected in json.dumps(gateway.lanes[model.partition("/")[0]].requests[-1])


def test_broken_arguments_cannot_pass_for_a_good_call(gateway):
    turn = Turn(calls=[("count", '{"legs": ')])
    assert send(gateway, "messages", "moonshot", turn=turn)[0].json["content"][-1]["input"] == {
        "INVALID_JSON": '{"legs": '
    }
    assert (
        send(gateway, "responses", "moonshot", turn=turn)[0].json["output"][-1]["status"]
        == "incomplete"
    )


def test_a_schema_that_would_take_for_ever_is_given_up_on():
    chain = {f"s{n}": {"anyOf": [{"$ref": f"#/$defs/s{n + 1}"}] * 2} for n in range(60)}
    schema = {"$defs": chain | {"s60": {"required": ["never"]}}, "anyOf": [{"$ref": "#/$defs/s0"}]}
    assert allows(schema | {"$schema": "https://json-schema.org/draft/2020-12/schema"}, {})
