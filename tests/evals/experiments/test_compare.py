import json

import pytest

from tests.doubles import Turn, bash, call, refusal

pytestmark = pytest.mark.slow


def test_recorded_turns_are_replayed_side_by_side(byline, model, lane, workspace, cli):
    rival = lane("openai")
    model.script = [bash("echo one >> log"), Turn("Logged \x1b[31m it.")]
    session = byline.run("Log it")["session"]
    rival.script = [Turn(calls=[call("bash", script="echo two >> log")]), Turn("All done.")]
    byline.env["COLUMNS"] = "90"  # Where only the right side's heading takes two lines.
    shown = byline("compare", session[:5], "--model", rival.name).stdout
    assert any("echo one" in it and "echo two" in it for it in shown.splitlines())
    assert any(r"Logged \x1b[31m it." in it and "All done." in it for it in shown.splitlines())
    assert "invalid" in shown
    assert (workspace / "log").read_text() == "one\n"
    second = json.dumps(rival.requests[1])
    assert "echo one" in second and "echo two" not in second and model.issued[0] not in second

    *real, one, two = cli("receipts", "--json").rows
    assert [(it["purpose"], it["copies"]) for it in (one, two)] == [
        ("replay", it["id"]) for it in real
    ]
    assert [it["number"] for it in cli("compare", session, "--last", 1, "--json").rows] == [2]
    model.script = [Turn("Yes.")]
    assert [it["model"] for it in byline.run("Sure?", "--continue")["bylines"]] == [model.name]
    assert "All done." not in json.dumps(model.requests[-1])

    rival.script = [refusal(400, "Too odd."), Turn("Fine.")]
    failed = byline("compare", session, "-m", rival.name, "--last", 2, "--json", status=1).stdout
    assert ["Too odd" in it for it in failed.splitlines()] == [True, False]


def test_private_text_is_not_replayed_on_a_third_party(byline, model, lane, workspace):
    own = lane("ollama", "own", "first_party = true")
    (workspace / "diary").write_text("Dear diary")
    own.script = [Turn("Hush."), Turn(calls=[call("read", path="diary")]), Turn("Read.")]
    private = byline.run("Hi", "--private", "-m", own.name)["session"]
    ordinary = byline.run("Read it", "-m", own.name)["session"]
    byline("privacy", "mark", "diary")
    assert "first-party" in byline("compare", private, "-m", model.name, status=1).stderr
    assert "made private" in byline("compare", ordinary, "-m", model.name, status=2).stderr
    assert model.requests == []
