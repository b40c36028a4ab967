"""Modes, diffs and reverts through the real API and sandbox."""

import asyncio
import json
import threading

import pytest

from byline.core.errors import Conflict, NotFound, UsageError
from byline.server import events
from byline.server.schemas import NewMessage, NewMode, TurnDiff, TurnResult, UndoRequest, UndoResult
from tests.agent.mcp.conftest import SERVER
from tests.doubles import Turn, bash, call

pytestmark = pytest.mark.slow


async def diff(harness, session, **query):
    return await harness.client.get(TurnDiff, "sessions", session, "diff", **query)


async def undo(harness, *paths, **more):
    wanted = UndoRequest(str(harness.workspace), paths=paths, **more)
    return await harness.client.post(UndoResult, "undo", body=wanted)


async def test_plan_mode_stops_what_could_write_and_lets_commands_read(harness, workspace):
    harness.put("a", "old")
    loop = call("start", command="while :; do date +%N >beat; sleep 0.05; done")
    session = (await harness.do(loop)).session
    await harness.post(session, "mode", NewMode("plan"))
    detail, beat = await harness.detail(session), (workspace / "beat").read_text()
    assert (detail.mode, detail.processes) == ("plan", [])
    happened = await harness.do("cat a; rm a", loop, call("process", number=1), session=session)
    reading, started, stopped = happened.results
    assert "old" in reading and "Read-only" in reading and "Read-only" in started
    assert "plan mode" in stopped and len((await harness.detail(session)).processes) == 1
    assert (workspace / "a").exists() and (workspace / "beat").read_text() == beat


async def test_ask_mode_asks_only_about_commands_that_write(harness, workspace):
    harness.put("a", "old")
    session, log = await harness.new(mode="ask"), "echo x >>log"
    commands = [
        "cat a",
        log,
        "cat a; rm a",
        "touch b 2>&-",
        "touch b 2>&- # writes",
        f"{log};",
        log,
    ]
    answers = ["session", "no", "once", "once"]
    happened = await harness.do(*commands, session=session, answers=answers)
    asked = [it.approval.details for it in happened.of(events.ApprovalEvent)]
    assert [(it["command"], it["was_tried"]) for it in asked] == [
        (log, True), ("cat a; rm a", True), ("touch b 2>&- # writes", False), (f"{log};", True),
    ]  # fmt: skip
    assert happened.results[2].startswith("old") and "They said no" in happened.results[2]
    assert "# writes" in happened.results[3]
    assert (workspace / "log").read_text() == "x\n" * 3 and (workspace / "a").exists()
    assert [it.path for it in (await diff(harness, session)).files] == ["b", "log"]

    for mode in ("auto", "ask"):  # The answer for the session does not outlive its mode.
        await harness.post(session, "mode", NewMode(mode))
    assert "not there to ask" in (await harness.do(log, session=session)).results[0]
    assert (workspace / "log").read_text() == "x\n" * 3


@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_a_new_mode_settles_the_open_question(harness, byline, home, workspace, mode):
    home.config.write_text(f'mode = "ask"\n{home.config.read_text()}')
    harness.cloud.script = [bash("touch a"), Turn("Done.")]
    session, modes = await harness.new(), []
    async with harness.client.events(session, 0, True) as stream, asyncio.timeout(60):
        await harness.post(session, "messages", NewMessage("Go"))
        async for event in stream:
            if isinstance(event, events.ApprovalEvent):
                await harness.post(session, "mode", NewMode(mode))
            elif isinstance(event, events.ModeEvent):
                modes.append(event.mode)
            elif isinstance(event, events.ReplyEvent) and event.text == "Done.":
                break
    assert modes == ["ask", mode] and (workspace / "a").exists() == (mode == "auto")


async def test_plan_mode_allows_only_a_connectors_read_only_tools(harness, byline, home):
    server = {"command": SERVER[0], "args": SERVER[1:]}
    home.connectors.write_text(json.dumps({"mcpServers": {"t": server}}))
    byline.configure('[connectors]\nallow = ["t/add", "t/shell"]')
    calls = call("t__add", a=1, b=2), call("t__shell", command="touch a")
    happened = await harness.do(*calls, session=await harness.new(mode="plan"))
    assert "3" in happened.results[0] and "plan mode" in happened.results[1]


