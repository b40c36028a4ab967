"""What a step works out from only the new entries is what the whole transcript gives."""

import random

import pytest

from byline.agent import entries as stored
from byline.agent import history, screenshots, transcript
from byline.agent.details import Looked
from byline.agent.mail_watch import MailWatch
from byline.agent.projections import Transcript
from byline.agent.session import rows
from byline.core.conversation import Image, Message, Native, Reasoning, Text, ToolResult
from byline.store import Database
from byline.store.sessions.records import add_session
from byline.store.sessions.transcripts import add_entries, entries_holding
from tests.agent.fake_model import call
from tests.support import create_session

PICTURE = Image("image/png", "AAAA")


def any_entry(chance, length):
    said = Message("user", (Text("word " * chance.choice([1, 1, 4000])), PICTURE))
    thought = Reasoning("signed", "Hm.", Native("lane", {"signature": str(length)}))
    reply = Message("assistant", (thought, call("read", path=str(length))))
    shown = ToolResult("c", "Seen.", images=(PICTURE,))
    usual = [
        stored.AssistantMessage(reply, "tool_calls", "r", chance.choice([None, 0.25]), 1, 1000),
        stored.ToolStarted("c"),
        stored.ToolFinished(ToolResult("c", str(length)), 0.5),
        stored.ToolFinished(shown, details=Looked(("camera",))),
    ]
    rare = [
        stored.UserMessage(
            said, steers=chance.random() < 0.5, origin=chance.choice([None, "voice"])
        ),
        stored.SystemPrompt(f"Prompt {length}", ()),
        stored.Compaction(f"Summary {length}", chance.randrange(length), 50, "r", 0.5, 2),
        stored.TurnHalted("Why", failure=chance.choice(["bad_request", "context_overflow", None])),
        stored.TurnResumed(),
        stored.Note("A note"),
        stored.ModeChoice("plan"),
        stored.ModelChoice("other", "flag"),
        stored.Spoken((), "Heard"),
        stored.ToolTried(usual[2]),
        stored.SubagentStarted("c", "child"),
    ]
    return chance.choice(usual if chance.random() < 0.88 else rare)


def facts(entries):
    turn = transcript.turn(entries)
    latest = [transcript.last(kind, entries) for kind in (stored.Note, stored.ModelChoice)]
    totals = transcript.cost(turn), transcript.seconds(turn)
    return history.request(entries), list(turn), latest, totals, screenshots.dropped(entries)


@pytest.mark.parametrize("seed", range(15))
def test_a_growing_transcript_gives_what_a_fresh_reading_does(seed):
    chance, growing = random.Random(seed), Transcript([stored.SystemPrompt("Prompt", ())])
    while len(growing) < 120:
        growing += [any_entry(chance, len(growing)) for _ in range(chance.randint(0, 3))]
        assert facts(growing) == facts(list(growing))


async def test_steps_do_not_make_the_history_again(stepped, workspace):
    for name in "abc":
        (workspace / name).write_text(name)
    assert await stepped.ask(*([call("read", path=name)] for name in "abc"), "Done.") == "over"
    *_, before, last = stepped.model.requests
    assert len(before.messages) == 5
    assert all(old is new for old, new in zip(before.messages, last.messages, strict=False))


def test_mail_is_looked_for_only_in_new_entries_and_new_subagents(home, monkeypatch):
    def read(session, position, name):
        mail = stored.MailSource("work", name, "", "", "", "whole")
        result = stored.ToolFinished(ToolResult("c", ""), sources=stored.Sources(mail=(mail,)))
        with database.write() as connection:
            add_entries(connection, session, position, rows([result]))

    def spy(*arguments):
        lengths, found = entries_holding(*arguments)
        seen.append({(it.session, it.position) for it in found})
        return lengths, found

    monkeypatch.setattr("byline.agent.mail_watch.entries_holding", spy)
    with Database(home.database) as database:
        root, watch, seen = create_session(database), MailWatch(), []
        read(root, 0, "first")
        watch.load(database, root)
        watch.load(database, root)
        read(root, 1, "second")
        with database.write() as connection:
            add_session(connection, child := "child", "/w", "title", parent=root)
        read(child, 0, "third")
        watch.load(database, root)
        assert seen == [{(root, 0)}, set(), {(root, 1), (child, 0)}]
        (afresh := MailWatch()).load(database, root)
        assert watch.last_read == afresh.last_read
