"""`seen` goes by what was opened, and by content."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from byline.server.schemas import Attachment, NewModel
from tests.doubles import Turn, call
from tests.support import ROOT

pytestmark = pytest.mark.slow

SPEND = "date,what,dollars\n2026-03-14,pharmacy,41.20\n2026-03-15,train to Basel,18.00\n"
DIARY = "The doctor thinks that the pain in my knee comes from the fall last spring.\n"


@pytest.fixture(autouse=True)
def files(harness):
    harness.put("spend.csv", SPEND)
    harness.put("diary.txt", DIARY)


@pytest.fixture
def seen(byline):
    return lambda path: [(row["exposure"], row["how"]) for row in byline.rows("seen", path)]


async def say(harness, text, session=None, **more):
    harness.cloud.script = [Turn("I see.")]
    return await harness.say(session or await harness.new(), text, **more)


async def test_quoted_opened_and_untouched_files_differ(harness, seen):
    harness.put("counted.txt", "Some other words that nobody will print.")
    await harness.do("cat spend.csv; ls", "wc -l counted.txt")
    assert seen("spend.csv") == [("shown", "a shell command")]
    assert seen("counted.txt") == [("possible", "a shell command that opened it")]
    assert seen("diary.txt") == []


async def test_a_file_stays_shown_after_it_has_changed(harness, seen):
    await harness.do("grep -n pharmacy *")
    harness.put("spend.csv", "Emptied")
    assert seen("spend.csv") == [("shown", "a shell command")]


async def test_renames_and_copies_are_followed(harness, seen, workspace):
    await harness.do("cp spend.csv copy", "wc diary.txt")
    await harness.do(call("read", path="copy"))
    (workspace / "diary.txt").rename(workspace / "renamed.txt")
    assert ("shown", "the read tool") in seen("spend.csv")
    assert seen("renamed.txt") == [("possible", "a shell command that opened it")]


async def test_a_paste_and_an_upload_count(harness, seen, tmp_path):
    await say(harness, f"What do you make of this? {DIARY}")
    (elsewhere := tmp_path / "tax.csv").write_text(SPEND)
    await say(harness, "Add it up", attachments=(Attachment(name="tax.csv", data=SPEND.encode()),))
    assert seen("diary.txt") == [("shown", "a message")]
    assert seen(elsewhere) == [("shown", "an attachment")]


async def test_a_background_process_is_traced_and_bylines_own_reads_are_not(
    harness, seen, tmp_path
):
    waits = "until test -e go; do sleep 0.05; done; wc spend.csv"
    session = (await harness.do(call("start", command=waits))).session
    (saved := tmp_path / "saved").write_text(DIARY * 2)
    saved.rename(harness.workspace / "diary.txt")  # The next snapshot reads it.
    later = call("search", pattern="nowhere"), "touch go", call("process", number=1, wait=30)
    await harness.do(*later, session=session)
    assert seen("spend.csv") == [("possible", "a shell command that opened it")]
    assert seen("diary.txt") == []


async def test_a_local_connector_is_traced(harness, byline, home, seen, workspace, tmp_path):
    server = {"command": sys.executable, "args": [str(ROOT / "tests/agent/mcp/server.py")]}
    home.connectors.write_text(json.dumps({"mcpServers": {"notes": server}}))
    byline.configure('[connectors]\nallow = ["notes"]')
    await harness.do(call("notes__read_file", path=str(workspace / "spend.csv")))
    assert seen("spend.csv") == [("shown", "the connector tool notes__read_file")]
    assert seen("diary.txt") == []
    assert [level for level, _ in seen(tmp_path / "outside")] == ["possible"]


async def test_where_tracing_is_missing_it_says_possible(harness, seen):
    harness.put("node_modules/left.js", "1")
    await harness.do("true")
    assert seen("node_modules/left.js") == [("possible", "a shell command that was not traced")]


async def test_by_lists_what_one_company_had_and_no_other(harness, byline, workspace):
    session = (await harness.do("cat spend.csv")).session
    await say(harness, "And", session, attachments=(Attachment(name="scan.txt", data=b"A scan"),))
    await harness.post(session, "model", NewModel(harness.own.name))
    harness.own.script = [Turn(calls=[call("read", path="diary.txt")]), Turn("Read.")]
    await harness.say(session, "Now the diary")

    def shown(target):
        rows = byline.rows("seen", "--by", target)
        assert {row["session"] for row in rows} == {session}
        return {(row["kind"], row.get("path") or row.get("name")) for row in rows}

    common = {("conversation", None), ("file", f"{workspace}/spend.csv"), ("upload", "scan.txt")}
    assert shown("anthropic") == shown("cloud") == shown(harness.cloud.name) == common
    assert shown("own") == common | {("file", f"{workspace}/diary.txt")}
    assert "spend.csv" in byline("seen", "--by", "cloud").stdout
    assert "Did you mean" in byline("seen", "--by", "antropic", status=2).stderr
    answer = await harness.client.get(dict, "seen", by="cloud")
    assert len(answer["conversations"][0]["items"]) == 2


async def test_a_damaged_entry_is_possible_and_a_deleted_session_leaves_no_index(
    harness, byline, home, seen
):
    session = (await harness.do("cat spend.csv")).session
    assert seen("diary.txt") == []
    with closing(sqlite3.connect(home.database)) as store:
        with store:
            store.execute("UPDATE transcript SET entry = '{' WHERE position = 0")
            store.execute("DELETE FROM indexed_texts")
            store.execute("DELETE FROM indexed_sessions")
        assert seen("diary.txt") == [("possible", "an entry that is damaged")]
        await harness.client.request("DELETE", "sessions", session)
        for table in ("indexed_sessions", "indexed_sources", "indexed_texts"):
            assert store.execute(f"SELECT * FROM {table}").fetchall() == []


async def test_what_git_prints_of_an_old_version_counts(harness, seen, workspace):
    gone = harness.put("café notes.md", "An old thought")
    for command in ("init", "add .", "commit -m One"):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(
            ["git", *identity, *command.split()], cwd=workspace, capture_output=True, check=True
        )
    gone.unlink()
    harness.put("diary.txt", "Rewritten")
    await harness.do("git show -- '*.md'", "git show HEAD:diary.txt")
    assert seen(gone) == [("shown", "a shell command")]
    assert [level for level, _ in seen("diary.txt")] == ["possible"]
