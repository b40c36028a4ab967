import json

import pytest
from atif import Trajectory

from byline.llm.training_policy.gate import WITHHELD
from byline.store.access.tokens import create_token, revoke_token
from tests.doubles import Turn, bash, call
from tests.evals.training.manifests import held, manifest
from tests.proxy.harness import every_client, hello
from tests.proxy.sdks import TALKS

pytestmark = pytest.mark.slow

ESSAY = "The heron stands on one leg so as to keep the other warm."
CODE = """def fib(count):
    if count < 2:
        return count
    first = fib(count - 1)
    other = fib(count - 2)
    return first + other"""
STOCK = "Let me know if you have any other questions!"


def exported(cli, form="sft", *more):
    return cli("export", "--format", form, *more).rows


def said(row, key="messages"):
    return [(it["role"], it["content"]) for it in row[key] if it["role"] != "system"]


def test_nothing_of_a_client_is_stored_or_exported_without_consent(gateway, cli):
    assert "No model has answered" in cli("export", "-f", "sft", status=1).stderr
    gateway.send("chat", hello("chat", gateway.own.name, "zqx"))
    cli("consent", "on")
    done = cli("export", "-f", "sft", status=1)
    assert (done.stdout, held(done)) == ("", ["no_consent"])
    assert "nothing to export" in done.stderr and "byline consent" in done.stderr
    assert gateway.sql("SELECT * FROM turns") == []
    assert "preferred" in cli("export", "-f", "dpo", status=1).stderr


@every_client
@pytest.mark.parametrize("stream", [False, True])
def test_a_clients_tool_loop_is_one_row_with_its_thinking(gateway, cli, dialect, stream):
    cli("consent", "on", "--token", "tester")
    gateway.own.script = [Turn(calls=[call("weather", city="Oslo")]), Turn("Sunny.")]
    talk = TALKS[dialect](gateway, stream, question="Weather?")
    talk.ask(gateway.own.name)
    talk.answer()
    talk.ask(gateway.own.name)
    done = cli("export", "-f", "sft")
    (row,) = done.rows
    assert said(row) == [
        ("user", "Weather?"),
        ("assistant", ""),
        ("tool", "Sunny 0"),
        ("assistant", "Sunny."),
    ]
    _, _, asking, result, answer = row["messages"]
    assert asking["tool_calls"][0]["function"] == {"name": "weather", "arguments": {"city": "Oslo"}}
    assert (result["name"], result["tool_call_id"]) == ("weather", asking["tool_calls"][0]["id"])
    assert [it["reasoning_content"] for it in (asking, answer)] == gateway.own.issued
    assert row["tools"][0]["function"]["name"] == "weather"
    included = [(it["receipt"], it["row"]) for it in manifest(done) if it["type"] == "included"]
    assert included == [(it.id, 1) for it in gateway.receipts()]

    steps = Trajectory.model_validate(exported(cli, "atif")[0]).steps
    assert [it.source for it in steps] == ["system", "user", "agent", "agent"]
    assert steps[2].observation.results[0].content == "Sunny 0"
    assert steps[3].reasoning_content == gateway.own.issued[1]


def test_barred_and_unknown_context_is_withheld(gateway, cli):
    cli("consent", "on")
    talk = TALKS["chat"](gateway, question="One")
    talk.history += [{"role": "assistant", "content": "From who knows where."}]
    talk.say("Two")
    talk.ask(gateway.cloud.name)
    talk.say("Three")
    talk.ask(gateway.own.name)
    done = cli("export", "-f", "sft")
    assert said(done.rows[0]) == [
        ("user", f"One\n\n{WITHHELD}\n\nTwo\n\n{WITHHELD}\n\nThree"),
        ("assistant", f"By {gateway.own.name}."),
    ]
    assert held(done) == ["closed"]

    gateway.configure(f'[models."{gateway.cloud.name}"]\ntrainable = true')
    text = cli("export", "-f", "sft").stdout
    assert f"By {gateway.cloud.name}." in text
    assert text.count("reasoning_content") == 1 and gateway.cloud.issued[0] not in text


def test_a_clients_summary_is_withheld_whoever_wrote_it(gateway, cli):
    def ask(model, text, session):
        gateway.send("chat", hello("chat", model.name, text), {"x-byline-session": session})

    gateway.cloud.script = [Turn(ESSAY), Turn("Unrecorded.")]
    ask(gateway.cloud, "Before there was consent", "old")
    gateway.cloud.script = [Turn(ESSAY)]
    cli("consent", "on")
    ask(gateway.cloud, "Sum up", "s")
    ask(gateway.own, f"The story so far: {ESSAY} Go on.", "other")
    ask(gateway.own, "In other words, it is about a bird. " * 8, "old")
    assert sorted(held(cli("export", "-f", "sft", status=1))) == [
        "closed", "no_consent", "no_context", "no_context",
    ]  # fmt: skip


