"""Routes, failover, cooldowns and time limits, through a real proxy."""

import json
import time

import pytest

from byline.proxy.clients import app
from byline.store.access.tokens import create_token
from tests.doubles import Turn, call, refusal
from tests.proxy.harness import every_client, hello
from tests.proxy.parts import image, tool
from tests.proxy.sdks import TALKS, ChatTalk

CLAUDE, GPT, KIMI = "anthropic/claude-opus-4-8", "openai/gpt-5.6-sol", "moonshot/kimi-k3"
ROUTE = f'[routes.smart]\nmodels = ["{CLAUDE}", "{GPT}", "{KIMI}"]\n'
LARGEST = f'[models."{GPT}"]\ncontext = 1_050_000\n'
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
PARIS = call("weather", city="Paris")


@pytest.fixture
def claude(gateway):
    gateway.configure(ROUTE + LARGEST)
    return gateway.lanes["anthropic"]


@pytest.fixture
def gpt(gateway):
    return gateway.lanes["openai"]


def answerer(gateway, headers=None, name="smart", said="Hello", **more):
    """Which model answers, when all of them can."""
    for double in gateway.lanes.values():
        double.script[:] = [Turn("Hi")]
    answer = gateway.send("chat", hello("chat", name, said, **more), headers)
    assert answer.status == 200, answer.text
    return answer.headers["x-byline-model"]


