"""Looking back: `seen`, `undo`, and exporting and deleting sessions."""

import json
import sqlite3
import subprocess
from contextlib import closing

import httpx2
import pytest

from tests.doubles import Turn, bash, call, refusal
from tests.support import ROOT

pytestmark = pytest.mark.slow

LINE = "The heron stands in the shallows at dawn."


@pytest.fixture
def model(byline, lane, workspace):
    byline.configure('default = "anthropic/claude-opus-4-8"')
    (workspace / "bird.txt").write_text(LINE)
    return lane()


def ways(byline, path):
    return [(row["exposure"], row.get("how")) for row in byline.rows("seen", path)]


def test_seen_tells_shown_from_within_reach(byline, model, workspace):
    (workspace / "other").touch()
    model.script = [bash("wc bird.txt"), Turn("A."), Turn("B.")]
    byline.run("Count")
    byline.run("Look", "--attach", "bird.txt")
    by_shell = ("possible", "a shell command that opened it")
    assert ways(byline, "bird.txt") == [by_shell, ("shown", "an attachment")]
    assert ways(byline, "other") == []
    assert ways(byline, workspace.parent / "outside") == []
    table = byline("seen", ".").stdout
    assert "Was shown it" in table and "may have read it" in table and model.name in table


def test_seen_follows_a_file_into_a_summary(byline, model):
    filler = Turn("Words. " * 900, [call("plan", steps=["Go"])])
    too_long = refusal(400, "prompt is too long: 9 tokens > 8 maximum")
    read = Turn(calls=[call("read", path="bird.txt")])
    model.script = [read, filler, filler, too_long, Turn("Gist."), Turn("Done.")]
    byline.run("Go")
    assert [LINE in json.dumps(it) for it in model.requests] == [False, *[True] * 4, False]
    found = [
        (it["exposure"], it["how"], len(it["receipts"])) for it in byline.rows("seen", "bird.txt")
    ]
    assert found == [("shown", "the read tool", 4), ("retold", "a summary", 1)]


def test_seen_examines_outside_calls_only_if_they_were_captured(byline, model):
    byline.configure("[proxy]\ncapture = false")
    model.script = [Turn("A."), Turn("B.")]
    token = byline("tokens", "create", "editor").stdout.strip()
    serving = byline.start("serve", "--port", "0", may_fork=True)
    url = serving.stdout.readline().partition("/sign-in")[0]
    body = {"model": model.name, "messages": [{"role": "user", "content": f"See: {LINE}"}]}
    with httpx2.Client(headers={"authorization": f"Bearer {token}"}, trust_env=False) as http:
        http.post(f"{url}/v1/chat/completions", json=body, timeout=60).raise_for_status()
        byline.home.config.write_text(byline.home.config.read_text().replace("false", "true"))
        assert "could not be examined: 1." in byline("seen", "bird.txt").stdout
        http.post(f"{url}/v1/chat/completions", json=body, timeout=60).raise_for_status()
    assert ways(byline, "bird.txt") == [("shown", "a captured request"), ("unexamined", None)]


def test_seen_reads_a_store_from_before_sources_were_kept(byline):
    with closing(sqlite3.connect(byline.home.database)) as connection:
        connection.executescript((ROOT / "tests/store/formats/0001.sql").read_text())
    (session,) = byline.rows("sessions")
    assert ("shown", "the write tool") in ways(byline, f"{session['workspace']}/café.txt")


def test_undo_leaves_git_alone_and_tells_the_model(byline, model, workspace):
    def git_files():
        return {it: it.read_bytes() for it in (workspace / ".git").rglob("*") if it.is_file()}

    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    model.script = [bash("rm bird.txt; touch new"), Turn("Done."), Turn("I see.")]
    byline.run("Go")
    before = git_files()
    assert "would be removed: new" in byline("undo", "--dry-run").stdout
    assert byline("undo").stdout == "restored: bird.txt\nremoved: new\n"
    assert (workspace / "bird.txt").read_text() == LINE and git_files() == before
    byline.run("Well?", "--continue")
    assert "has undone your changes" in json.dumps(model.requests[-1])
    byline("undo", "--redo")
    assert (workspace / "new").exists()


def test_undo_passes_over_a_turn_that_changed_nothing(byline, model, workspace):
    model.script = [bash("rm bird.txt"), Turn("Gone."), bash("ls"), Turn("Empty.")]
    byline.run("Tidy")
    byline.run("Look", "--continue")
    (workspace / "essay.txt").write_text("Mine")
    assert "restored: bird.txt" in byline("undo", "--dry-run").stdout


def test_deleting_one_session_after_another_leaves_no_note_behind(byline, model):
    sessions = []
    for bird in ("wren", "heron"):
        model.script = [Turn(calls=[call("remember", text=f"A {bird} sings.")]), Turn("Noted.")]
        sessions.append(byline.run("Listen")["session"])
    model.script = [Turn("Hello.")]
    byline.run("Hi")
    byline("sessions", "delete", *sessions, "--yes")
    assert b" sings" not in byline.home.database.read_bytes()


def test_deleting_removes_the_content_everywhere_and_leaves_the_receipts(byline, model, workspace):
    work = [
        call("remember", text="The heron is grey."),
        call("bash", command="echo heron | tee /tmp/a >~/a; rm bird.txt"),
        call("subagent", task="Find the heron"),
    ]
    model.script = [Turn(calls=work), refusal(400, "No heron here"), Turn("A heron, yes.")]
    session = byline.run("Think of a heron")["session"]
    model.script = [Turn(calls=[call("recall", query="think")]), Turn("Found.")]
    other = byline.run("Look back")["session"]
    assert "--yes" in byline("sessions", "delete", session, status=2).stderr
    assert "heron" in json.dumps(model.requests[-1]["messages"])

    exported = json.loads(byline("sessions", "export", session).stdout)
    assert exported["events"][0]["text"] == "Think of a heron"
    assert exported["subagents"][0]["events"][0]["text"] == "Find the heron"
    receipts = [it["id"] for it in byline.rows("receipts")]

    byline("sessions", "delete", session, "--yes")
    files = [path for path in byline.home.root.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"heron" in path.read_bytes()] == []
    assert [it["id"] for it in byline.rows("sessions")] == [other]
    assert [it["id"] for it in byline.rows("receipts")] == receipts
    byline("verify")
    assert "deleted sessions, which cannot be examined: 3" in byline("seen", ".").stdout
    model.script = [Turn("Still here.")]
    assert byline.run("And now?", "--session", other)["answer"] == "Still here."
    assert model.rejections == []
