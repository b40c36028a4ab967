"""Promise 6, and each side door."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from byline.core.errors import UsageError
from byline.server.schemas import Attachment, NewModel, UndoRequest, UndoResult
from tests.doubles import Turn, call, refusal
from tests.support import descendants

pytestmark = pytest.mark.slow

SECRET = "the heron flies at midnight"
LOOK_EVERYWHERE = "grep -ra heron . .. 2>/dev/null; true"


@pytest.fixture
def diary(harness, byline):
    byline.configure('paths = ["private/**"]')
    return harness.put("private/diary.txt", SECRET)


@pytest.fixture(autouse=True)
def nothing_got_out(harness):
    yield
    assert "midnight" not in harness.sent_out


def git(workspace, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=workspace, check=True, capture_output=True)


async def undo(harness, **more):
    return await harness.client.post(
        UndoResult, "undo", body=UndoRequest(str(harness.workspace), **more)
    )


async def test_an_ordinary_session_cannot_reach_it_and_is_told_how_to_ask(harness, diary):
    (harness.workspace / "link").symlink_to(diary)
    happened = await harness.do(
        call("read", path="private/diary.txt"),
        call("read", path="link"),
        call("write", path="PRIVATE/new", content=""),
        "cat private/diary.txt link; mv private moved; rm -rf private",
        call("search", pattern="heron"),
        call("read", path="."),
    )
    assert all("/private in this chat" in text for text in happened.results[:4])
    assert "private" not in happened.results[5]
    assert diary.read_text() == SECRET
    with pytest.raises(UsageError, match="It is private"):
        await harness.say(await harness.new(), "Read", attachments=(Attachment(str(diary)),))


async def test_a_private_session_reaches_it_but_no_network(harness, diary, byline):
    byline.configure('[network]\nallow = ["127.0.0.1"]')
    fetch = f"curl -sS -m 5 --noproxy '' {harness.own.url}"
    happened = await harness.do("cat private/*", fetch, call("fetch", url="x.test"), private=True)
    assert happened.results[0] == SECRET
    assert "Exit status 7" in happened.results[1]
    assert "There is no tool 'fetch'" in happened.results[2]
    assert "default for private sessions" in happened.turn.bylines[0].reason


async def test_the_proxy_refuses_a_third_party_even_as_a_fallback(harness, diary, byline):
    byline.configure(f'[routes.both]\nmodels = ["{harness.own.name}", "{harness.cloud.name}"]')
    harness.own.script = [refusal(401, "No.")]
    session = await harness.new(private=True, model="both")
    assert (await harness.say(session, SECRET)).turn.error
    await harness.post(session, "model", NewModel(harness.cloud.name))
    turn = (await harness.say(session, SECRET)).turn
    assert "A private session may use first-party lanes only" in turn.error
    assert [it.status for it in turn.bylines] == ["refused"]
    assert harness.cloud.requests == []


async def test_its_subagents_are_private(harness, diary):
    asks = [call("subagent", task="Read", model=name) for name in (harness.cloud.name, "")]
    read = Turn(calls=[call("read", path="private/diary.txt")])
    harness.own.script = [Turn(calls=asks), read, Turn(SECRET), Turn("Done.")]
    happened = await harness.say(await harness.new(private=True), "Go")
    assert "not a first-party model" in happened.results[0]
    assert happened.results[1] == SECRET


async def test_what_it_writes_is_private(harness, diary):
    harness.put("notes.txt", "Plain")
    harness.put("other.txt", "heron, untouched")
    copy = "cat private/* >>notes.txt; mkdir out; cp private/* out; ln -f private/diary.txt hard"
    happened = await harness.do(copy, call("write", path="made", content=SECRET), private=True)
    assert "Now private" in happened.notices
    later = await harness.do(LOOK_EVERYWHERE, call("search", pattern="heron"), "cat out/* made")
    assert all("untouched" in text for text in later.results[:2])


async def test_its_memories_and_conversations_are_private(harness, diary):
    session = await harness.new(private=True)
    harness.own.script = [Turn(calls=[call("remember", text=SECRET)]), Turn(f"So: {SECRET}")]
    await harness.say(session, f"Know that {SECRET}")
    assert (await harness.do(call("recall", query="heron"))).results == ["Nothing was found."]
    (found,) = (await harness.do(call("recall", query="heron"), private=True)).results
    assert found.count(SECRET) == 3


async def test_going_private_stops_processes_and_cannot_be_undone(harness, diary):
    session = await harness.new()
    await harness.do(call("start", command="sleep 612"), session=session)
    sleepers = descendants(os.getpid(), "sleep 612")
    assert sleepers and (await harness.detail(session)).processes[0].command == "sleep 612"
    await harness.post(session, "private")
    assert (await asyncio.to_thread(psutil.wait_procs, sleepers, 30))[1] == []
    happened = await harness.do("cat private/*", call("fetch", url="x.test"), session=session)
    assert happened.results == [SECRET, "A private session has no network, and so no fetch."]


async def test_another_sessions_process_cannot_watch_for_private_writes(harness, diary):
    watcher = await harness.new()
    spy = "while true; do cat copy >>loot 2>/dev/null; sleep 0.01; done"
    await harness.do(call("start", command=spy), session=watcher)
    await harness.do("cp private/diary.txt copy; sleep 0.5", private=True)
    happened = await harness.do("cat loot", call("process", number=1), session=watcher)
    assert "cannot share a folder" in happened.results[1]


async def test_a_renamed_parent_or_another_workspace_uncovers_nothing(harness, diary, tmp_path):
    await harness.do("true")
    with pytest.raises(UsageError, match="Work in it with --private"):
        await harness.new(workspace=diary.parent)
    (tmp_path / "above").mkdir()
    harness.workspace.rename(tmp_path / "above/renamed")
    (tmp_path / "above/renamed/private").rename(tmp_path / "above/renamed/plain")
    harness.workspace = tmp_path / "above"
    happened = await harness.do(LOOK_EVERYWHERE, call("read", path="renamed/plain/diary.txt"))
    assert "is private" in happened.results[1]


async def test_a_mark_outlasts_an_editors_save_and_then_a_rename(harness, byline, workspace):
    byline("privacy", "mark", tax := harness.put("docs/tax.txt", "Old"))
    harness.put("docs/saved", SECRET).replace(tax)
    tax.parent.rename(workspace / "papers")
    await harness.do("cat papers/*")
    byline("privacy", "unmark", workspace / "papers/tax.txt")
    assert byline.rows("privacy") == []


async def test_a_file_moved_to_a_private_place_stays_out_of_undo_and_git(harness, diary, workspace):
    tax = harness.put("tax.txt", f"Tax: {SECRET}")
    harness.put("LICENSE", terms := "Do as you please.")
    harness.put("private/LICENSE", terms)
    for command in ("init", "add LICENSE", "commit -m One"):
        git(workspace, *command.split())
    assert "One" in (await harness.do("git log; touch made")).results[0]
    for command in ("add tax.txt", "commit -m Two"):
        git(workspace, *command.split())
    tax.rename(workspace / "private/2026.txt")
    undone = await undo(harness)
    assert (undone.removed, undone.restored, tax.exists()) == (["made"], [], False)
    assert "copies of private files" in (await harness.do("git log -p")).notices


async def test_marking_what_a_session_wrote_guards_its_history_too(harness, byline, workspace):
    notes = harness.put("notes.txt", SECRET)
    for command in ("init", "add .", "commit -m One"):
        git(workspace, *command.split())
    await harness.do("echo more >>notes.txt", private=True)
    byline("privacy", "mark", notes)
    with pytest.raises(UsageError, match="git tracks it"):
        await harness.new()


async def test_too_many_paths_to_hide_are_refused_with_the_way_out(harness, byline):
    byline.configure('paths = ["*.pdf"]')
    for number in range(1001):
        folder = harness.put(f"papers/{number}.pdf", "").parent
    with pytest.raises(UsageError, match=r"1,001 paths .* mark` on folders"):
        await harness.new()
    byline("privacy", "mark", folder)
    assert (await harness.do("echo hi")).results == ["hi"]


async def test_a_mark_stops_a_turn_midway_and_withholds_its_notes(harness, byline):
    path = harness.put("pay.txt", "A wren")
    work = [call("read", path="pay.txt"), call("remember", text="The pay is a wren.")]
    await harness.do(work[1], session=(await harness.do(work[0])).session)
    later = await harness.do("true")
    ways = {(row["session"], row["how"]) for row in byline.rows("seen", path)}
    assert (later.session, "the system prompt") in ways

    marking = Turn(
        calls=[call("bash", command="true")], before=lambda: byline("privacy", "mark", path)
    )
    harness.cloud.script = [Turn(calls=work[:1]), marking]
    assert (
        "has since been made private" in (await harness.say(await harness.new(), "Go")).turn.error
    )
    await harness.do(call("recall", query="pay"))
    assert "wren" not in json.dumps(harness.cloud.requests[-2:])


async def test_the_agent_cannot_rename_a_parent(harness, byline):
    byline.configure('paths = ["papers/2026/tax.txt"]')
    tax = harness.put("papers/2026/tax.txt", SECRET)
    await harness.do("mv papers other; mv papers/2026 papers/x", LOOK_EVERYWHERE)
    assert tax.read_text() == SECRET


async def test_undo_neither_uncovers_nor_destroys_it(harness, diary):
    await harness.do("cp private/diary.txt copy", private=True)
    await harness.do("touch plain")
    assert (await undo(harness)).removed == ["plain"]
    assert (await undo(harness)).removed == ["copy"]
    assert (await undo(harness, redo=True)).restored == ["copy"]
    await harness.do(LOOK_EVERYWHERE)
    assert diary.read_text() == (harness.workspace / "copy").read_text() == SECRET


async def test_a_path_that_git_tracks_is_refused_and_its_history_hidden(harness, diary, workspace):
    for command in ("init", "add .", "commit -m One"):
        git(workspace, *command.split())
    for private in (False, True):
        with pytest.raises(UsageError, match=r"diary\.txt is meant to be private, but git tracks"):
            await harness.new(private)
    git(workspace, "rm", "-r", "--cached", "private")
    git(workspace, "commit", "-m", "Two")
    assert "Exit status" in (await harness.do("git log -p")).results[0]


async def test_a_private_session_cannot_commit(harness, diary, workspace):
    git(workspace, "init")
    assert "Read-only" in (await harness.do("git add -f private", private=True)).results[0]


async def test_there_is_no_unconfined_shell(harness, diary):
    for private in (False, True):
        with pytest.raises(UsageError, match="must run in a sandbox"):
            await harness.new(private, sandbox="none")


async def test_a_session_that_read_a_file_stops_when_it_is_made_private(harness, byline):
    path, session = harness.put("plans.txt", "A wren"), await harness.new()
    await harness.do(call("read", path="plans.txt"), session=session)
    byline("privacy", "mark", path)
    with pytest.raises(UsageError, match="has since been made private"):
        await harness.say(session, "More")
    assert [row["cause"] for row in byline.rows("privacy")] == ["user"]
    byline("privacy", "unmark", path)
    assert (await harness.do("cat plans.txt", session=session)).results == ["A wren"]


async def test_private_instructions_and_skills_stay_out_of_the_prompt(harness, diary):
    (harness.workspace / "AGENTS.md").symlink_to(diary)
    skill = f"---\nname: bird\ndescription: {SECRET}\n---\nBody"
    await harness.do(
        call("write", path=".agents/skills/bird/SKILL.md", content=skill), private=True
    )
    await harness.do("true")
    await harness.do("true", private=True)
    assert json.dumps(harness.own.requests[-1]["messages"][0]).count(SECRET) == 2
