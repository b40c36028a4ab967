from collections import Counter

import pytest

from byline.core.config import load_settings
from byline.core.errors import UsageError
from byline.llm.routing import resolve
from byline.store.access.tokens import create_token
from tests.doubles import Turn, call, refusal
from tests.evals.experiments.configs import ROUTE, A, B, C, trial
from tests.proxy.harness import hello


def ask(gateway, session=None, body=None, **headers):
    headers |= {"x-byline-session": session} if session else {}
    answer = gateway.send("chat", body or hello("chat", "smart"), headers)
    return answer.headers["x-byline-model"]


@pytest.mark.slow
def test_arms_are_drawn_by_weight_and_kept_when_the_weights_change(gateway):
    gateway.configure(trial({A: 80, B: 20}))
    first = {f"s{n}": ask(gateway, f"s{n}") for n in range(100)}
    assert 10 <= Counter(first.values())[B] <= 30 and set(first.values()) == {A, B}
    gateway.configure(trial({A: 0, B: 1}))
    assert {session: ask(gateway, session) for session in first} == first
    assert ask(gateway, "new") == B
    receipt = gateway.receipt
    assert (receipt.experiment, receipt.arm, receipt.conversation) == ("trial", B, "tester/new")
    assert "this conversation's arm in the experiment trial" in receipt.reason


@pytest.mark.slow
def test_a_client_that_names_no_session_keeps_its_arm(gateway):
    gateway.configure(trial({A: 1, B: 1}))
    arms = []
    for number in range(12):
        body = hello("chat", "smart", f"Question {number}")
        arms.append(ask(gateway, body=body))
        body["messages"] += [
            {"role": "assistant", "content": "Well."},
            {"role": "user", "content": "And?"},
        ]
        assert ask(gateway, body=body) == arms[-1]
    assert set(arms) == {A, B}
    assert len({it.conversation for it in gateway.receipts()}) == 12


@pytest.mark.slow
def test_a_greeting_does_not_join_conversations_and_one_under_way_stays_out(gateway):
    gateway.configure(trial({A: 1, B: 1}))
    greeting, reply = ({"role": "assistant", "content": it} for it in ("Hello!", "Well."))
    for number in range(3):
        body = hello("chat", "smart", f"Question {number}")
        body["messages"].insert(0, greeting)
        ask(gateway, body=body)
    assert len({it.conversation for it in gateway.receipts()}) == 3
    body = hello("chat", "smart", "From before")
    body["messages"] += [reply, *body["messages"]]
    assert (ask(gateway, body=body), gateway.receipt.experiment) == (C, None)


@pytest.mark.slow
def test_a_rules_calls_count_for_the_conversations_arm(gateway, cli):
    rule = f'[[routes.smart.rules]]\npurpose = "summary"\nmodels = ["{C}"]'
    gateway.configure(trial({A: 1, B: 0}, rule))
    assert [ask(gateway, "s"), ask(gateway, "s", **{"x-byline-purpose": "summary"})] == [A, C]
    arm = cli("experiment", "report", "--json").rows[0]["arms"][0]
    assert (arm["calls"], arm["fallbacks"], arm["metrics"]["errors"]["mean"]) == (2, 0, 0)


@pytest.mark.slow
def test_a_subagent_has_its_parents_arm(gateway):
    gateway.configure(trial({A: 1, B: 1}))
    for number in range(8):
        arm = ask(gateway, f"p{number}")
        assert ask(gateway, f"c{number}", **{"x-parent-session-id": f"p{number}"}) == arm
        assert gateway.receipt.conversation == f"tester/p{number}"


@pytest.mark.slow
def test_a_fallback_counts_for_the_arm_and_the_arm_comes_back(gateway, cli):
    gateway.configure(trial({A: 1, B: 0}))
    gateway.lanes["a"].script = [refusal(503, "Overloaded")]
    assert ask(gateway, "s") == C
    assert [(it.model, it.arm, it.status) for it in gateway.receipts()] == [
        (A, A, "error"),
        (C, A, "ok"),
    ]
    assert ask(gateway, "s") == C
    assert f"{A} was passed over" in gateway.receipt.reason
    gateway.sql("DELETE FROM cooldowns")
    assert ask(gateway, "s") == A
    arm = cli("experiment", "report", "--json").rows[0]["arms"][0]
    assert (arm["conversations"], arm["calls"], arm["fallbacks"]) == (1, 4, 2)
    assert arm["metrics"]["errors"]["mean"] == 2 / 3


