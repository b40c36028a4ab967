"""`byline run` on a host that bends its replies."""

import json

import pytest

from tests.doubles import Turn, call, refusal
from tests.llm.providers.streams import Call, body

pytestmark = pytest.mark.slow

TOO_LONG = refusal(400, "Prompt exceeds max length", code="1261")


@pytest.fixture
def host(byline, lane):
    """Its model is in no catalogue, so nothing is known of its context."""
    byline.configure('default = "ollama/unheard-of"')
    double = lane("ollama")
    double.models = ("unheard-of",)
    return double


def says(*parts, **options):
    return Turn(raw=(200, {}, body("chat", *parts, **options)))


@pytest.mark.parametrize("stream", [True, False])
def test_an_unknown_ending_fails_by_name_and_keeps_the_text(byline, host, stream):
    host.script = [says(["Half an ", "answer <"], ending="sunspots", stream=stream)]
    done = byline("run", "Hi", status=1)
    assert done.stdout.startswith("Half an answer <\n") and len(host.requests) == 1
    assert "'sunspots'" in done.stderr
    (session,) = byline.rows("sessions")
    assert "Half an answer <" in byline("sessions", "show", session["id"]).stdout


@pytest.mark.parametrize(
    ("ending", "said"), [("sensitive", "refused"), ("model_context_window_exceeded", "incomplete")]
)
def test_a_refusal_or_a_cut_is_no_finished_answer(byline, host, ending, said):
    host.script = [says(["Half"], ending=ending)]
    assert said in byline.run("Hi", status=1)["error"]


def test_inline_thinking_is_not_printed_and_goes_back_to_its_issuer_alone(byline, host, lane):
    host.script = [says(["<th", "ink>Private.", "</think>", "Four."]), Turn("Five.")]
    other = lane("anthropic")
    other.script = [Turn("Six.")]
    assert byline("run", "2 + 2?").stdout.startswith("Four.\n")
    byline("run", "--continue", "And one?")
    byline("run", "--continue", "--model", other.name, "And one?")
    assert {"role": "assistant", "content": "<think>Private.</think>Four."} in (
        host.requests[1]["messages"]
    )
    assert "Four." in json.dumps(other.requests) and "Private." not in json.dumps(other.requests)


def test_snapshots_of_arguments_make_one_call(byline, host, workspace):
    whole = '{"command": "echo once >> log"}'
    host.script = [says(Call([whole[:12], whole[:20], whole, whole], "bash")), Turn("Done.")]
    assert byline.run("Go")["answer"] == "Done."
    assert (workspace / "log").read_text() == "once\n"


def test_a_call_in_the_text_is_run_once_the_model_has_been_told_to_mend_it(byline, host, workspace):
    written = '<tool_call>{"name": "bash", "arguments": {"command": "touch made"}}</tool_call>'
    host.script = [says([written.replace("}}", "}")]), says(list(written)), Turn("Done.")]
    turn = byline.run("Go")
    assert (turn["answer"], host.rejections) == ("Done.", []) and (workspace / "made").exists()
    assert "your tool call was malformed" in host.requests[1]["messages"][-1]["content"]
    assert "read a tool call that the model wrote as text" in turn["bylines"][1]["changes"]


def work(steps):
    return [Turn("Words. " * 800, [call("bash", command=f"echo {n}")]) for n in range(steps)]


@pytest.mark.parametrize("overflow", [TOO_LONG, says(ending="model_context_window_exceeded")])
def test_an_overflow_leads_to_a_summary_though_the_context_is_unknown(byline, host, overflow):
    host.script = [*work(5), overflow, Turn("The gist."), Turn("Done.")]
    assert byline.run("Go")["answer"] == "Done."
    assert "The gist." in json.dumps(host.requests[-1])


def test_a_summary_that_overflows_too_is_asked_for_with_less(byline, host):
    host.script = [*work(5), TOO_LONG, TOO_LONG, Turn("The gist."), Turn("Done.")]
    assert byline.run("Go")["answer"] == "Done."
    refused, taken = (len(json.dumps(it)) for it in host.requests[-3:-1])
    assert taken < 0.7 * refused


def test_summaries_that_always_overflow_end(byline, host):
    host.script, host.improvise = work(5), lambda _: TOO_LONG
    assert "exceeds max length" in byline.run("Go", status=1)["error"]
    assert len(host.requests) == 10
