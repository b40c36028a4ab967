"""`byline undo` beside the user's own work."""

import json
import os
import subprocess

import pexpect
import pytest

from tests.doubles import Turn, bash
from tests.support import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def both_changed(byline, model, workspace):
    (workspace / "a").write_text("old")
    model.script = [bash("echo agent >a; touch made"), Turn("Done."), Turn("I see.")]
    byline.run("Go")
    for name in ("a", "essay"):
        (workspace / name).write_text("mine")


def test_a_conflict_is_left_and_told_to_the_user_and_the_model(
    byline, model, workspace, both_changed
):
    done = byline("undo")
    assert done.stdout == "removed: made\n" and "changed it too: a" in done.stderr
    assert (workspace / "a").read_text() == (workspace / "essay").read_text() == "mine"
    byline.run("Well?", "--continue")
    assert "Some files were left" in json.dumps(model.requests[-1])


def test_all_takes_the_users_edits_too_and_redo_brings_them_back(byline, workspace, both_changed):
    assert byline("undo", "--all").stdout == "restored: a\nremoved: essay\nremoved: made\n"
    byline("undo", "--redo")
    assert (workspace / "a").read_text() == (workspace / "essay").read_text() == "mine"


@pytest.mark.parametrize(("answer", "text"), [("y", "old"), ("", "mine")])
def test_a_terminal_asks_about_a_conflict(byline, workspace, both_changed, answer, text):
    terminal = byline.terminal("undo")
    terminal.expect_exact("Replace those too? [y/N]")
    terminal.sendline(answer)
    terminal.expect(pexpect.EOF)
    assert (workspace / "a").read_text() == text and (workspace / "essay").exists()


def test_a_repository_that_a_command_deleted_comes_back_and_a_commit_stays(
    byline, model, workspace
):
    def git(command):
        return subprocess.check_output(["git", *command.split()], cwd=workspace, text=True)

    git("init -b main")
    commit = "touch a; git add a; git -c user.name=a -c user.email=a@b commit -m Work"
    model.script = [bash(commit), Turn("Done."), bash("rm -rf .git"), Turn("Gone.")]
    byline.run("Commit")
    head = git("rev-parse HEAD")
    byline.run("Tidy")
    assert not (workspace / ".git/HEAD").exists()
    assert byline("undo").stdout == "restored: .git\n"
    assert f"The commit {head[:7]} stays on main" in byline("undo").stderr
    assert git("rev-parse HEAD") == head


def test_after_kill_9_in_a_command_the_users_later_file_stays(byline, model, workspace):
    (workspace / "old").write_text("kept")
    model.script = [bash("rm old; touch new; sleep 600")]
    with byline.start("run", "Go") as process:
        try:
            eventually((workspace / "new").exists)
            (call,) = byline.home.snapshots.glob("*/calls/*")
            eventually(lambda: call.stat().st_mtime_ns > (workspace / "new").stat().st_ctime_ns)
        finally:
            process.kill()
    (workspace / "essay").write_text("mine")
    done = byline("undo")
    assert sorted(os.listdir(workspace)) == ["essay", "old"]
    assert "may not be the agent's: essay" in done.stderr


def test_nothing_to_undo_is_no_fault_of_the_servers(byline, daemon, workspace):
    assert "nothing to undo" in byline("undo", status=1).stderr
    daemon.start()
    for more in ({}, {"redo": True}, {"dry_run": True}):
        response = daemon.http.post("/undo", json={"workspace": str(workspace), **more})
        assert response.status_code == 409 and "nothing to" in response.json()["error"]


def test_a_diff_is_shown_and_single_files_are_reverted(byline, workspace, both_changed):
    shown = byline("diff").stdout
    assert "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n" in shown and "# made: added" in shown
    assert byline("diff", "--stat", "--turn", "all").stdout.startswith("modified a +1 -1\n")
    left = byline("undo", "a", "essay")
    assert f"`byline undo --force {workspace}/a " in left.stderr and left.stdout == ""
    assert "not among that turn's changes: essay" in left.stderr
    assert byline("undo", "made", "--turn", "1").stdout == "removed: made\n"
    assert (workspace / "a").read_text() == "mine"
    assert [it["reverted"] for it in json.loads(byline("diff", "--json").stdout)["files"]] == [
        False,
        True,
    ]
