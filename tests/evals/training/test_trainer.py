import json

import pytest

from byline.llm.training_policy.gate import WITHHELD
from byline.server.schemas import NewModel
from tests.doubles import Turn, call
from tests.doubles.trainers import NoIdsDouble, SglangDouble, spelt
from tests.evals.training.manifests import held
from tests.proxy.harness import every_client, hello
from tests.proxy.sdks import TALKS

pytestmark = pytest.mark.slow


def point(cli, *more):
    return cli("trainer", "set", "lab/policy", "--token", "tester", *more)


@every_client
@pytest.mark.parametrize("stream", [False, True])
def test_a_tokens_calls_are_sampled_and_rewarded(gateway, cli, dialect, stream):
    cli("consent", "on")
    gateway.own.script = [Turn(calls=[call("weather", city="Oslo")])]
    talk = TALKS[dialect](gateway, stream)
    talk.ask(gateway.own.name)
    talk.answer()
    point(cli, "--version", "step-7")
    assert talk.ask("any-name").text == "By lab/policy."
    assert gateway.lab.returned == [gateway.own.issued]
    receipt = gateway.receipt
    assert (receipt.requested, receipt.model) == ("any-name", "lab/policy")
    assert "pointed at a trainer's server" in receipt.reason
    gateway.send("/v1/feedback", {"receipt": receipt.id, "score": 2.5})

    done = cli("export", "-f", "rollouts")
    (row,) = done.rows
    assert (row["receipt"], row["policy_version"], row["reward"]) == (receipt.id, "step-7", 2.5)
    assert "Sunny 0" in spelt(row["prompt_ids"]) and "By lab" in spelt(row["completion_ids"])
    assert row["logprobs"] == [-it / 100 for it in row["completion_ids"]]
    assert held(done) == ["no_token_ids"]

    cli("trainer", "unset", "--token", "tester")
    talk.say("More")
    assert talk.ask(gateway.own.name).text == f"By {gateway.own.name}."


@pytest.mark.parametrize("dialect", ["messages", "responses"])
@pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini"])
def test_sealed_reasoning_is_refused_with_a_receipt(gateway, cli, dialect, kind):
    issuer = gateway.lane(kind, "issuer")
    issuer.script = [Turn(calls=[call("weather", city="Oslo")])]
    talk = TALKS[dialect](gateway)
    talk.ask(issuer.name)
    talk.answer()
    point(cli)
    with pytest.raises(talk.library.BadRequestError, match="encrypted or signed reasoning"):
        talk.ask(issuer.name)
    assert (gateway.receipt.status, gateway.receipt.model) == ("refused", "lab/policy")
    assert gateway.lab.requests == []


def test_the_server_sees_nothing_barred_and_those_ids_are_not_exported(gateway, cli):
    talk = TALKS["chat"](gateway, forgetful=True, question="Unconsented")
    talk.ask(gateway.own.name)
    cli("consent", "on")
    talk.say("Consented")
    talk.ask(gateway.cloud.name)
    point(cli)
    talk.say("Pointed")
    talk.ask("x")
    assert gateway.lab.requests[0]["messages"][1:] == [
        {"role": "user", "content": f"{WITHHELD}\n\nConsented\n\n{WITHHELD}\n\nPointed"}
    ]
    assert gateway.noted("withheld messages that may not be trained on (3)")
    assert "context_withheld" in held(cli("export", "-f", "rollouts", status=1))


def test_without_consent_it_works_but_is_never_exported(gateway, cli):
    assert "never be exported" in point(cli).stderr
    talk = TALKS["chat"](gateway, question="One")
    talk.ask("x")
    talk.say("Two")
    talk.ask("x")
    assert WITHHELD not in json.dumps(gateway.lab.requests)
    cli("consent", "on")
    assert held(cli("export", "-f", "rollouts", status=1)) == ["no_consent"] * 2
    cli("consent", "off")
    assert gateway.send("chat", hello("chat", "x")).status == 403
    point(cli)
    assert gateway.send("chat", hello("chat", "x")).status == 200
    cli("consent", "off", "--token", "tester")
    assert gateway.send("chat", hello("chat", "x")).status == 403
    assert len(gateway.lab.requests) == 3


def test_attempts_that_open_alike_keep_their_own_thinking_and_rewards(gateway, cli):
    cli("consent", "on")
    point(cli)
    gateway.lab.improvise = lambda _: Turn("ls")
    talks = [TALKS["chat"](gateway, question="The task") for _ in range(2)]
    for talk in talks:
        talk.ask("x")
    for reward, talk in enumerate(talks):
        talk.say("a.txt")
        talk.ask("x")
        gateway.send("/v1/feedback", {"receipt": gateway.receipt.id, "score": reward})
    assert gateway.lab.returned[2:] == [[it] for it in gateway.lab.issued[:2]]
    rewards = {it["receipt"]: it["reward"] for it in cli("export", "-f", "rollouts").rows}
    assert [rewards[it.id] for it in gateway.receipts()] == [0, 1, 0, 1]


