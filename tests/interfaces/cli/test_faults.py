"""Each fault gives a plain message, a closed receipt and a conversation that goes on."""

import json
import resource
import signal
import socket

import pytest
from PIL import Image

from tests.doubles import ONE_OF_EACH_DIALECT, Turn, bash, call, refusal
from tests.support import descendants, eventually, is_gone

pytestmark = pytest.mark.slow


def goes_on(byline, double):
    double.script = [Turn("Recovered.")]
    assert byline.run("--continue")["answer"] == "Recovered."
    assert double.rejections == []
    byline("verify")


def statuses(byline):
    return [receipt["status"] for receipt in byline.rows("receipts")]


@pytest.mark.parametrize("kind", ONE_OF_EACH_DIALECT)
def test_a_cut_stream_does_not_lose_the_conversation(byline, lane, kind):
    double = lane(kind)
    byline.without_retries()
    double.script = [Turn("Half an ans", cut=True)]
    done = byline("run", "Go", "--model", double.name, status=1)
    assert done.stdout.startswith("Half an ans\n")
    assert "cut off before its end" in done.stderr
    goes_on(byline, double)
    assert double.returned[-1] == []
    assert statuses(byline) == ["error", "ok"]


def test_a_missing_key_sends_nothing_and_says_how_to_add_it(byline, lane):
    double = lane()
    del byline.env[double.variable]
    report = byline.run("Go", "--model", double.name, status=1)
    assert (
        report["error"]
        == "Lane anthropic has no key. Run `byline keys set anthropic`, or set ANTHROPIC_SECRET."
    )
    assert double.requests == []
    byline("keys", "set", "anthropic", input=double.key)
    goes_on(byline, double)
    assert statuses(byline) == ["refused", "ok"]


def test_an_unreachable_provider_is_named_in_the_error(byline):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        byline.configure(f'[lanes.lab]\nkind = "chat"\nbase_url = "{url}"')
        report = byline.run("Go", "--model", "lab/x", status=1)
    assert report["error"] == f"lab/x failed: cannot reach {url}: Connection refused."
    assert report["bylines"][0]["error_kind"] == "unreachable"


def test_a_model_that_the_provider_lacks_gets_a_suggestion(byline, lane):
    lane()
    error = byline.run("Go", "--model", "anthropic/claude-hiaku-4-5", status=1)["error"]
    assert "(HTTP 404)" in error
    assert "Did you mean anthropic/claude-haiku-4-5?" in error


def test_a_redirect_is_not_followed(byline, lane):
    double, elsewhere = lane(), lane(name="elsewhere")
    double.script = [Turn(raw=(307, {"location": elsewhere.url + elsewhere.path}, ""))]
    assert "not followed" in byline.run("Go", "--model", double.name, status=1)["error"]
    assert elsewhere.requests == elsewhere.rejections == []


@pytest.mark.fresh
def test_a_store_that_cannot_grow(byline, lane):
    double = lane()
    double.script = [Turn("Fine."), Turn("x" * 400_000)]
    byline.run("Go", "--model", double.name)

    def limit_file_size():  # Writes fail as on a full disk, which only root could arrange.
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert (
        "disk is probably full"
        in byline("run", "More", "--continue", status=1, preexec_fn=limit_file_size).stderr
    )
    goes_on(byline, double)
    assert "Fine." in json.dumps(double.requests[-1])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_the_model_speaks(byline, lane, how):
    double = lane()
    double.script = [Turn("So far\n", stall=True)]
    run = byline.start("run", "Go", "--model", double.name)
    assert run.stdout.readline() == "So far\n"
    assert "in use by process" in byline("run", "Me too", "--continue", status=1).stderr
    run.send_signal(how)
    assert "1 cancelled" in run.communicate()[0]
    assert run.returncode == 130
    eventually(double.client_left.is_set)
    goes_on(byline, double)


def test_kill_9_in_a_tool_never_runs_it_twice(byline, lane, workspace):
    double = lane()
    calls = [
        call("bash", command="echo x >>count; sleep 600"),
        call("write", path="second", content=""),
    ]
    double.script = [Turn(calls=calls)]
    run = byline.start("run", "Go", "--model", double.name)
    eventually((workspace / "count").exists)
    family = descendants(run.pid)
    run.kill()
    eventually(lambda: all(map(is_gone, family)))
    goes_on(byline, double)
    assert (workspace / "count").read_text() == "x\n"
    assert (workspace / "second").exists()
    assert "This call was interrupted" in json.dumps(double.requests[-1])


