"""`byline run`, whole: the command, its proxy, the store and the sandbox, against the doubles."""

import base64
import json

import pytest
from PIL import Image

from byline.agent.entries import SystemPrompt
from tests.doubles import ONE_OF_EACH_DIALECT, Turn, bash, call
from tests.support import SMALL_TOOLS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
# Fresh processes differ in their hash seeds, which must not change what the second run sends.
@pytest.mark.parametrize("stream", [pytest.param("true", marks=pytest.mark.fresh), "false"])
def test_a_tool_loop_returns_reasoning_to_its_issuer(byline, lane, workspace, kind, stream):
    Image.new("RGB", (4, 4)).save(workspace / "logo.png")
    double = lane(kind, settings=f"stream = {stream}")
    double.script = [
        Turn(
            "Two at once.",
            [call("write", path="a.txt", content="one\u2028two"), call("read", path="logo.png")],
        ),
        Turn(
            calls=[
                call("write", path="b.txt", content="b"),
                call("bash", command="cat a.txt b.txt"),
            ],
            thinking="Next.",
        ),
        Turn("All done.", thinking="Last."),
        Turn("You're welcome."),
    ]
    report = byline.run("Do it", "--model", double.name)
    assert report["answer"] == "All done."
    assert byline.run("Thanks", "--continue")["session"] == report["session"]

    assert double.rejections == []
    assert double.returned == [double.issued[:count] for count in range(4)]
    assert set(double.streamed) == {stream == "true"}
    sent = json.dumps(double.requests[2], ensure_ascii=False)
    assert "one\u2028twob" in sent
    assert base64.b64encode((workspace / "logo.png").read_bytes()).decode() in sent
    assert report["bylines"] == byline.rows("receipts")[:3]
    for receipt in report["bylines"]:
        assert receipt["usage"] == {
            "input": 100,
            "cache_read": 1000,
            "cache_write": 0,
            "output": 20,
        }
        assert (receipt["status"], receipt["model"], receipt["changes"]) == ("ok", double.name, [])


def test_a_conversation_moves_between_providers_in_the_middle_of_a_tool_loop(byline, lane):
    doubles = [lane("moonshot"), lane("anthropic"), lane("openai"), lane("anthropic", "second")]
    byline.configure("[limits]\nsteps = 1")
    for number, double in enumerate(doubles * 2):
        double.script.append(bash(f"echo {number}"))
        report = byline.run("--continue" if number else "Go", "--model", double.name, status=1)
        assert "limits.steps" in report["error"]
    assert (
        "withheld reasoning that another model or account issued (6)"
        in report["bylines"][0]["changes"]
    )
    for double in doubles:
        assert double.rejections == []
        assert double.returned == [[], double.issued[:1]]
        others = [secret for other in doubles if other is not double for secret in other.issued]
        assert not any(secret in json.dumps(double.requests) for secret in others)


def test_a_new_key_is_a_new_issuer(byline, lane):
    double = lane()
    double.script = [Turn("One."), Turn("Two.")]
    byline.run("Go", "--model", double.name)
    byline.env[double.variable] = double.key = "sk-of-another-account"
    byline.run("Again", "--continue")
    assert double.returned == [[], []]


def test_the_byline_stands_under_the_answer(byline, lane):
    double = lane()
    double.script = [bash("true"), Turn("Here you are.")]
    byline("use", "anthropic/claude-haiku-4-5")
    answer, blank, who, figures, verdict = byline("run", "Go").stdout.splitlines()
    assert verdict == "  fingerprints: consistent with anthropic"
    assert (answer, blank) == ("Here you are.", "")
    assert (
        who == "— anthropic/claude-haiku-4-5 · lane anthropic · chosen because it is your default"
    )
    assert figures.startswith("  2 calls · 2,200 tokens in (2,000 cached), 40 out · $0.0006 · ")
    assert double.rejections == []


def test_the_receipt_is_committed_before_the_request_arrives(byline, lane):
    double, seen = lane(), []
    double.script = [Turn("Hi", before=lambda: seen.extend(byline.rows("receipts")))]
    byline.run("Go", "--model", double.name)
    assert [receipt["status"] for receipt in seen] == ["open"]