def test_a_trainers_own_options_go_along_and_an_edited_reply_costs_only_itself(gateway, cli):
    cli("consent", "on")
    point(cli)
    assert gateway.send("chat", hello("chat", "x", top_k=20, logprobs=True)).status == 200
    assert cli("export", "-f", "rollouts").rows[0]["sampling"] == {"top_k": 20}
    body = hello("chat", "x")
    body["messages"] += [{"role": "assistant", "content": "By"}, {"role": "user", "content": "On"}]
    gateway.send("chat", body)
    assert gateway.lab.requests[1]["messages"][0]["content"] == f"Hello\n\n{WITHHELD}\n\nOn"


@pytest.mark.parametrize("where", ["system", "question", "answer", "thinking"])
def test_a_turn_that_needs_redacting_has_no_ids_exported(gateway, cli, where):
    cli("consent", "on")
    point(cli)
    texts = dict.fromkeys(("system", "question", "answer", "thinking"), "Hi") | {
        where: "a@example.org"
    }
    gateway.lab.script = [Turn(texts["answer"], thinking=texts["thinking"])]
    talk = TALKS["chat"](gateway, question=texts["question"])
    talk.system = texts["system"]
    talk.ask("x")
    talk.say("Go on")
    talk.ask("x")
    assert held(cli("export", "-f", "rollouts", status=1)) == ["needs_redaction"] * 2
    assert "[email redacted]" in cli("export", "-f", "sft").stdout


def test_a_server_that_returns_no_token_ids_is_noticed(gateway, cli):
    cli("consent", "on")
    for name, double in (("sgl", SglangDouble()), ("bare", NoIdsDouble())):
        gateway.lane("chat", name, "first_party = true", double).script = [Turn("Hi.")]
        cli("trainer", "set", double.name, "--token", "tester", "--version", "mine")
        assert gateway.send("chat", hello("chat", "x", name, stream=True)).events[-1] == "[DONE]"
        assert gateway.noted("returned no token ids") == (name == "bare")
    done = cli("export", "-f", "rollouts")
    assert ([it["policy_version"] for it in done.rows], held(done)) == (
        ["step-40"],
        ["no_token_ids"],
    )


def test_only_the_users_own_chat_server_will_do(gateway, cli):
    gateway.lane("ollama", "theirs")
    gateway.configure('[routes.r]\nmodels = ["lab/policy"]')
    for model, complaint in [
        ("http://127.0.0.1:1/v1", "LANE/ID"),
        ("theirs/x", "must be first-party"),
        ("lab/gpt-5.5", "closed model"),
        ("r", "is a route"),
    ]:
        assert complaint in cli("trainer", "set", model, "--token", "tester", status=2).stderr
    cli("trainer", "set", "lab/policy", status=2)
    point(cli, "--session", "s")
    assert [(it["token"], it["session"]) for it in cli("trainer", "--json").rows] == [
        ("tester", "s")
    ]
    assert gateway.send("chat", hello("chat", "theirs/nothing")).status == 404
    gateway.home.config.write_text(gateway.home.config.read_text().replace("= true", "= false"))
    assert gateway.send("chat", hello("chat", "x"), {"x-byline-session": "s"}).status == 403
    assert gateway.lab.requests == []


async def test_a_session_of_the_agent(harness, cli, trainer):
    lab = trainer()
    cli("consent", "on")
    harness.own.script, harness.cloud.script = [Turn("Own.")], [Turn("Theirs.")]
    lab.improvise = lambda _: Turn("Policy.")
    clean, sealed = await harness.new(model=harness.own.name), await harness.new()
    for session in (clean, sealed):
        await harness.say(session, "One")
        cli("trainer", "set", lab.name, "--session", session)
    assert (await harness.say(clean, "Two")).turn.answer == "Policy."
    assert lab.returned == [harness.own.issued]
    assert "Own." in spelt(cli("export", "-f", "rollouts").rows[0]["prompt_ids"])

    turn = (await harness.say(sealed, "Two")).turn
    assert "encrypted or signed reasoning" in turn.error and turn.bylines[0].status == "refused"
    await harness.post(clean, "private")
    await harness.post(clean, "model", NewModel(None))
    assert "private session" in (await harness.say(clean, "Three")).turn.error
    assert len(lab.requests) == 1
