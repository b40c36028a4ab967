"""Against real servers. Each takes a second to start, so a test follows one through a story."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from yarl import URL

from byline.core.errors import BylineError
from tests.support import PATIENCE, descendants, eventually, is_gone

pytestmark = pytest.mark.slow

TOKEN = "tok-4f9a/1c+77"


@pytest.fixture
def unused_proxy():
    """Refuses every connection, and so fails a test that sends loopback traffic through it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


async def until_history_is(rig, wanted):
    async with asyncio.timeout(PATIENCE):
        while (await rig.call("t__history")).text != wanted:
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("transport", ["stdio", "http", "old http", "sse"])
async def test_each_transport_lists_calls_cancels_and_keeps_secrets(
    rig, serve, transport, monkeypatch, caplog, unused_proxy
):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("MINE", TOKEN)
    monkeypatch.setenv("http_proxy", unused_proxy)
    monkeypatch.setenv("no_proxy", "")
    if transport == "stdio":
        rig.configure(t=rig.local(SERVER_TOKEN="${MINE}"))
    else:
        old = "1" * ("old" in transport)
        url = serve(transport.split()[-1], SERVER_TOKEN=TOKEN, SERVER_OLD=old).url
        rig.configure(
            t={"url": url, "headers": {"Authorization": "Bearer ${MINE}"}}, bad={"url": url}
        )

    tools = await rig.tools()
    assert len(tools) == 9, rig.warnings  # On three pages.
    assert tools["t__add"].local is (transport == "stdio")
    assert ["401" in warning for warning in rig.warnings] == [True] * (transport != "stdio")
    sums = await asyncio.gather(*(rig.call("t__add", a=n, b=1) for n in range(3)))
    assert [result.text for result in sums] == ["1", "2", "3"]
    assert (await rig.call("t__read_file", path="/no/such/file")).is_error
    picture = await rig.call("t__picture", size=2**20)
    assert (picture.text, picture.images) == ("[note://one]\nA note.", [bytes(2**20)])

    with pytest.raises(BylineError, match=r"did not answer in 0\.5 s"):
        await rig.call("t__hang", seconds=0.5)
    await until_history_is(rig, "hanging cancelled")
    hanging = asyncio.create_task(rig.call("t__hang"))
    await until_history_is(rig, "hanging cancelled hanging")
    hanging.cancel()
    await until_history_is(rig, "hanging cancelled hanging cancelled")

    shown = json.loads((await rig.call("t__show_environment")).text)
    assert (shown["SERVER_TOKEN"], shown["http_proxy"]) == ("[secret]", unused_proxy)
    assert tools["t__show_environment"].offered.description == "Show the environment. [secret]"
    with pytest.raises(BylineError, match="lost during the call") as raised:
        await rig.call("t__crash")
    assert ("Crashing with [secret]" in str(raised.value)) is (transport == "stdio")
    kept = "".join(path.read_text() for path in rig.home.root.glob("connectors/*"))
    assert "Add two numbers" in kept
    assert TOKEN not in f"{kept} {caplog.text} {raised.value} {rig.warnings}"


async def test_a_server_is_restarted_if_it_died_but_no_call_is_repeated(rig, workspace):
    rig.configure(t=rig.local(SERVER_OLD="1"))
    with pytest.raises(BylineError, match="may have had its effect"):
        await rig.shell("echo once >> calls; kill -9 $PPID")
    assert await rig.shell("cat calls") == "once\n"
    for what in ("sampling", "roots"):
        assert "not supported" in (await rig.call("t__ask", what=what)).text

    processes = descendants(os.getpid(), "server.py")
    processes[-1].kill()
    await asyncio.to_thread(eventually, lambda: all(map(is_gone, processes)))
    assert (await rig.call("t__add", a=1, b=2)).text == "3"


async def test_a_forgotten_session_is_made_again(rig, serve):
    first = serve("http", SERVER_OLD="1")
    rig.configure(t={"url": first.url})
    assert (await rig.call("t__add", a=1, b=1)).text == "2"
    first.kill()
    first.wait()
    second = serve("http", str(URL(first.url).port), SERVER_OLD="1")
    assert (await rig.call("t__add", a=1, b=2)).text == "3"
    second.kill()
    second.wait()
    with pytest.raises(BylineError, match="could not be reached: Connection refused"):
        await rig.call("t__add", a=1, b=3)


