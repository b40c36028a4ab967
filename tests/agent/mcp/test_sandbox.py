import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from tests.support import descendants, eventually, is_gone

pytestmark = pytest.mark.slow


async def test_a_server_has_the_users_files_but_not_hidden_ones(rig, tmp_path, workspace):
    private, code = tmp_path / "papers/private", tmp_path / "code"
    for folder in (private, code, workspace / "inner"):
        folder.mkdir(parents=True)
    (private / "diary").write_text("Dear diary")
    (tmp_path / "link").symlink_to(private)
    rig.configure(t=rig.local() | {"cwd": "inner"})
    assert await rig.shell(f"pwd; cat {private}/diary") == f"{workspace}/inner\nDear diary"

    hidden = (rig.home.root, tmp_path / "link", tmp_path / "absent")
    rig.sandbox = replace(rig.sandbox, hidden=hidden, read_only=(code, tmp_path / "absent"))
    for path in (private / "diary", rig.home.root / "mcp.json"):
        assert "No such file" in (await rig.call("t__read_file", path=str(path))).text
    assert "busy" in await rig.shell(f"mv {private.parent} {tmp_path}/moved")
    assert "Read-only" in await rig.shell(f"touch {code}/planted")
    assert await rig.shell(f"touch {private.parent}/mine") == ""
    assert sorted(os.listdir(private.parent)) == ["mine", "private"]


async def test_a_server_has_the_network_but_not_the_sessions_sockets(rig, tmp_path, monkeypatch):
    with (
        tempfile.TemporaryDirectory() as runtime,  # Short enough for a socket's path.
        socket.socket(socket.AF_UNIX) as bus,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        bus.bind(f"{runtime}/bus")
        (tmp_path / "serve").symlink_to("/bin/sh")
        Path(runtime, "bin").symlink_to(tmp_path)
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        monkeypatch.setenv("PATH", f"{runtime}/bin:{os.environ['PATH']}")
        rig.configure(t=rig.local())
        assert await rig.shell(f"ls -A {runtime}; serve -c 'echo found'") == "found\n"
        connect = f"import socket; socket.create_connection({listener.getsockname()}); print(1)"
        assert await rig.shell(f'{sys.executable} -c "{connect}"') == "1\n"


def test_a_server_cannot_read_bylines_environment_and_dies_with_it(rig, workspace):
    # It would outlive the end of its input, as would its child.
    entry = rig.local(SERVER_TOKEN="own-4f9a1c77", LD_LIBRARY_PATH="/opt/own")
    words = ["-c", 'sleep 600 & "$0" "$@"; sleep 600', entry["command"], *entry["args"]]
    rig.configure(t=entry | {"command": "sh", "args": words})
    session = f"""
import asyncio, json, uvloop
from pathlib import Path
from byline.agent.mcp.access import Access
from byline.core.config import Home, Settings
from byline.store import Database
from byline.store.db.async_store import AsyncStore
from byline.agent.mcp import Connectors, ConnectorSandbox
async def main():
    sandbox = ConnectorSandbox({rig.sandbox.program!r}, Path.cwd(), (), ())
    home = Home(Path({str(rig.home.root)!r}), Path())
    connectors = Connectors(Access(home, Settings(), AsyncStore(Database(home.database))), print)
    shell = next(tool for tool in await connectors.tools(sandbox) if tool.name == "shell")
    command = "cat /proc/[0-9]*/environ; grep CapEff /proc/self/status"
    result = await connectors.call(shell, {{"command": command}}, sandbox, 60)
    print(json.dumps(result.text), flush=True)
    await asyncio.sleep(600)
uvloop.run(main())
"""
    env = os.environ | {"PROVIDER_KEY": "sk-provider"}
    with subprocess.Popen(
        [sys.executable, "-c", session], cwd=workspace, env=env, stdout=subprocess.PIPE
    ) as parent:
        try:
            seen = json.loads(parent.stdout.readline())
            processes = descendants(parent.pid)
            lines = [" ".join(process.cmdline()) for process in processes]
            outside = psutil.Process(parent.pid).children()[0].environ()
        finally:
            parent.kill()
    assert "SERVER_TOKEN=[secret]" in seen and "sk-provider" not in seen
    assert "LD_LIBRARY_PATH=/opt/own" in seen and "LD_LIBRARY_PATH" not in outside
    assert seen.endswith("CapEff:\t0000000000000000\n")
    assert "sleep 600" in lines and "own-4f9a1c77" not in str(lines)
    eventually(lambda: all(map(is_gone, processes)))


async def test_a_server_runs_nothing_that_the_agent_could_have_planted(rig, workspace, monkeypatch):
    monkeypatch.setenv("PATH", f"{workspace / 'bin'}{os.pathsep}{os.defpath}")
    rig.configure(t=rig.local() | {"cwd": None})
    assert await rig.shell("pwd; echo $PATH") == f"{os.environ['HOME']}\n{os.defpath}\n"
