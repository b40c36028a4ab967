"""What each mode lets a tool call do, with a fake model and no sandbox."""

from datetime import UTC, datetime

import pytest

from byline.agent import history, modes
from byline.agent.details import NotAllowed
from byline.agent.entries import Compaction, ModeChoice, encode
from byline.agent.loop import Agent
from byline.agent.session import load_entries
from byline.agent.tools import registry
from byline.agent.tools.files import Write
from byline.server import scheduler
from byline.store.sessions.schedules import list_schedules
from byline.store.sessions.transcripts import post
from tests.agent.fake_model import call
from tests.support import SMALL_TOOLS


async def choose(stepped, mode):
    """As any process does it."""
    await stepped.runtime.store.write(post, stepped.session.id, encode(ModeChoice(mode)))


def write(path="a", content="new\n"):
    return call("write", path=path, content=content)


def test_only_tools_that_change_nothing_are_declared_so():
    assert {tool.tool_name for tool in registry.tools() if tool.is_read_only} == {
        "read", "search", "fetch", "web_search", "plan", "recall", "skill", "subagent", "look",
        "connector_resources",
    }  # fmt: skip


async def test_plan_mode_refuses_every_change_without_asking(stepped, workspace, home):
    (workspace / "a").write_text("old\n")
    await choose(stepped, "plan")
    changes = [
        write(),
        call("edit", path="a", old="old", new="new"),
        call("bash", command="touch b"),  # Nothing here could hold it to reading.
        call("remember", text="Likes tea"),
        call("schedule", task="Rest", at="2h"),
        call("schedules", cancel="abc"),
        call("expense", dollars=5, item="tea"),  # It declares nothing.
    ]
    assert await stepped.ask([*changes, call("read", path="a"), call("schedules")], "So.") == "over"
    *refused, read, listed = stepped.results
    assert [it.details for it in refused] == [NotAllowed()] * len(changes)
    assert "old" in read.result.text and not listed.result.is_error
    assert [it.name for it in workspace.iterdir()] == ["a"] and not list(home.memory.rglob("*.md"))


async def test_a_tool_that_wrongly_says_it_only_reads_cannot_write(stepped, workspace, monkeypatch):
    async def nothing(self, context):
        return None

    monkeypatch.setattr(Write, "proposal", nothing)
    for mode in ("plan", "ask"):
        await choose(stepped, mode)
        await stepped.ask([write()], "Done.")
        assert stepped.results[-1].result.is_error and not (workspace / "a").exists()


async def test_the_model_is_told_by_a_note_that_outlives_a_summary(stepped):
    await stepped.ask("One.")
    await choose(stepped, "plan")
    await stepped.ask("Two.")
    first, second = stepped.model.requests
    assert (first.system, first.tools) == (second.system, second.tools)
    assert modes.NOTES["plan"] in second.messages[2].text
    entries = stepped.session.entries
    summary, _ = history.request([*entries, Compaction("S.", len(entries) - 1, 100, "r", 0, 0)])
    assert modes.NOTES["plan"] in summary.messages[0].text


async def test_a_choice_counts_between_two_calls_of_one_reply(stepped, workspace):
    assert await stepped.ask([call("schedule", task="R", at="2h"), write()], "So.") == "waiting"
    await choose(stepped, "plan")
    await stepped.answer("once")
    assert await stepped.go_on() == "over" and not (workspace / "a").exists()
    assert await stepped.runtime.store.read(list_schedules) == []


async def test_an_edit_is_shown_as_the_file_really_is_and_asked_again_if_that_changes(
    stepped, workspace
):
    (workspace / "real").write_text("one\ntwo\n")
    (workspace / "link").symlink_to("real")
    await choose(stepped, "ask")
    assert await stepped.ask([write("link", "one\n2\n")], "Done.") == "waiting"
    assert stepped.question.question == "Change real (+1 -1)?\n@@ -1,2 +1,2 @@\n one\n-two\n+2"
    assert stepped.question.answers == ("no", "once", "session")
    (workspace / "real").write_text("one\ntwo\nmine\n")
    await stepped.answer("once")
    stepped.agent = Agent(stepped.model, stepped.runtime)
    assert await stepped.go_on() == "waiting" and "-mine" in stepped.question.details["diff"]
    await stepped.answer("no")
    assert await stepped.go_on() == "over" and "mine" in (workspace / "real").read_text()


async def test_an_answer_for_the_session_covers_edits_but_no_command(stepped, workspace):
    await choose(stepped, "ask")
    edit = call("edit", path="a", old="new", new="newer")
    await stepped.ask([write(), edit, call("bash", command="rm a")], "Done.")
    await stepped.answer("session")
    assert await stepped.go_on() == "waiting" and (workspace / "a").read_text() == "newer\n"
    assert stepped.question.details["command"] == "rm a"


async def test_nothing_is_asked_about_an_edit_that_cannot_be_made(stepped, workspace):
    (workspace / "a").write_text("old")
    await choose(stepped, "ask")
    calls = [call("edit", path="a", old="absent", new="x"), write("../out"), write(".git/config")]
    assert await stepped.ask([*calls, write("."), write("a/b")], "Oh.") == "over"
    assert [it.result.is_error for it in stepped.results] == [True] * 5


async def test_a_tool_with_a_question_of_its_own_is_not_asked_about_twice(stepped, workspace):
    await choose(stepped, "ask")
    await stepped.ask([call("expense", dollars=5, item="tea"), call("remember", text="Tea")], "So.")
    await stepped.answer("once")
    assert await stepped.go_on() == "waiting" and (workspace / "expenses.md").exists()
    assert stepped.question.details == {"tool": "remember", "arguments": {"text": "Tea"}}


async def test_a_subagent_is_held_to_the_mode_and_told_of_it(stepped, workspace):
    await choose(stepped, "plan")
    await stepped.ask([call("subagent", task="Write")], [write()], "I could not.", "Nor I.")
    await stepped.agent.run(stepped.session)
    assert modes.NOTES["plan"] in stepped.model.requests[1].messages[-1].text
    assert "plan mode" in stepped.model.requests[2].messages[-1].results[0].text
    assert not (workspace / "a").exists()


@pytest.mark.parametrize(("mode", "default"), [("ask", "auto"), ("auto", "plan")])
async def test_a_schedule_runs_in_the_mode_that_it_was_proposed_in(stepped, mode, default):
    await choose(stepped, mode)
    await stepped.ask([call("schedule", task="Rest", cron="0 9 * * *")], "Done.")
    await stepped.answer("once")
    await stepped.go_on()
    await choose(stepped, default)  # A later proposal, in another mode, does not count.
    await stepped.ask([call("schedule", task="Wake", cron="never")], "Done.")
    store = stepped.runtime.store
    (schedule,) = await store.read(list_schedules)
    await scheduler._start_if_due(store, schedule, datetime(2100, 1, 1, tzinfo=UTC), default)
    (schedule,) = await store.read(list_schedules)
    assert modes.recorded(await store.read(load_entries, schedule.last_session)) == mode


def test_a_rollout_is_offered_no_tool_that_needs_an_account():
    assert [it.name for it in SMALL_TOOLS] == ["bash", "read", "write", "edit"]
