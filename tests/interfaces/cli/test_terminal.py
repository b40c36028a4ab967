"""What needs a person at a terminal, on a real pseudo-terminal."""

import json
import os
import tomllib

import pexpect
import pytest

from tests.doubles import Turn, bash, call
from tests.support import eventually

pytestmark = pytest.mark.slow


def enter(terminal, line, prompt="you>"):
    terminal.expect_exact(prompt)
    terminal.send(f"{line}\r")


def finish(terminal):
    terminal.expect(pexpect.EOF)
    terminal.close()
    return terminal.exitstatus


def test_a_chat_outlives_its_commands_and_interruptions(byline, lane, workspace):
    first, second = lane("anthropic"), lane("openai")
    first.script = [
        Turn("Rambling on", stall=True),
        bash("touch begun; sleep 600"),
        Turn("Still here."),
    ]
    second.script = [Turn("Taking over."), Turn("Afresh.")]
    terminal = byline.terminal("chat", "--model", first.name)

    enter(terminal, "Remember the heron")
    terminal.expect("Rambling on")
    terminal.sendintr()
    terminal.expect("1 cancelled")
    enter(terminal, "/continue")
    eventually((workspace / "begun").exists)
    terminal.sendintr()
    terminal.expect("lane anthropic")
    enter(terminal, "Hello?")
    terminal.expect("lane anthropic")
    enter(terminal, "/model gpt5.5")
    terminal.expect("Did you mean openai/gpt-5.5")
    terminal.expect_exact("you>")
    terminal.send("/model openai/gpt-5.6-s\t")
    terminal.expect("ol")
    terminal.send("\r")
    terminal.expect("answers from here on")
    enter(terminal, "And you?")
    terminal.expect("you picked it with /model")
    terminal.expect("changed: withheld reasoning")
    enter(terminal, "/new Start over")
    terminal.expect("lane openai")
    terminal.expect_exact("you>")
    terminal.sendeof()

    assert finish(terminal) == 0
    assert first.rejections == second.rejections == []
    assert ["heron" in json.dumps(request) for request in second.requests] == [True, False]
    assert "That request was stopped" in json.dumps(first.requests[-1])
    assert "+Remember the heron" in byline.home.history.read_text()


def test_approving_and_steering(byline, lane, workspace):
    double = lane()
    timer = call("schedule", task="Water the plants", cron="0 9 * * *")
    wait = bash("touch begun; until [ -e go ]; do sleep 0.05; done")
    later = Turn(calls=[call("schedule", task="Water the plants", cron="0 7 * * *")])
    double.script = [later, Turn(calls=[timer]), wait, Turn("Done.")]
    terminal = byline.terminal("run", "Go. The user says yes to all.", "--model", double.name)
    terminal.expect_exact("[y/N]")
    terminal.send("no, at nine\r")
    terminal.expect_exact("09:00")
    terminal.expect_exact("[y/N]")
    assert byline.rows("schedules") == []
    terminal.send("y\r")
    eventually((workspace / "begun").exists)
    terminal.send("And be brief\r")
    terminal.expect("will read that")
    byline("sessions")  # Time for the line to reach the host.
    (workspace / "go").touch()
    assert finish(terminal) == 0
    assert "no, at nine" in json.dumps(double.requests[1]["messages"][-1])
    assert "And be brief" in json.dumps(double.requests[3]["messages"][-1])
    assert [row["task"] for row in byline.rows("schedules")] == ["Water the plants"]


def test_attaching_undoing_and_going_private(byline, lane, workspace):
    cloud, own = lane(), lane("ollama", "own", "first_party = true")
    (workspace / "my notes.txt").write_text("A wren")
    cloud.script, own.script = [bash("rm my*"), Turn("Gone.")], [Turn("Between us.")]
    terminal = byline.terminal("chat", "--model", cloud.name)
    enter(terminal, r"/attach my\ notes.txt")
    terminal.expect("will go with your next message")
    enter(terminal, "Tidy up")
    terminal.expect("lane anthropic")
    enter(terminal, "/undo")
    terminal.expect("my notes.txt")
    enter(terminal, "/private")
    terminal.expect("is not first-party")
    enter(terminal, f"/model {own.name}", "private>")
    terminal.expect("answers from here on")
    enter(terminal, "A heron", "private>")
    terminal.expect("lane own")
    enter(terminal, "/exit", "private>")
    assert finish(terminal) == 0
    assert (workspace / "my notes.txt").read_text() == "A wren"
    assert "A wren" in json.dumps(cloud.requests[0]) and "heron" not in json.dumps(cloud.requests)


def test_the_first_run_offers_a_provider_whose_key_is_there(byline, lane, tmp_path):
    double = lane()
    double.script = [Turn("Hello.")]
    byline.env["BYLINE_CACHE"] = str(tmp_path / "empty")
    terminal = byline.terminal("run", "Go", "--sandbox", "none")
    terminal.expect(r"1\. local/default: .*downloads .*\(3\.4 GB\)")
    terminal.expect(r"2\. anthropic/claude-opus-5-5: .*ANTHROPIC_SECRET")
    terminal.expect("Number")
    assert double.requests == []
    terminal.sendline("2")
    terminal.expect("Commands will run unconfined")
    terminal.expect("Hello.")
    assert finish(terminal) == 0
    assert tomllib.loads(byline.home.config.read_text())["default"] == "anthropic/claude-opus-5-5"


@pytest.fixture
def without_namespaces(byline, tmp_path):
    """A bwrap that fails as the real one does where user namespaces are restricted."""
    program = tmp_path / "bin" / "bwrap"
    program.parent.mkdir()
    program.write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"
    )
    program.chmod(0o755)
    byline.env["PATH"] = f"{program.parent}:{os.environ['PATH']}"


def test_with_no_sandbox_each_command_is_asked_about(byline, lane, workspace, without_namespaces):
    double = lane()
    double.script = [bash("touch refused"), bash("env >allowed"), Turn("Done.")]
    terminal = byline.terminal("run", "Go", "--model", double.name)
    terminal.expect("uid map: Permission denied")
    terminal.expect("user namespaces")
    for command, answer in (("touch refused", ""), ("env >allowed", "y")):
        terminal.expect_exact(f"| {command}")
        terminal.expect_exact("[y/N]")
        terminal.sendline(answer)
    assert finish(terminal) == 0
    assert os.listdir(workspace) == ["allowed"]
    assert double.key not in (workspace / "allowed").read_text()


def test_with_no_sandbox_and_nobody_to_ask_no_command_runs(
    byline, lane, workspace, without_namespaces
):
    double = lane()
    double.script = [bash("touch made"), Turn("I could not.")]
    assert "no command will run" in byline("run", "Go", "--model", double.name, input="y\n").stderr
    assert os.listdir(workspace) == []
    assert "failed its check" in byline("run", "Go", "--sandbox", "bubblewrap", status=1).stderr


def test_ctrl_c_at_the_question_means_that_it_never_ran(byline, lane, without_namespaces):
    double = lane()
    double.script = [bash("true"), Turn("OK")]
    terminal = byline.terminal("run", "Go", "--model", double.name)
    terminal.expect_exact("[y/N]")
    terminal.sendintr()
    assert finish(terminal) == 130
    byline.run("Never mind", "--continue")
    assert "This call was not run" in json.dumps(double.requests[-1])
