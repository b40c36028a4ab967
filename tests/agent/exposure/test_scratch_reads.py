"""What `seen` says of text that reached a model through the sandbox's /tmp."""

import asyncio
import json

import pytest

from tests.doubles import call

pytestmark = pytest.mark.slow

READERS = {"read": call("read", path="/tmp/log"), "bash": "cat /tmp/log"}


@pytest.mark.parametrize("reader", READERS)
async def test_the_log_of_a_background_process_may_hold_any_file(
    harness, byline, workspace, reader
):
    sums = harness.put("sums.txt", "The sum that was owed for last year is 4,321.\n")
    later = "until [ -e go ]; do sleep 0.05; done; rev sums.* >/tmp/log; touch done"
    session = (await harness.do(call("start", command=later))).session
    (workspace / "go").touch()
    async with asyncio.timeout(30):
        while not (workspace / "done").exists():
            await asyncio.sleep(0.05)
    assert "123,4" in (await harness.do(READERS[reader], session=session)).results[0]
    rows = map(json.loads, byline("seen", sums, "--json").stdout.splitlines())
    assert "possible" in [row["exposure"] for row in rows]