def test_a_new_task_after_a_crash_runs_none_of_the_old_calls(byline, lane, workspace):
    double = lane()
    double.script = [
        Turn(calls=[*bash("touch begun; sleep 600").calls, *bash("touch second").calls]),
        Turn("OK"),
    ]
    run = byline.start("run", "Go", "--model", double.name)
    eventually((workspace / "begun").exists)
    run.kill()
    run.wait()
    assert byline.run("Never mind", "--continue")["answer"] == "OK"
    assert not (workspace / "second").exists()


def test_what_a_killed_private_command_wrote_is_private(byline, lane, workspace):
    cloud, own = lane(), lane("ollama", "own", "first_party = true")
    own.script = [bash("echo heron >copy; touch begun; sleep 600")]
    run = byline.start("run", "Go", "--private", "--model", own.name)
    eventually((workspace / "begun").exists)
    family = descendants(run.pid)
    run.kill()
    eventually(lambda: all(map(is_gone, family)))
    cloud.script = [bash("cat copy"), Turn("Nothing.")]
    assert "private" in byline("run", "Go", "--attach", "copy", status=2).stderr
    byline.run("Go", "--model", cloud.name)
    assert (workspace / "copy").read_text() == "heron\n"
    assert "heron" not in json.dumps(cloud.requests)


def test_a_half_written_entry_costs_only_itself(byline, lane):
    # Row 25 of the known faults.
    double = lane()
    double.script = [bash("expr 6 \\* 1117"), Turn("So far\n", stall=True)]
    run = byline.start("run", "Go", "--model", double.name)
    eventually(lambda: len(double.requests) == 2)
    (proxy,) = descendants(run.pid, "byline.proxy")
    proxy.suspend()  # Or it would notice that it is alone, and tidy up.
    run.kill()
    run.wait()
    proxy.kill()
    eventually(lambda: is_gone(proxy))
    log = byline.home.database.with_name(f"{byline.home.database.name}-wal")
    last_frame = log.read_bytes()[-4120:]
    with log.open("ab") as file:
        file.write(last_frame[:2000])
    goes_on(byline, double)
    assert double.requests[-1]["messages"] == double.requests[1]["messages"]
    assert "6702" in json.dumps(double.requests[-1]["messages"][-1])


def test_a_misspelt_first_model_does_not_pass_the_bill_to_its_fallback(byline, lane):
    # Row 22 of the known faults.
    first, second = lane(), lane("openai")
    second.script = [Turn("From the fallback.")]
    route = '[routes.{}]\nmodels = ["{}", "' + second.name + '"]'
    byline.configure(route.format("slip", "anthropic/claude-opsu-4-8"))
    done = byline("run", "Go", "--model", "slip", status=1)
    assert f"Did you mean {first.name}" in done.stderr
    byline.configure(route.format("lane", "antropic/claude-opus-4-8"))
    assert "antropic" in byline("run", "Go", "--model", "lane", status=2).stderr
    assert second.requests == []


def test_kill_9_of_the_proxy(byline, lane):
    double = lane()
    double.script = [Turn("So far\n", stall=True)]
    run = byline.start("run", "Go", "--model", double.name)
    run.stdout.readline()
    descendants(run.pid, "byline.proxy")[0].kill()
    assert "The proxy stopped" in run.communicate()[1]
    assert statuses(byline) == ["open"]
    byline("verify")
    goes_on(byline, double)
    assert statuses(byline) == ["interrupted", "ok"]


def test_an_image_that_the_provider_refuses(byline, lane, workspace):
    Image.new("RGB", (4, 4)).save(workspace / "a.png")
    double = lane()
    refused = refusal(400, "This model takes only text")
    double.script = [Turn(calls=[call("read", path="a.png")]), refused]
    byline.run("Go", "--model", double.name, status=1)
    goes_on(byline, double)
    assert ["base64" in json.dumps(request) for request in double.requests] == [False, True, False]


def test_a_request_that_failed_is_not_passed_off_as_part_of_the_next(byline, lane):
    double = lane("moonshot")
    byline.without_retries()
    double.script = [Turn(raw=(500, {}, "Oops")), Turn("Listed.")]
    byline("chat", "--model", double.name, input="Delete it\n/tmp is full, why?\n", status=1)
    assert double.requests[-1]["messages"][-1]["content"].split("\n\n") == [
        "Delete it",
        "[That request was stopped. Go on with it only if the next message asks you to.]",
        "/tmp is full, why?",
    ]


def test_input_that_would_be_ignored_is_pointed_out(byline):
    assert (
        "Standard input is ignored" in byline("run", "Go", "-m", "x", input="data", status=2).stderr
    )
