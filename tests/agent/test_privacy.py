"""Promise 6, and each side door."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from byline.core.errors import UsageError
from byline.server.schemas import Attachment, NewModel, Undo, Undone
from tests.doubles import Turn, call, refusal
from tests.support import descendants

SECRET = "the heron flies at midnight"
LOOK_EVERYWHERE = "grep -ra heron . .. 2>/dev/null; true"


@pytest.fixture
def diary(studio, byline):
    byline.configure('paths = ["private/**"]')
    return studio.put("private/diary.txt", SECRET)


@pytest.fixture(autouse=True)
def nothing_got_out(studio):
    yield
    assert "midnight" not in studio.sent_out


def git(workspace, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=workspace, check=True, capture_output=True)


async def undo(studio, **more):
    return await studio.client.post(Undone, "undo", body=Undo(str(studio.workspace), **more))


async def test_an_ordinary_session_cannot_reach_it_and_is_told_how_to_ask(studio, diary):
    (studio.workspace / "link").symlink_to(diary)
    happened = await studio.do(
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
        await studio.say(await studio.new(), "Read", attachments=(Attachment(str(diary)),))


async def test_a_private_session_reaches_it_but_no_network(studio, diary, byline):
    byline.configure('[network]\nallow = ["127.0.0.1"]')
    fetch = f"curl -sS -m 5 --noproxy '' {studio.own.url}"
    happened = await studio.do("cat private/*", fetch, call("fetch", url="x.test"), private=True)
    assert happened.results[0] == SECRET
    assert "Exit status 7" in happened.results[1]
    assert "There is no tool 'fetch'" in happened.results[2]
    assert "default for private sessions" in happened.turn.bylines[0].reason


async def test_the_proxy_refuses_a_third_party_even_as_a_fallback(studio, diary, byline):
    byline.configure(f'[routes.both]\nmodels = ["{studio.own.name}", "{studio.cloud.name}"]')
    studio.own.script = [refusal(401, "No.")]
    session = await studio.new(private=True, model="both")
    assert (await studio.say(session, SECRET)).turn.error
    await studio.post(session, "model", NewModel(studio.cloud.name))
    turn = (await studio.say(session, SECRET)).turn
    assert "A private session may use first-party lanes only" in turn.error
    assert [it.status for it in turn.bylines] == ["refused"]
    assert studio.cloud.requests == []


async def test_its_subagents_are_private(studio, diary):
    asks = [call("subagent", task="Read", model=name) for name in (studio.cloud.name, "")]
    read = Turn(calls=[call("read", path="private/diary.txt")])
    studio.own.script = [Turn(calls=asks), read, Turn(SECRET), Turn("Done.")]
    happened = await studio.say(await studio.new(private=True), "Go")
    assert "not a first-party model" in happened.results[0]
    assert happened.results[1] == SECRET


async def test_what_it_writes_is_private(studio, diary):
    studio.put("notes.txt", "Plain")
    studio.put("other.txt", "heron, untouched")
    copy = "cat private/* >>notes.txt; mkdir out; cp private/* out; ln -f private/diary.txt hard"
    happened = await studio.do(copy, call("write", path="made", content=SECRET), private=True)
    assert "Now private" in happened.notices
    later = await studio.do(LOOK_EVERYWHERE, call("search", pattern="heron"), "cat out/* made")
    assert all("untouched" in text for text in later.results[:2])


async def test_its_memories_and_conversations_are_private(studio, diary):
    session = await studio.new(private=True)
    studio.own.script = [Turn(calls=[call("remember", text=SECRET)]), Turn(f"So: {SECRET}")]
    await studio.say(session, f"Know that {SECRET}")
    assert (await studio.do(call("recall", query="heron"))).results == ["Nothing was found."]
    (found,) = (await studio.do(call("recall", query="heron"), private=True)).results
    assert found.count(SECRET) == 3


async def test_going_private_stops_processes_and_cannot_be_undone(studio, diary):
    session = await studio.new()
    await studio.do(call("start", command="sleep 612"), session=session)
    sleepers = descendants(os.getpid(), "sleep 612")
    assert sleepers and (await studio.detail(session)).processes[0].command == "sleep 612"
    await studio.post(session, "private")
    assert (await asyncio.to_thread(psutil.wait_procs, sleepers, 30))[1] == []
    happened = await studio.do("cat private/*", call("fetch", url="x.test"), session=session)
    assert happened.results == [SECRET, "A private session has no network."]


async def test_another_sessions_process_cannot_watch_for_private_writes(studio, diary):
    watcher = await studio.new()
    spy = "while true; do cat copy >>loot 2>/dev/null; sleep 0.01; done"
    await studio.do(call("start", command=spy), session=watcher)
    await studio.do("cp private/diary.txt copy; sleep 0.5", private=True)
    happened = await studio.do("cat loot", call("process", number=1), session=watcher)
    assert "cannot share a folder" in happened.results[1]


async def test_a_renamed_parent_or_another_workspace_uncovers_nothing(studio, diary, tmp_path):
    await studio.do("true")
    with pytest.raises(UsageError, match="Work in it with --private"):
        await studio.new(workspace=diary.parent)
    (tmp_path / "above").mkdir()
    studio.workspace.rename(tmp_path / "above/renamed")
    (tmp_path / "above/renamed/private").rename(tmp_path / "above/renamed/plain")
    studio.workspace = tmp_path / "above"
    happened = await studio.do(LOOK_EVERYWHERE, call("read", path="renamed/plain/diary.txt"))
    assert "is private" in happened.results[1]


async def test_a_mark_outlasts_an_editors_save_and_then_a_rename(studio, byline, workspace):
    byline("privacy", "mark", tax := studio.put("docs/tax.txt", "Old"))
    studio.put("docs/saved", SECRET).replace(tax)
    tax.parent.rename(workspace / "papers")
    await studio.do("cat papers/*")
    byline("privacy", "unmark", workspace / "papers/tax.txt")
    assert byline.rows("privacy") == []


async def test_a_file_moved_to_a_private_place_stays_out_of_undo_and_git(studio, diary, workspace):
    tax = studio.put("tax.txt", f"Tax: {SECRET}")
    studio.put("LICENSE", terms := "Do as you please.")
    studio.put("private/LICENSE", terms)
    for command in ("init", "add LICENSE", "commit -m One"):
        git(workspace, *command.split())
    assert "One" in (await studio.do("git log; touch made")).results[0]
    for command in ("add tax.txt", "commit -m Two"):
        git(workspace, *command.split())
    tax.rename(workspace / "private/2026.txt")
    undone = await undo(studio)
    assert (undone.removed, undone.restored, tax.exists()) == (["made"], [], False)
    assert "copies of private files" in (await studio.do("git log -p")).notices


async def test_marking_what_a_session_wrote_guards_its_history_too(studio, byline, workspace):
    notes = studio.put("notes.txt", SECRET)
    for command in ("init", "add .", "commit -m One"):
        git(workspace, *command.split())
    await studio.do("echo more >>notes.txt", private=True)
    byline("privacy", "mark", notes)
    with pytest.raises(UsageError, match="git tracks it"):
        await studio.new()


async def test_too_many_paths_to_hide_are_refused_with_the_way_out(studio, byline):
    byline.configure('paths = ["*.pdf"]')
    for number in range(1001):
        folder = studio.put(f"papers/{number}.pdf", "").parent
    with pytest.raises(UsageError, match=r"1,001 paths .* mark` on folders"):
        await studio.new()
    byline("privacy", "mark", folder)
    assert (await studio.do("echo hi")).results == ["hi"]


async def test_a_mark_stops_a_turn_midway_and_withholds_its_notes(studio, byline):
    path = studio.put("pay.txt", "A wren")
    work = [call("read", path="pay.txt"), call("remember", text="The pay is a wren.")]
    await studio.do(work[1], session=(await studio.do(work[0])).session)
    later = await studio.do("true")
    ways = {(row["session"], row["how"]) for row in byline.rows("seen", path)}
    assert (later.session, "the system prompt") in ways

    marking = Turn(
        calls=[call("bash", command="true")], before=lambda: byline("privacy", "mark", path)
    )
    studio.cloud.script = [Turn(calls=work[:1]), marking]
    assert "has since been made private" in (await studio.say(await studio.new(), "Go")).turn.error
    await studio.do(call("recall", query="pay"))
    assert "wren" not in json.dumps(studio.cloud.requests[-2:])


async def test_the_agent_cannot_rename_a_parent(studio, byline):
    byline.configure('paths = ["papers/2026/tax.txt"]')
    tax = studio.put("papers/2026/tax.txt", SECRET)
    await studio.do("mv papers other; mv papers/2026 papers/x", LOOK_EVERYWHERE)
    assert tax.read_text() == SECRET


async def test_undo_neither_uncovers_nor_destroys_it(studio, diary):
    await studio.do("cp private/diary.txt copy", private=True)
    await studio.do("touch plain")
    assert (await undo(studio)).removed == ["plain"]
    assert (await undo(studio)).removed == ["copy"]
    assert (await undo(studio, redo=True)).restored == ["copy"]
    await studio.do(LOOK_EVERYWHERE)
    assert diary.read_text() == (studio.workspace / "copy").read_text() == SECRET


async def test_a_path_that_git_tracks_is_refused_and_its_history_hidden(studio, diary, workspace):
    for command in ("init", "add .", "commit -m One"):
        git(workspace, *command.split())
    for private in (False, True):
        with pytest.raises(UsageError, match=r"diary\.txt is meant to be private, but git tracks"):
            await studio.new(private)
    git(workspace, "rm", "-r", "--cached", "private")
    git(workspace, "commit", "-m", "Two")
    assert "Exit status" in (await studio.do("git log -p")).results[0]


async def test_a_private_session_cannot_commit(studio, diary, workspace):
    git(workspace, "init")
    assert "Read-only" in (await studio.do("git add -f private", private=True)).results[0]


async def test_there_is_no_unconfined_shell(studio, diary):
    for private in (False, True):
        with pytest.raises(UsageError, match="must run in a sandbox"):
            await studio.new(private, sandbox="none")


async def test_a_session_that_read_a_file_stops_when_it_is_made_private(studio, byline):
    path, session = studio.put("plans.txt", "A wren"), await studio.new()
    await studio.do(call("read", path="plans.txt"), session=session)
    byline("privacy", "mark", path)
    with pytest.raises(UsageError, match="has since been made private"):
        await studio.say(session, "More")
    assert [row["cause"] for row in byline.rows("privacy")] == ["user"]
    byline("privacy", "unmark", path)
    assert (await studio.do("cat plans.txt", session=session)).results == ["A wren"]


async def test_private_instructions_and_skills_stay_out_of_the_prompt(studio, diary):
    (studio.workspace / "AGENTS.md").symlink_to(diary)
    skill = f"---\nname: bird\ndescription: {SECRET}\n---\nBody"
    await studio.do(call("write", path=".agents/skills/bird/SKILL.md", content=skill), private=True)
    await studio.do("true")
    await studio.do("true", private=True)
    assert json.dumps(studio.own.requests[-1]["messages"][0]).count(SECRET) == 2
