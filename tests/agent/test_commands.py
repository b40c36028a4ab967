"""What `bash`, `start` and `process` tell the model, in the real sandbox."""

import re

import pytest

from byline.agent.details import CommandEnded
from byline.server import events
from tests.doubles import call

pytestmark = pytest.mark.slow

LATE_SERVER = "sleep 2; exec python3 -m http.server 8123"
FETCH = (
    "python3 -c 'import urllib.request as r; print(r.urlopen(\"http://localhost:8123\").status)'"
)


async def test_a_timeout_shortens_or_lengthens_a_commands_time(harness, byline):
    byline.configure("[limits]\ncommand_seconds = 1")
    happened = await harness.do(
        "sleep 30",
        call("bash", command="sleep 1.5; echo whole", timeout=30),
        call("bash", command="sleep 30", timeout=2),
    )
    usual, longer, shorter = happened.results
    assert "time limit of 1 s" in usual and "longer timeout" in usual
    assert longer == "whole"
    assert "time limit of 2 s" in shorter


async def test_cut_output_is_whole_in_the_file_that_the_result_names(harness):
    first = await harness.do("seq 100000")
    assert "\n50000\n" not in first.results[0]
    (path,) = re.findall(r"is in (\S+)\.\]", first.results[0])
    again = [f"wc -l <{path}", call("read", path=path, offset=50000, limit=1)]
    counted, read = (await harness.do(*again, session=first.session)).results
    assert counted == "100000" and "50000" in read


async def test_output_is_shown_while_the_command_runs(harness):
    happened = await harness.do("echo early; sleep 1; exit 3")
    (output,), (result,) = happened.of(events.OutputEvent), happened.of(events.ResultEvent)
    assert (output.call_id, output.text) == (result.call.id, "early\n")
    assert result.details == CommandEnded(3)


async def test_start_waits_for_its_port_even_with_nobody_to_allow_a_forward(harness):
    happened = await harness.do(call("start", command=LATE_SERVER, port=8123), FETCH)
    assert "Port 8123 is ready" in happened.results[0] and "No forward" in happened.results[0]
    assert happened.results[1] == "200"
    assert (await harness.detail(happened.session)).processes[0].url is None


async def test_a_port_that_an_earlier_process_has_is_not_called_ready(harness):
    starts = (call("start", command=it, port=8123) for it in (LATE_SERVER, "sleep 60"))
    first, second = (await harness.do(*starts)).results
    assert "is ready" in first
    assert "is ready" not in second and "earlier process" in second


async def test_a_server_that_dies_is_reported_with_its_last_words(harness):
    (result,) = (await harness.do(call("start", command="echo oops; exit 1", port=8123))).results
    assert "has ended" in result and "Nothing is listening" in result and "oops" in result


async def test_a_process_takes_input_until_it_is_closed(harness):
    script = 'while read -r name; do echo "Hello, $name"; done; echo closed'
    happened = await harness.do(
        call("start", command=script),
        call("process", number=1, input="Ada\n"),
        call("process", number=1, input="\x04", wait=30),
        call("process", number=1, input="late\n"),
    )
    _, greeted, ended, late = happened.results
    assert "is running" in greeted and "Hello, Ada" in greeted
    assert "has ended" in ended and "closed" in ended
    assert "input is closed" in late