def test_a_models_text_cannot_drive_the_terminal(byline, lane):
    double = lane()
    double.script = [
        bash("printf '\\033]0;title\\007' # \x1b[2J"),
        Turn("a\x1b[31mb\x9b\u202e[bold]c"),
    ]
    done = byline("run", "Go \x1b[1m", "--model", double.name)
    shown = done.stdout + done.stderr + byline("sessions").stdout
    shown += byline("sessions", "show", byline.rows("sessions")[0]["id"]).stdout
    assert not set(shown) & set("\x1b\x07\x9b\u202e")
    assert done.stdout.startswith("a\\x1b[31mb\\x9b\\u202e[bold]c\n")


# Gemini's arguments are objects, so they cannot be cut short.
@pytest.mark.parametrize("kind", [kind for kind in ONE_OF_EACH_DIALECT if kind != "gemini"])
def test_malformed_arguments_go_back_to_the_model(byline, lane, kind):
    double = lane(kind)
    double.script = [Turn(calls=[("write", '{"path": "a", "cont')]), Turn("Sorry.")]
    assert byline.run("Go", "--model", double.name)["answer"] == "Sorry."
    assert "Invalid arguments" in json.dumps(double.requests[1])


def test_a_model_that_repeats_itself_is_warned_and_then_stopped(byline, lane, workspace):
    double = lane()
    double.script = [bash("echo x >>count")] * 20
    assert "keeps repeating" in byline.run("Go", "--model", double.name, status=1)["error"]
    assert (workspace / "count").read_text() == "x\nx\n"
    assert len(double.requests) == 4


def test_the_time_limit_cuts_a_call_that_is_under_way(byline, lane):
    double = lane()
    double.script = [Turn("So far", stall=True)]
    byline.configure("[limits]\nseconds = 3")
    report = byline.run("Go", "--model", double.name, status=1)
    assert "limits.seconds" in report["error"]
    assert report["bylines"][0]["status"] == "cancelled"


def test_an_answer_cut_by_the_length_limit_says_so_and_can_go_on(byline, lane):
    double = lane()
    double.script = [Turn("Once upon", truncated=True), Turn(" a time.")]
    report = byline.run("Go", "--model", double.name, status=1)
    assert (report["answer"], "incomplete" in report["error"]) == ("Once upon", True)
    assert byline.run("--continue")["answer"] == " a time."
    assert "nothing unfinished" in byline("run", "--continue", status=2).stderr


def test_several_runs_at_once_share_a_new_store(byline, lane):
    double = lane()
    double.script = [Turn("Hi")] * 5
    runs = [byline.start("run", "Go", "--model", double.name) for _ in range(5)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 5
    assert byline("verify").stdout == "Intact. Receipts: 5. Chains: 5.\n"


@pytest.mark.fresh
def test_files_in_the_workspace_are_not_imported_by_the_proxy(byline, lane, workspace):
    (workspace / "aiohttp.py").write_text("raise SystemExit('the workspace was imported')")
    double = lane()
    double.script = [Turn("Hi")]
    assert byline(
        "run", "-", "--model", double.name, input="\ufeffFrom a pipe\r\n"
    ).stdout.startswith("Hi")
    assert double.requests[0]["messages"][0]["content"][0]["text"] == "From a pipe"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "Say what to do"),
        ([" "], "Say what to do"),
        (["Go", "--model", "opus-4-8"], "Did you mean anthropic/claude-opus-4-8"),
        (["Go", "--model", "missing.gguf"], "There is no file"),
        (["Go", "--workspace", "missing"], "is not a folder"),
        (["Go", "--continue"], "no session to continue"),
        (["Go", "--session", "abc"], "There is no session 'abc'"),
    ],
)
def test_wrong_use_is_explained_and_leaves_nothing_behind(byline, arguments, expected):
    assert expected in byline("run", *arguments, status=2).stderr
    assert byline.rows("sessions") == []


def test_a_call_cut_by_the_length_limit_is_not_run_or_tried_for_ever(byline, lane, workspace):
    double = lane()
    double.script = [Turn(calls=[call("write", path="a", content="half")], truncated=True)] * 9
    assert "limit on length" in byline.run("Go", "--model", double.name, status=1)["error"]
    assert "smaller pieces" in json.dumps(double.requests[1])
    assert (len(double.requests), list(workspace.iterdir())) == (2, [])


def test_a_session_keeps_the_tools_that_it_began_with(byline, lane):
    double = lane()
    double.script = [Turn("Hi")]
    byline.begin(SystemPrompt("An older prompt.", SMALL_TOOLS[:1]))
    byline.run("Go", "--continue", "--model", double.name)
    assert [tool["name"] for tool in double.requests[0]["tools"]] == ["bash"]