async def test_hung_and_broken_servers_cost_only_themselves_and_only_once(rig, workspace, caplog):
    def script(text, **more):
        return {"command": "sh", "args": ["-c", text], "env": {"TOKEN": TOKEN}, "cwd": ".", **more}

    rig.configure(
        hung=script("echo start >> starts; cat > /dev/null", timeout=1),
        broken=script("echo $TOKEN; seq 100000 >&2; echo bad token $TOKEN >&2"),
        missing={"command": "no-such-program"},
        malformed={"command": 7},
        t=rig.local(),
    )
    assert {tool.server for tool in (await rig.tools()).values()} == {"t"}
    said = {warning.split()[1]: warning for warning in rig.warnings}
    assert said.keys() == {"hung", "broken", "missing", "malformed"}
    assert "no answer in 1 s" in said["hung"]
    assert said["broken"].endswith("100000\n  bad token [secret]")
    assert "no-such-program" in said["missing"]
    assert "command" in said["malformed"] and "did not start" not in said["malformed"]
    assert TOKEN not in caplog.text

    later = type(rig)(rig.access, rig.sandbox)
    assert await later.tools() == await later.tools() == await rig.tools()
    assert sorted(later.warnings) == sorted(rig.warnings)
    assert (workspace / "starts").read_text() == "start\n"
    age(rig, 600)
    await rig.tools()
    assert (workspace / "starts").read_text() == "start\n" * 2


async def test_a_refresh_asks_again_at_once(rig, workspace):
    rig.configure(t={"command": "sh", "args": ["-c", "echo >> starts"], "cwd": "."})
    for refresh, starts in ((False, 1), (False, 1), (True, 2)):
        await rig.tools(refresh=refresh)
        assert len((workspace / "starts").read_text()) == starts


def age(rig, seconds):
    for path in rig.home.root.glob("connectors/*"):
        os.utime(path, (time.time() - seconds,) * 2)


async def test_a_cached_list_needs_neither_the_server_nor_the_sdk(rig, workspace):
    entry = rig.local()
    script = 'echo >> starts; exec "$0" "$@"'
    words = ["-c", script, entry["command"], *entry["args"]]
    rig.configure(t=entry | {"command": "sh", "args": words})

    async def starts():
        assert len(await rig.tools()) == 9
        await rig.connectors.close()
        assert not descendants(os.getpid(), "server.py")
        return len((workspace / "starts").read_text())

    await asyncio.gather(rig.tools(), rig.tools())
    assert await starts() == 1
    session = f"""
import asyncio, sys
from pathlib import Path
from byline.agent.mcp.access import Access
from byline.core.config import Home, Settings
from byline.agent.mcp import Connectors, ConnectorSandbox
connectors = Connectors(Access(Home(Path({str(rig.home.root)!r}), Path()), Settings(), None), print)
tools = asyncio.run(connectors.tools(ConnectorSandbox(None, Path(), (), ())))
print(len(tools), "mcp" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", session], cwd=workspace) == b"9 False\n"
    age(rig, 23 * 3600)
    assert await starts() == 1
    age(rig, 25 * 3600)
    assert await starts() == 2


async def test_closing_stops_a_server_that_is_still_starting_and_blames_nobody(rig, workspace):
    rig.configure(t={"command": "sh", "args": ["-c", "touch started; cat > /dev/null"], "cwd": "."})
    asking = asyncio.create_task(rig.tools())
    await asyncio.to_thread(eventually, (workspace / "started").exists)
    await asyncio.gather(rig.connectors.close(), rig.connectors.close())
    assert await asking == {}
    assert not descendants(os.getpid(), "touch started")
    assert not list(rig.home.root.glob("connectors/*"))


async def test_a_local_server_runs_unconfined_only_by_choice(rig):
    before = list(rig.home.root.iterdir())
    assert (await rig.tools(), list(rig.home.root.iterdir())) == ({}, before)
    rig.configure(t=rig.local())
    rig.sandbox = replace(rig.sandbox, program=None)
    assert "mcpServers" in await rig.shell(f"cat {rig.home.root}/mcp.json")
    tool = (await rig.tools())["t__add"]

    rig.sandbox = None
    assert await rig.tools() == {}
    assert "no sandbox" in rig.warnings[0]
    with pytest.raises(BylineError, match="no sandbox"):
        await rig.connectors.call(tool, {"a": 1, "b": 1}, None, 60)