def test_a_common_reply_does_not_clear_a_question_that_had_no_consent(gateway, cli):
    gateway.own.improvise = lambda _: Turn("Done.")
    cli("consent", "on")
    TALKS["chat"](gateway, question="Consented").ask(gateway.own.name)
    cli("consent", "off")
    (talk := TALKS["chat"](gateway, question="zqx")).ask(gateway.own.name)
    cli("consent", "on")
    talk.say("Later")
    talk.ask(gateway.own.name)
    _, second = exported(cli)
    assert said(second) == [("user", f"{WITHHELD}\n\nLater"), ("assistant", "Done.")]


@pytest.mark.parametrize(
    ("quotation", "passes"),
    [
        (f'Rate the reply "{ESSAY} {CODE}" from 1 to 5', False),
        (json.dumps({"output": CODE}), False),
        ("".join(f"{n:>6}\t{line}\n" for n, line in enumerate(CODE.split("\n"))), False),
        (f"Mine. {STOCK}", True),
    ],
)
def test_a_passage_is_known_in_another_conversation_and_a_stock_phrase_is_not(
    gateway, cli, quotation, passes
):
    cli("consent", "on")
    gateway.cloud.script = [Turn(f"{ESSAY}\n{CODE}\n{STOCK}")]
    for model, text in ((gateway.cloud, "Write"), (gateway.own, quotation)):
        gateway.send("chat", hello("chat", model.name, text))
    assert bool(cli("export", "-f", "sft", status=None).rows) == passes


def test_a_reply_that_quotes_what_is_withheld_or_is_cut_short_is_held_back(gateway, cli):
    talk = TALKS["chat"](gateway, question=ESSAY)
    talk.ask(gateway.own.name)
    cli("consent", "on")
    gateway.own.script = [Turn(f"You said: {ESSAY}"), Turn("In the mi", truncated=True)]
    for text in ("What did I say?", "Go on"):
        talk.say(text)
        talk.ask(gateway.own.name)
    assert held(cli("export", "-f", "sft", status=1)) == ["retold", "malformed", "no_consent"]


def test_withdrawing_consent_and_erasing(gateway, cli, home):
    cli("consent", "on")
    for session in "ab":
        body = hello("chat", gateway.own.name, f"zqx{session}")
        gateway.send("chat", body, {"x-byline-session": session})
    cli("consent", "off", "--token", "tester", "--session", "a")
    done = cli("export", "-f", "sft")
    assert "zqxb" in done.stdout and "zqxa" not in done.stdout and held(done) == ["withdrawn"]
    standing = cli("consent", "--json").rows[0]
    assert [(it["token"], it["session"], it["on"]) for it in standing["consent"]] == [
        (None, None, True),
        ("tester", "a", False),
    ]
    assert (standing["eligible"], standing["held_back"]) == (1, {"withdrawn": 1})
    assert "its answers and plain thinking" in cli("consent").stdout

    revoke_token(gateway.database, "tester")
    assert "Erased 2" in cli("consent", "off", "--token", "tester", "--erase").stderr
    assert not any(b"zqx" in path.read_bytes() for path in home.root.glob("byline.db*"))
    cli("consent", "on", "--token", "tester", status=2)
    cli("consent", "on", "--token", "", status=2)


def test_consent_does_not_pass_to_a_new_token_of_the_same_name(gateway, cli):
    cli("consent", "on", "--token", "tester")
    revoke_token(gateway.database, "tester")
    gateway.token = create_token(gateway.database, "tester", first_party=False)
    gateway.send("chat", hello("chat", gateway.own.name))
    assert held(cli("export", "-f", "sft", status=1)) == ["no_consent"]


def test_ratings_and_preferences_become_kto_and_dpo(gateway, cli):
    def ask(model, answer, question="Why?"):
        model.script = [Turn(answer)]
        return gateway.send("chat", hello("chat", model.name, question)).headers["x-byline-receipt"]

    cli("consent", "on")
    good, bad = ask(gateway.own, "Because."), ask(gateway.own, "No idea.")
    theirs, other = ask(gateway.cloud, "Well."), ask(gateway.own, "Soon.", "When?")
    for arguments in ((good, "0.9"), (bad, "down"), (theirs, "up")):
        cli("feedback", *arguments)
    for rival in (bad, theirs, other):
        cli("feedback", good, "--over", rival)

    assert [
        (said(it, "prompt"), said(it, "completion"), it["label"]) for it in exported(cli, "kto")
    ] == [
        ([("user", "Why?")], [("assistant", "Because.")], True),
        ([("user", "Why?")], [("assistant", "No idea.")], False),
    ]
    done = cli("export", "-f", "dpo")
    (pair,) = done.rows
    assert [said(pair, key)[0][1] for key in ("prompt", "chosen", "rejected")] == [
        "Why?",
        "Because.",
        "No idea.",
    ]
    assert sorted(held(done)) == [
        "closed",
        "different_prompts",
        "different_prompts",
        "other_answer",
    ]
    assert [said(it)[1][1] for it in exported(cli)] == ["Because.", "Soon."]
    assert [said(it)[1][1] for it in exported(cli, "sft", "--min-score", 0.9)] == ["Because."]
    assert len(exported(cli, "atif", "--min-score", 0)) == 2