async def test_each_turn_has_a_diff_and_a_file_can_be_reverted(harness, workspace):
    harness.put("a", "one\n"), harness.put("gone", "bye\n")
    session = await harness.new()
    assert await diff(harness, session) == TurnDiff(session, None, [], [])
    first = "echo two >>a; rm gone; head -c 9 /dev/zero >bin; seq 900000 >big"
    for command in (first, "cat a", "echo three >>a"):
        await harness.do(command, session=session)
    latest, whole = await diff(harness, session), await diff(harness, session, turn="all")
    assert (latest.turn, latest.turns) == (3, [1, 3])
    assert latest.files[0].diff == "@@ -1,2 +1,3 @@\n one\n two\n+three\n"
    assert [(f.path, f.status, f.added, f.removed, f.binary, f.too_large) for f in whole.files] == [
        ("a", "modified", 2, 0, False, False),
        ("big", "added", 0, 0, False, True),
        ("bin", "added", 0, 0, True, False),
        ("gone", "deleted", 0, 1, False, False),
    ]
    assert (await diff(harness, session, turn="2")).files == []

    done = await undo(harness, "a", "gone", session=session, turn=1)
    assert (done.restored, done.conflicts) == (["gone"], ["a"])
    assert [f.path for f in (await diff(harness, session, turn="1")).files if f.reverted] == [
        "gone"
    ]
    await undo(harness, str(workspace / "a"), session=session, turn="all")
    assert (workspace / "a").read_text() == "one\n"
    assert [f.path for f in (await diff(harness, session, turn="all")).files] == ["big", "bin"]
    await harness.do("true", session=session)
    assert "reverted your changes to: gone." in harness.sent_out

    for turn, error in (("0", UsageError), ("x", UsageError), ("9", NotFound)):
        with pytest.raises(error):
            await diff(harness, session, turn=turn)
    for paths, more in ((["../a"], {}), ([""], {}), (["a"], {"all": True}), (["a"], {"turn": 1})):
        with pytest.raises(UsageError):
            await undo(harness, *paths, **more)
    with pytest.raises(Conflict):
        await undo(harness, "never")


async def test_a_private_files_diff_shows_only_in_a_private_session(harness, byline, workspace):
    harness.put("tax", "The sum that was owed for last year is 4,321.\n")
    ordinary = (await harness.do("echo Paid >>tax; cp tax copy; echo hi >other")).session
    byline("privacy", "mark", workspace / "tax")
    found = await diff(harness, ordinary)
    assert [it.path for it in found.files if it.private] == ["copy", "tax"]
    assert "4,321" not in repr(found) and "+hi" in found.files[1].diff
    assert (await undo(harness, "tax", session=ordinary, dry_run=True)).restored == []
    private = (await harness.do("echo Twice >>tax", private=True)).session
    assert "+Twice" in (await diff(harness, private)).files[0].diff


async def test_a_mode_and_a_message_that_come_during_a_summary_are_not_lost(harness):
    session, may_answer = (await harness.do("true")).session, threading.Event()
    harness.cloud.script = [Turn("Summary.", before=lambda: may_answer.wait(30)), Turn("Next.")]
    async with harness.client.events(session, 0, False) as stream, asyncio.timeout(60):
        await harness.post(session, "compact")
        await harness.post(session, "mode", NewMode("plan"))
        asyncio.get_running_loop().call_later(0.3, may_answer.set)
        message = NewMessage("And then?")
        turn = await harness.client.post(TurnResult, "sessions", session, "turn", body=message)
        assert (turn.state, turn.answer) == ("completed", "Next.")
        async for event in stream:
            assert not isinstance(event, events.NoticeEvent)
            if isinstance(event, events.ReplyEvent) and event.text == "Next.":
                break
    sent = json.dumps(harness.cloud.requests[-1]["messages"])
    assert "Summary." in sent and "plan mode" in sent
