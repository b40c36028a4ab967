"""What the agent's tools change is recorded, through the real daemon and sandbox."""

import asyncio
import errno
import json
import sys

import pytest

from byline.sandbox.snapshots import scan
from byline.sandbox.snapshots.storage import SnapshotStorage
from byline.server.schemas import NewMessage, UndoRequest, UndoResult
from tests.doubles import Turn, bash, call
from tests.support import ROOT

pytestmark = pytest.mark.slow


async def undo(harness, **more):
    wanted = UndoRequest(str(harness.workspace), **more)
    return await harness.client.post(UndoResult, "undo", body=wanted)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.fixture
def full_disk(monkeypatch):
    """The snapshots' disk has no room for a blob that holds the word "bulk"."""
    write = SnapshotStorage._write

    def failing(storage, chunks):
        if b"bulk" in (data := b"".join(chunks)):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(storage, [data])

    monkeypatch.setattr(SnapshotStorage, "_write", failing)


async def test_an_edit_made_while_the_model_thinks_is_the_users(harness, workspace):
    def think(request):
        if (workspace / "second").exists():
            return Turn("Done.")
        harness.put("essay", "mine")
        return Turn(calls=[call("write", path="second", content="agent")])

    harness.cloud.script, harness.cloud.improvise = [bash("touch first")], think
    await harness.say(await harness.new(), "Go")
    done = await undo(harness)
    assert (done.removed, done.assumed, done.unsure) == (["first", "second"], [], [])
    assert (workspace / "essay").read_text() == "mine"


async def test_a_stopped_command_is_recorded_as_it_ends(harness, workspace):
    harness.cloud.script = [bash("touch begun; sleep 600")]
    await harness.post(session := await harness.new(), "messages", NewMessage("Go"))
    await until((workspace / "begun").exists)
    await harness.post(session, "cancel")
    harness.put("essay", "mine")
    done = await undo(harness)
    assert (done.removed, done.assumed, done.unsure) == (["begun"], [], [])


async def test_what_changes_after_the_turn_that_started_a_process_is_left(harness, workspace):
    late = "touch early; until [ -e go ]; do sleep 0.05; done; touch late; sleep 600"
    await harness.do(call("start", command=late), "until [ -e early ]; do sleep 0.05; done")
    harness.put("go", "mine")
    await until((workspace / "late").exists)
    done = await undo(harness)
    assert (done.removed, done.unsure) == (["early"], ["go", "late"])


@pytest.mark.parametrize("attended", [False, True])
async def test_without_a_snapshot_or_a_yes_nothing_is_changed(harness, home, full_disk, attended):
    harness.put("small", "fits")
    harness.put("deep/large", "bulk")
    happened = await harness.do("rm small", "rm small", answers=["no"] if attended else None)
    assert len(happened.questions) == int(attended)  # One, for the two calls.
    assert all("was not done" in it and "No space left" in it for it in happened.results)
    assert (harness.workspace / "small").exists()
    assert list(home.snapshots.glob("*/blobs/*")) == []


async def test_a_yes_to_going_on_without_undo_lasts_for_one_turn(harness, full_disk):
    harness.put("large", "bulk")
    first = await harness.do("touch a", "touch b", answers=["once"])
    await harness.do("touch c", session=first.session, answers=["no"])
    assert sorted(it.name for it in harness.workspace.iterdir()) == ["a", "b", "large"]


async def test_a_workspace_over_the_limit_works_with_a_warning_and_no_question(
    harness, monkeypatch
):
    monkeypatch.setattr(scan, "MOST_BYTES", 3)
    harness.put("large", "bulk")
    happened = await harness.do("touch a", "touch b")
    assert happened.notices.count("cannot be undone") == 1 and "approve" not in happened.notices
    assert (harness.workspace / "b").exists()


async def test_a_connectors_write_is_undone_and_an_edit_after_it_is_not(
    harness, byline, home, workspace
):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/agent/mcp/server.py")]}
    home.connectors.write_text(json.dumps({"mcpServers": {"notes": server}}))
    byline.configure('[connectors]\nallow = ["notes"]')
    write = Turn(calls=[call("notes__shell", command=f"touch {workspace}/made")])
    harness.cloud.script = [write, Turn("Done.", before=lambda: harness.put("essay", "mine"))]
    await harness.say(await harness.new(), "Go")
    done = await undo(harness)
    assert (done.removed, done.assumed, done.unsure) == (["made"], [], [])
