"""What the command line shows of a retry."""

import json
import time

import pexpect
import pytest

from tests.doubles import ONE_OF_EACH_DIALECT, Turn, call, refusal

pytestmark = pytest.mark.slow

HALF = Turn("The heron", cut=True)
WHOLE = Turn("The heron is grey.")


@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
def test_a_pipe_gets_the_answer_once(byline, lane, kind):
    double = lane(kind)
    double.script = [HALF, WHOLE]
    done = byline("run", "Go", "--model", double.name)
    assert done.stdout.startswith("The heron is grey.\n") and done.stdout.count("heron") == 1
    assert "2 calls, 1 error" in done.stdout and "changed: retried the call" in done.stdout
    assert "cut off before its end" in done.stderr and "(attempt 2 of 6)" in done.stderr
    assert double.requests[0] == double.requests[1]


def test_a_pipe_gets_a_different_answer_on_a_line_of_its_own(byline, model):
    model.script = [HALF, Turn("The crane is white.")]
    done = byline("run", "Go")
    assert done.stdout.startswith("The heron\nThe crane is white.\n")
    assert "was dropped" in done.stderr


def test_the_records_have_each_attempt_and_the_answer_once(byline, model, workspace):
    (workspace / "brief.txt").write_text("A bird")
    model.script = [Turn(calls=[call("read", path="brief.txt")]), HALF, WHOLE]
    turn = byline.run("Go")
    assert turn["answer"] == WHOLE.text
    assert [it["status"] for it in turn["bylines"]] == ["ok", "error", "ok"]
    (sighting,) = byline.rows("seen", "brief.txt")
    assert sighting["receipts"] == [it["id"] for it in turn["bylines"][1:]]
    shown = byline("sessions", "show", turn["session"]).stdout
    assert shown.count("heron") == 1 and "[Attempt 1 of 6]" in shown
    assert byline("sessions", "export", turn["session"]).stdout.count("heron") == 1
    byline("verify")


def test_the_last_half_answer_is_kept_when_the_attempts_run_out(byline, model):
    byline.configure("[limits]\nretries = 1")
    model.script = [HALF, HALF]
    done = byline("run", "Go", status=1)
    assert done.stdout.count("heron") == 1 and "Gave up after 2 attempts." in done.stderr


def test_a_terminal_marks_what_was_dropped_and_ctrl_c_ends_a_wait(byline, model):
    model.script = [HALF, refusal(429, "Slow down", {"retry-after": "100"})]
    terminal = byline.terminal("run", "Go")
    terminal.expect_exact("The heron\r\n[The answer above broke off, and was dropped.]")
    terminal.expect(r"Slow down\. Trying again in \d+ s \(attempt 3 of 6\)")
    terminal.expect_exact("Waiting to try again")
    stopped = time.monotonic()
    terminal.sendintr()
    terminal.expect_exact("Stopped, as you asked.")
    terminal.expect(pexpect.EOF)
    terminal.close()
    assert (terminal.exitstatus, len(model.requests)) == (130, 2)
    assert time.monotonic() - stopped < 30


def test_kill_9_in_a_wait_loses_neither_the_turn_nor_the_wait(byline, model):
    times = []
    limited = refusal(429, "Slow down", {"retry-after": "4"})
    model.script = [limited, Turn("Done.")]
    for turn in model.script:
        turn.before = lambda: times.append(time.monotonic())
    run = byline.start("run", "Go")
    assert any("Trying again" in line for line in run.stderr)
    run.kill()
    run.wait()
    turn = byline.run("--continue")
    assert turn["answer"] == "Done." and times[1] - times[0] >= 4
    assert "attempt 2" in json.dumps(turn["bylines"][-1]["changes"])
    byline("verify")


def test_a_training_export_has_only_the_attempt_that_answered(byline, lane):
    own = lane("ollama", "own", "first_party = true")
    byline.configure(f'[models."{own.name}"]\ntrainable = true')
    own.script = [HALF, WHOLE]
    byline("consent", "on")
    byline.run("Go", "--model", own.name)
    (row,) = map(json.loads, byline("export", "-f", "sft").stdout.splitlines())
    assert [it["content"] for it in row["messages"][-2:]] == ["Go", WHOLE.text]
