"""The real daemon, with a double of Telegram."""

import json
from contextlib import closing

import pytest

from byline.core.speech import RATE
from byline.interfaces.channels import wording
from byline.llm.speech.audio_files import encode
from tests.doubles.provider import Turn, bash, call, refusal
from tests.doubles.telegram import EVE, Telegram
from tests.doubles.webhook import Receiver
from tests.interfaces.channels.chatting import Chat, labels, stored_bytes
from tests.server.test_speech_records import SOUND
from tests.support import eventually

pytestmark = pytest.mark.slow

SECRET = (
    "The combination of the safe in the cellar is 31 left, 77 right, 12 left, said Grandmother."
)


@pytest.fixture
def telegram():
    with closing(Telegram()) as double:
        yield double
    assert double.rejections == []
    assert not any(it.get("previewed") for it in double.sent)


@pytest.fixture
def ears():
    with closing(Receiver()) as lane:
        lane.status, lane.reply = 200, b'{"text": "Water the ferns."}'
        yield lane


def test_a_paired_person_talks_to_the_agent_and_nobody_else_does(
    byline, model, daemon, telegram, ears
):
    add = "channels", "add", "tg", "telegram", "--url", telegram.url, "--workspace", "."
    assert "does not accept" in byline(*add, input="1:wrong", status=1).stderr
    assert "channels" not in byline.home.config.read_text()
    byline(*add, input=telegram.token)
    code, link = byline("channels", "pair", "tg").stdout.split()
    assert link == f"https://t.me/byline_test_bot?start={code}"
    byline.configure(
        f'[lanes.ears]\nkind = "chat"\nbase_url = "{ears.url}"\n'
        '[voice]\ntranscription = "ears/whisper-1"'
    )
    daemon.start()
    chat = Chat(telegram)

    telegram.write("zq-stranger", sender=EVE)
    telegram.write(code, sender=EVE, chat=-5)
    telegram.write(code, sender=EVE, is_bot=True)
    assert chat.ask(f"/start {code}")["text"] == wording.PAIRED
    telegram.write(code, sender=EVE)
    telegram.write("zq-stranger, though Ann wrote it in a group", chat=-5)

    long = "See *this* at evil.example/?q=1 <b>\n\n" + "😀" * 3000
    model.script = [Turn(long)]
    telegram.flood_waits = [1]
    first, second = chat.ask("Hello"), chat.next()
    whole = first["text"] + second["text"]
    assert whole.startswith(f"{long}\n\n— anthropic/claude-opus-4-8 · lane anthropic")
    assert telegram.early == 0
    (session,) = (it["id"] for it in byline.rows("sessions"))

    (byline.workspace / "mine.txt").write_text("Not the agent's.")
    made = "echo RENT > report.txt; echo x > unnamed.txt"
    model.script = [bash(made), Turn("It is in [a report](report.txt), from mine.txt.")]
    notes = telegram.file(b"The rent is 900.", file_name="notes.txt")
    assert "a report" in chat.ask(document=notes, caption="Summarise")["text"]
    assert (file := chat.next())["name"] == "report.txt" and file["data"] == b"RENT\n"
    assert "The rent is 900." in json.dumps(model.requests[-1])

    model.script = [Turn("I will.")]
    note = telegram.file(encode(SOUND, RATE, "opus"), mime_type="audio/ogg")
    assert "— heard by ears/whisper-1" in chat.ask(voice=note)["text"]
    assert "Water the ferns." in json.dumps(model.requests[-1])

    huge = telegram.file(b"x", file_name="film.mov") | {"file_size": 21 * 2**20}
    assert "film.mov could not be fetched. It is over 20 MB" in chat.ask(document=huge)["text"]
    assert "but not that" in chat.ask(sticker={})["text"]
    assert chat.ask("/private my diagnosis")["text"] == wording.NO_PRIVATE_CHAT
    assert "nowhere" in chat.ask("/model nowhere/x")["text"]
    assert chat.ask("/stop")["text"] == "Nothing is under way."

    chat.ask("/new")
    model.script = [Turn("Afresh."), Turn("Still in report.txt."), refusal(400, "No such luck")]
    chat.ask("/stop", forward_origin={"type": "hidden_user"})
    assert "someone else's words" in (asked := json.dumps(model.requests[-1]))
    assert "Hello" not in asked
    chat.ask("And where?", reply_to=first)
    assert "Hello" in json.dumps(model.requests[-1])
    assert chat.ask("Go on")["text"].startswith("Failed: ")  # So the file was not sent again.

    model.script = [Turn("Thinking", stall=True)]
    telegram.write("Take your time")
    eventually(lambda: not model.script)
    assert chat.ask("/stop")["text"] == "Stopped."

    seen = {it.get("path") or it.get("name"): it for it in byline.rows("seen", "--by", "telegram")}
    assert seen[str(byline.workspace / "report.txt")]["exposure"] == "shown"
    assert seen["notes.txt"]["how"] == "a message that you sent through it"
    (byline.workspace / "copy.bin").write_text("RENT\n")
    assert [it["exposure"] for it in byline.rows("seen", "copy.bin") if "channel" in it] == [
        "shown"
    ]

    assert {it["chat_id"] for it in telegram.sent} == {"1001"}
    assert b"zq-stranger" not in stored_bytes(byline.home)
    assert (
        telegram.token.encode() not in stored_bytes(byline.home) + byline.home.config.read_bytes()
    )
    assert daemon.http.delete(f"/sessions/{session}").is_success
    assert b"a report" not in stored_bytes(byline.home)
    assert "from deleted sessions, which cannot be" in byline("seen", "--by", "tg").stdout

    (row,) = byline.rows("channels")
    assert (row["state"], row["person"]) == ("connected", "Ann")
    telegram.call("getUpdates", {})  # A second reader.
    eventually(lambda: "Another program" in (byline.rows("channels")[0]["problem"] or ""))
    assert chat.ask("/help")["text"] == wording.HELP  # A poll has succeeded since, and yet:
    assert byline.rows("channels")[0]["state"] == "failing"