@pytest.mark.slow
@pytest.mark.parametrize("sdk", TALKS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_fails_over_with_its_request_built_afresh(gateway, claude, gpt, sdk, stream):
    kimi, talk = gateway.lanes["moonshot"], TALKS[sdk](gateway, stream)
    claude.script += [
        Turn(calls=[PARIS]),
        Turn(fails=OVERLOADED) if stream else refusal(529, "Overloaded"),
    ]
    gpt.script.append(refusal(500, "Oops"))
    kimi.script.append(Turn("Sunny."))
    talk.ask("smart")
    talk.answer()
    assert talk.ask("smart").text == "Sunny."
    assert claude.issued[0] not in json.dumps(gpt.requests + kimi.requests)
    assert [(r.model, r.status) for r in gateway.receipts(3)] == [
        (CLAUDE, "error"),
        (GPT, "error"),
        (KIMI, "ok"),
    ]
    assert gateway.receipt.reason == (
        f"it comes next in the route smart; {CLAUDE} failed (overloaded); {GPT} failed (server)"
    )


@pytest.mark.parametrize(
    ("turn", "moves_on", "cools"),
    [
        (refusal(529, "Overloaded"), True, True),
        (refusal(429, "Slow down"), True, True),
        (refusal(400, "Your credit balance is too low"), True, True),
        (refusal(401, "invalid x-api-key"), True, True),
        (Turn(raw=(200, {}, "<html>")), True, True),
        (refusal(400, "prompt is too long"), True, False),
        (refusal(400, "tools.0: wrong"), False, False),
        (refusal(404, "model: claude-opus-48"), False, False),
    ],
    ids=["overload", "rate", "quota", "key", "garbage", "overflow", "request", "22-name"],
)
def test_what_each_failure_leads_to(gateway, claude, gpt, turn, moves_on, cools):
    claude.script.append(turn)
    gpt.script.append(Turn("Hi"))
    assert (gateway.send("chat", hello("chat", "smart")).status == 200) == moves_on
    assert answerer(gateway) == (GPT if cools else CLAUDE)
    assert (f"{CLAUDE} was passed over" in gateway.receipt.reason) == cools


def test_an_overflow_moves_on_only_to_a_larger_context(gateway, claude, gpt):
    gateway.configure(f'[routes.smart]\nmodels = ["{GPT}", "{CLAUDE}"]\n{LARGEST}')
    gpt.script.append(refusal(400, "context_length_exceeded"))
    assert (
        gateway.send("chat", hello("chat", "smart")).json["error"]["code"]
        == "context_length_exceeded"
    )
    assert claude.requests == []


def test_a_model_named_outright_is_never_replaced_and_is_tried_while_cooling(gateway, claude, gpt):
    claude.script.append(refusal(529, "Overloaded"))
    assert (gateway.send("chat", hello("chat", CLAUDE)).status, gpt.requests) == (503, [])
    assert answerer(gateway) == GPT
    assert answerer(gateway, name=CLAUDE) == CLAUDE
    assert answerer(gateway) == CLAUDE  # Its success ended the cooldown.


@every_client
def test_no_failover_once_content_has_left(gateway, claude, gpt, dialect):
    claude.script.append(Turn("Half", cut=True))
    assert "error" in gateway.send(dialect, hello(dialect, "smart", stream=True)).events[-1]
    assert gpt.requests == []


def test_a_cooldown_ends_and_is_a_last_resort_meanwhile(gateway, claude):
    gateway.configure(f'[proxy]\ncooldown_seconds = 1000\n[routes.smart]\nmodels = "{CLAUDE}"')
    claude.script.append(refusal(500, "Oops"))
    gateway.send("chat", hello("chat", "smart"))
    assert gateway.sql("SELECT until FROM cooldowns")[0][0] > time.time() + 900
    assert answerer(gateway) == CLAUDE


def test_retry_after_is_honoured_even_by_the_last_model(gateway, claude):
    gateway.configure(f'[routes.smart]\nmodels = ["{CLAUDE}"]')
    claude.script.append(refusal(429, "Slow down", {"retry-after": "500"}))
    answers = [gateway.send("chat", hello("chat", "smart")) for _ in range(2)]
    assert [answer.status for answer in answers] == [429, 429]
    assert 400 < int(answers[1].headers["retry-after"]) <= 500
    assert (len(claude.requests), gateway.receipt.status) == (1, "refused")
    gateway.sql("UPDATE cooldowns SET until = until - 501")
    assert answerer(gateway) == CLAUDE


@pytest.mark.slow
@pytest.mark.parametrize("sdk", TALKS)
@pytest.mark.parametrize("second", [GPT, KIMI, "anthropic/claude-haiku-4-5"])
def test_a_mute_lane_is_given_up_on_even_after_keep_alives(gateway, monkeypatch, sdk, second):
    monkeypatch.setattr(app, "KEEP_ALIVE_SECONDS", 0.02)
    mute = gateway.lanes["azure"]
    gateway.configure(
        f'[timeouts]\nfirst_byte = 0.5\n[routes.smart]\nmodels = ["{mute.name}", "{second}"]'
    )
    mute.script.append(Turn("Late.", before=lambda: time.sleep(1.5)))
    gateway.lanes[second.partition("/")[0]].script.append(Turn("Here."))
    assert TALKS[sdk](gateway, stream=True).ask("smart").text == "Here."
    assert "no reply began for 0.5 s" in gateway.receipts(2)[0].error


def test_a_lane_has_its_own_limit_on_silence(bare_gateway):
    double = bare_gateway.lane("moonshot", settings="timeouts = { silence = 0.1 }")
    double.script.append(Turn("Half", stall=True))
    *_, last = bare_gateway.send("chat", hello("chat", double.name, stream=True)).events
    assert "nothing came for 0.1 s" in last["error"]["message"]
    assert double.client_left.wait(30)


@pytest.mark.parametrize("sdk", TALKS)
def test_a_conversation_stays_with_the_issuer_of_its_reasoning_while_it_is_well(
    gateway, claude, gpt, sdk
):
    talk = TALKS[sdk](gateway, forgetful=sdk == "chat")
    gpt.script += [Turn(calls=[PARIS]), Turn(calls=[PARIS]), refusal(500, "Oops")]
    claude.script += [Turn(calls=[PARIS]), Turn("Sunny.")]
    for name in (GPT, "smart", "smart", "smart"):
        talk.ask(name)
        if talk.call_ids:
            talk.answer()
    assert [r.model for r in gateway.receipts(5)] == [GPT, GPT, GPT, CLAUDE, CLAUDE]
    assert "it issued this conversation's reasoning" in gateway.receipts(5)[1].reason
    assert gpt.returned[1] == gpt.issued[:1]


def test_equal_text_alone_pins_nothing(gateway, claude, gpt):
    talk = ChatTalk(gateway, forgetful=True)
    gpt.script.append(Turn("Hi"))
    claude.script.append(Turn("Fine."))
    talk.ask(GPT)
    talk.say("Go on.")
    assert talk.ask("smart").text == "Fine."


def test_a_named_session_stays_on_its_lane(gateway, claude, gpt):
    session = {"x-byline-session": "sticky"}
    claude.script.append(refusal(529, "Overloaded"))
    gpt.script.append(Turn("Hi"))
    gateway.send("chat", hello("chat", "smart"), session)
    gateway.sql("DELETE FROM cooldowns")
    other_token = {"authorization": f"Bearer {create_token(gateway.database, 'namesake', False)}"}
    assert [answerer(gateway, h) for h in (session, {}, session | other_token)] == [
        GPT,
        CLAUDE,
        CLAUDE,
    ]


@pytest.mark.slow
def test_weights_share_out_new_conversations(gateway):
    gateway.configure(f'{ROUTE}weights = {{ "{GPT}" = 1, "{KIMI}" = 1 }}')
    assert {answerer(gateway) for _ in range(30)} == {GPT, KIMI}
    assert "drawn, with a chance of 50%" in gateway.receipt.reason


def test_rules(gateway):
    rules = {
        'token = "Ruled"\npurpose = "summary"': "azure/gpt-5.5",
        'purpose = "subagent"': GPT,
        'needs = "images"': "gemini/gemini-3.6-flash",
        'needs = "tools"': KIMI,
        "above_tokens = 1000": "deepseek/deepseek-v4-flash",
    }
    gateway.configure(
        ROUTE
        + "".join(f'[[routes.smart.rules]]\n{k}\nmodels = ["{v}"]\n' for k, v in rules.items())
    )
    summary = {"x-byline-purpose": "summary"}
    ruled = {"authorization": f"Bearer {create_token(gateway.database, 'ruled', False)}"}
    assert [answerer(gateway, headers) for headers in (summary, ruled)] == [CLAUDE, CLAUDE]
    assert [
        answerer(gateway, summary | ruled),
        answerer(gateway, {"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}),
        answerer(gateway, said=[image("chat")]),
        answerer(gateway, tools=[tool("chat")]),
        answerer(gateway, said="word " * 1000),
    ] == list(rules.values())
    assert "rule 5 (above 1000 tokens)" in gateway.receipt.reason


def test_a_model_that_does_not_meet_the_needs_goes_last(gateway):
    gateway.configure(f'{ROUTE}[models."{CLAUDE}"]\nimages = false\ncontext = 2000')
    assert [answerer(gateway, said=said) for said in ("Hi", [image("chat")], "word " * 2000)] == [
        CLAUDE,
        GPT,
        GPT,
    ]


def test_a_first_party_token_falls_back_to_no_other_lane(bare_gateway):
    theirs, mine = (
        bare_gateway.lane("anthropic"),
        bare_gateway.lane("moonshot", settings="first_party = true"),
    )
    bare_gateway.configure(ROUTE)
    bare_gateway.token = create_token(bare_gateway.database, "private", first_party=True)
    mine.script.append(refusal(500, "Oops"))
    assert bare_gateway.send("chat", hello("chat", "smart")).status == 500
    assert theirs.connections == 0


def test_one_models_trouble_leaves_the_others_on_its_lane_alone(gateway, claude):
    haiku = "anthropic/claude-haiku-4-5"
    gateway.configure(f'[routes.smart]\nmodels = ["{CLAUDE}", "{haiku}"]')
    for trouble in (refusal(429, "Slow down", {"retry-after": "500"}), refusal(500, "Oops")):
        gateway.sql("DELETE FROM cooldowns")
        claude.script[:] = [trouble, Turn("Hi")]
        assert gateway.send("chat", hello("chat", "smart")).headers["x-byline-model"] == haiku
        assert answerer(gateway) == haiku


def test_a_summary_does_not_move_its_session(gateway):
    gateway.configure(f'{ROUTE}[[routes.smart.rules]]\npurpose = "summary"\nmodels = ["{KIMI}"]')
    main = {"x-byline-session": "summarised"}
    turns = (main, main | {"x-byline-purpose": "summary"}, main)
    assert [answerer(gateway, headers) for headers in turns] == [CLAUDE, KIMI, CLAUDE]
    assert [receipt.rule for receipt in gateway.receipts(3)] == [None, 1, None]


def test_counting_shows_nothing_to_a_model_that_the_route_would_not_take(gateway, claude):
    gateway.configure(f'{ROUTE}[[routes.smart.rules]]\ntoken = "tester"\nmodels = ["{KIMI}"]')
    answer = gateway.send("/v1/messages/count_tokens", hello("messages", "smart"))
    assert (answer.headers["x-byline-estimate"], claude.requests) == ("true", [])