@pytest.mark.slow
def test_who_stays_out(gateway):
    gateway.configure(ROUTE)
    ask(gateway, "earlier")
    rule = f'[[routes.smart.rules]]\npurpose = "summary"\nmodels = ["{C}"]'
    gateway.configure(trial({A: 1, B: 1}, rule))
    careful = create_token(gateway.database, "careful", first_party=True)
    assert ask(gateway, "earlier") == C
    assert ask(gateway, "s", **{"x-byline-purpose": "summary"}) == C
    assert ask(gateway, "t", authorization=f"Bearer {careful}") == C
    assert ask(gateway, "u", hello("chat", C)) == C
    assert {it.experiment for it in gateway.receipts()} == {None}


@pytest.mark.slow
def test_tool_calls_are_checked_against_their_schemas(gateway):
    gateway.configure(trial({A: 1, B: 0}))
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    tools = [{"type": "function", "function": {"name": "count", "parameters": schema}}]
    made = [call("count", n=1), call("count", n="x"), call("count"), call("other"), ("count", "{")]
    gateway.lanes["a"].script = [Turn(calls=made)]
    ask(gateway, body=hello("chat", "smart", tools=tools))
    assert (gateway.receipt.tool_calls, gateway.receipt.invalid_tool_calls) == (5, 4)


@pytest.mark.slow
def test_explain_shows_the_chances_and_a_sessions_own_arm(gateway, cli):
    gateway.configure(trial({A: 3, B: 1}))
    rows = cli("explain", "smart", "--json").rows
    assert [(it["model"], it["verdict"]) for it in rows] == [
        (A, "drawn"),
        (B, "drawn"),
        (C, "a fallback"),
    ]
    assert "75%" in rows[0]["why"]
    arm = ask(gateway, "s")
    own = cli("explain", "smart", "--token", "tester", "--session", "s", "--json").rows[0]
    assert (own["model"], own["verdict"]) == (arm, "taken")


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ('arms = { "openai/a" = -1, "openai/b" = 1 }', 'arms."openai/a" must be at least 0'),
        ('arms = { "openai/a" = nan, "openai/b" = 1 }', 'arms."openai/a" must be at least 0'),
        ('arms = { "openai/a" = inf, "openai/b" = 1 }', 'arms."openai/a" must be at most'),
        ('arms = { "openai/a" = "9", "openai/b" = 1 }', 'arms."openai/a" must be a number'),
        ('arms = { "openai/a" = 0, "openai/b" = 0 }', "trial.arms has no weight above 0"),
        ('arms = { "openai/a" = 1 }', "trial.arms needs two"),
        ('arms = { "openai/a" = 1, "OpenAI/A" = 1 }', "trial.arms has a model twice"),
        ('arms = { "openai/a" = 1, "nowhere/b" = 1 }', "experiments.trial in config.toml"),
        ('shadows = ["r"]', "A route cannot hold another route"),
        ('shadows = ["x.gguf"]', "trial.shadows cannot name a file"),
        ('shadows = ["openai/a"]\nshadow_share = 50', "trial.shadow_share must be at most 1"),
        (
            'shadows = ["openai/a"]\n[experiments.more]\nroute = "R"\nshadows = ["openai/a"]',
            "more.route has another experiment",
        ),
        ('shadows = ["openai/a"]\n[experiments.x]\nroute = "q"', "x.route must be the name of a"),
    ],
)
def test_settings_that_make_no_sense_are_refused_by_name(home, written, complaint):
    home.config.write_text(
        f'[routes.r]\nmodels = ["openai/a"]\n[experiments.trial]\nroute = "r"\n{written}'
    )
    with pytest.raises(UsageError) as raised:
        resolve("r", load_settings(home.config))
    assert complaint in str(raised.value)