def test_questions_are_bound_to_one_person_and_nothing_private_leaves(
    byline, lane, model, daemon, telegram
):
    own = lane("anthropic", "own", "first_party = true")
    byline.env["BOT_TOKEN"] = telegram.token
    byline.home.config.write_text('mode = "ask"\n' + byline.home.config.read_text())
    daemon.start()
    byline.configure(
        f'[channels.tg]\nkind = "telegram"\nurl = "{telegram.url}"\ntoken_env = "BOT_TOKEN"\n'
        f'workspace = "{byline.workspace}"'
    )
    chat = Chat(telegram)
    chat.ask(byline("channels", "pair", "tg").stdout.split()[0].lower())

    def write(name, content="text"):
        return Turn(calls=[call("write", path=name, content=content)])

    lines = "".join(f"line {number} of a long letter\n" for number in range(180))
    model.script = [write("a.txt", lines), write("b.txt"), Turn("Done with a.txt.")]
    start, question = chat.ask("Write"), chat.next()
    (asked,) = daemon.get("/approvals")
    assert f"{start['text']}\n{question['text']}".startswith(asked["question"].rstrip())
    assert not labels(start) and {"Make this change", "Deny"} <= set(labels(question))
    telegram.press(question, "Make this change", sender=EVE)
    telegram.press(question, "Make this change", chat=-5)
    assert chat.ask("yes", reply_to=question)["text"] == wording.STILL_ASKING
    assert daemon.get("/approvals") == [asked]

    telegram.press(question, "Make this change")
    assert chat.next()["text"] == "Approved." and question["closed"]
    other = chat.next()
    telegram.press(question, "Make this change")
    assert chat.next()["text"] == wording.NO_LONGER_OPEN
    daemon.post(f"/approvals/{daemon.get('/approvals')[0]['id']}", answer="no")
    assert chat.next()["text"] == "Denied through the API." and other["closed"]
    assert chat.next()["text"].startswith("Done with a.txt.")
    assert chat.next()["data"] == lines.encode()
    assert not (byline.workspace / "b.txt").exists() and len(telegram.answered_presses) == 2

    (byline.workspace / "safe.txt").write_text(SECRET)
    byline("privacy", "mark", "safe.txt")
    model.script = [Turn(f"I happen to know: {SECRET}")]
    assert chat.ask("/new Guess")["text"] == wording.READY
    assert chat.ask(f"/new {SECRET}")["text"] == wording.ABOUT_A_PRIVATE_FILE

    for name in ("will.txt", "copy.txt"):
        (byline.workspace / name).write_text("All that I have goes to the cats' home at Leeds.")
    by_subagent = [Turn(calls=[call("read", path="copy.txt")]), Turn("It is about cats.")]
    delegate = Turn(calls=[call("subagent", task="Read copy.txt")])
    model.script = [delegate, *by_subagent, write("c.txt"), Turn("zq-cats")]
    question = chat.ask("/new Read it")
    byline("privacy", "mark", "will.txt")
    daemon.post(f"/approvals/{daemon.get('/approvals')[0]['id']}", answer="no")
    assert [chat.next()["text"] for _ in "ab"] == [wording.NO_LONGER_OPEN, wording.READY]
    assert question["closed"] and chat.ask("Go on")["text"].startswith(wording.PRIVATE)

    own.script = [write("zq-diary.txt"), Turn("zq-answer")]
    private = daemon.post(
        "/sessions", workspace=str(byline.workspace), private=True, model=own.name
    )
    daemon.post(f"/sessions/{private['id']}/messages", text="zq-title", detached=True)
    ready = chat.next()
    assert ready["text"] == wording.READY and not labels(ready)
    assert chat.ask("yes", reply_to=ready)["text"].startswith(wording.PRIVATE)
    assert chat.ask("/stop", reply_to=ready)["text"].startswith(wording.PRIVATE)
    daemon.post(f"/approvals/{daemon.get('/approvals')[0]['id']}", answer="once")
    assert chat.next()["text"] == wording.READY
    assert "zq-" not in str(telegram.sent) and "cellar" not in str(telegram.sent)
    assert private["id"] not in byline("seen", "--by", "tg").stdout