def test_a_file_is_replaced_whole_or_not_at_all(gateway, cli, tmp_path):
    cli("consent", "on")
    gateway.own.script = [Turn(calls=[call("mail", to="ann@example.org", password="open sesame")])]
    gateway.send("chat", hello("chat", gateway.own.name, "Mail ann@example.org"))
    data, notes = tmp_path / "data.jsonl", tmp_path / "data.manifest.jsonl"
    assert cli("export", "-f", "sft", data).stdout == ""
    assert "ann@" not in data.read_text() and "sesame" not in data.read_text()
    assert json.loads(notes.read_text().splitlines()[-1])["redacted"] == {"email": 2, "secret": 1}
    assert data.stat().st_mode & 0o077 == 0
    before = data.read_text(), notes.read_text()
    cli("consent", "off")
    cli("export", "-f", "sft", "-o", data, status=1)
    assert (data.read_text(), notes.read_text()) == before
    for wrong in (tmp_path, tmp_path / "no" / "x", gateway.home.database):
        cli("export", "-f", "sft", wrong, status=2)


async def test_the_agents_own_turns(harness, cli):
    own = await harness.new(model=harness.own.name)
    harness.own.script = [Turn("Early."), bash("echo hi"), Turn("Said hi."), Turn("Hush.")]
    await harness.say(own, "Before")
    cli("consent", "on", "--session", own[:6])
    await harness.say(own, "After")
    cli("consent", "on")
    await harness.say(private := await harness.new(private=True), "Secret")
    done = cli("export", "-f", "sft")
    assert [said(it) for it in done.rows] == [
        [
            ("user", f"{WITHHELD}\n\nAfter"),
            ("assistant", ""),
            ("tool", "hi"),
            ("assistant", "Said hi."),
        ]
    ]
    assert held(done) == ["no_consent", "private"]
    assert "private" in cli("consent", "on", "--session", private, status=2).stderr
    await harness.post(own, "private")
    assert set(held(cli("export", "-f", "atif", status=1))) == {"private"}


@pytest.mark.parametrize("reading", [call("read", path="diary"), call("bash", command="cat diary")])
async def test_a_file_that_is_made_private_takes_its_readers_with_it(harness, cli, byline, reading):
    cli("consent", "on")
    harness.put("diary", "Dear diary")
    harness.own.script = [Turn(calls=[reading]), Turn("Read.")]
    await harness.say(await harness.new(model=harness.own.name), "Read it")
    assert "Dear diary" in cli("export", "-f", "sft").stdout
    byline.configure('paths = ["diary"]')
    assert held(cli("export", "-f", "sft", status=1)) == ["private"] * 2


async def test_what_a_barred_subagent_wrote_does_not_come_back_by_any_route(harness, cli):
    cli("consent", "on")
    harness.cloud.script = [
        Turn(calls=[call("remember", text="zqx is noted")]),
        Turn("zqx done"),
        Turn(calls=[call("write", path="essay", content=f"zqx {ESSAY}")]),
        Turn("zqx written"),
    ]
    await harness.say(await harness.new(), "Take a note")
    harness.own.script = [
        Turn(calls=[call("subagent", task="Write", model=harness.cloud.name)]),
        Turn(calls=[call("bash", command="cat -n essay"), call("recall", query="done")]),
        bash("echo mine"),
        Turn("Finished."),
    ]
    await harness.say(await harness.new(model=harness.own.name), "Have it written")
    assert json.dumps(harness.own.requests[-1]).count("zqx") == 4
    (row,) = exported(cli)
    assert "zqx" not in json.dumps(row) and row["messages"][0]["content"].startswith(
        "You are Byline"
    )
    assert [text for role, text in said(row) if role == "tool"] == [*[WITHHELD] * 3, "mine"]


def test_a_replay_can_be_preferred_to_the_answer(byline, lane, cli):
    old, new = (lane("ollama", name, "first_party = true") for name in ("old", "new"))
    cli("consent", "on")
    old.script, new.script = [Turn("Meh.")], [Turn("Better.")]
    session = byline.run("Hi", "-m", old.name)["session"]
    (turn,) = byline.rows("compare", session, "-m", new.name)
    cli("feedback", turn["others"][0]["receipt"]["id"], "--over", "last")
    (pair,) = exported(cli, "dpo")
    assert [said(pair, key)[0][1] for key in ("prompt", "chosen", "rejected")] == [
        "Hi",
        "Better.",
        "Meh.",
    ]
    assert held(cli("export", "-f", "sft")) == ["aside"]
