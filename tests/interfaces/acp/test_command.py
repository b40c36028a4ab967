"""The real command, with the SDK's client and with acpx, which shares no code with Byline."""

import asyncio
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.doubles import Turn, bash, call
from tests.interfaces.acp.editor import Editor
from tests.proxy import real_clients
from tests.support import COMMAND, PATIENCE

PINS = Path(__file__).with_name("npm")

pytestmark = pytest.mark.slow


@pytest.fixture
def acpx(byline, model, cache, forks, tmp_path):
    programs = real_clients.install(cache, PINS, "acpx")
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    env = byline.env | real_clients.OFFLINE | {"PATH": path, "HOME": str(tmp_path / "user")}
    agent = shlex.join([*forks.command(COMMAND), "acp"])

    def run(*arguments):
        return subprocess.run(
            [programs[0] / "acpx", "--agent", agent, *arguments],
            cwd=byline.workspace,
            env=env,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    return run


def test_acpx_runs_a_task_and_is_asked_for_permission(acpx, byline, model, workspace):
    calls = [
        call("plan", steps=["Write"]),
        call("write", path="a.txt", content="one\n"),
        call("schedule", task="Rest", at="2h"),
    ]
    model.script = [Turn(calls=calls), Turn("Written."), Turn(calls=calls[2:]), Turn("Denied.")]
    done = acpx("--approve-all", "exec", "Go")
    assert (done.returncode, "Error" in done.stderr) == (0, False), done.stderr
    assert "Written." in done.stdout and f"— {model.name}" in done.stdout
    assert (workspace / "a.txt").read_text() == "one\n"
    denied = acpx("--deny-all", "--format", "json", "exec", "Go")
    assert "did not allow" in denied.stdout and "end_turn" in denied.stdout
    assert len(byline.rows("schedules")) == 1


def test_every_package_of_acpx_is_pinned_and_names_no_registry():
    text = (PINS / "package-lock.json").read_text()
    packages = json.loads(text)["packages"]
    assert all("version" in it and "resolved" not in it for name, it in packages.items() if name)
    assert not re.search(r"localhost|127\.0\.0\.1", text)


@pytest.mark.parametrize("with_daemon", [False, True])
async def test_only_the_protocol_is_on_standard_output(byline, daemon, model, with_daemon):
    if with_daemon:
        await asyncio.to_thread(daemon.start)
        byline.env["OPENAI_API_KEY"] = "sk-more"  # So that the command has a warning to print.
    model.script = [bash("echo noise; cat"), Turn("Done.")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(*COMMAND, "acp", env=byline.env, **pipes)
    lines, copy = [], asyncio.StreamReader()

    async def tee():
        async for line in process.stdout:
            lines.append(line)
            copy.feed_data(line)
        copy.feed_eof()

    copying = asyncio.create_task(tee())
    process.stdin.write(b"not JSON\n")
    async with Editor(byline.workspace, copy, process.stdin) as editor:
        session = await editor.new()
        assert (await editor.say("Go")).stop_reason == "end_turn"
    process.stdin.close()
    log = (await process.stderr.read()).decode()
    await copying
    assert (await process.wait(), "Traceback" in log) == (0, False), log
    assert {json.loads(line)["jsonrpc"] for line in lines} == {"2.0"}
    assert ("lacks your OPENAI_API_KEY" in log) == with_daemon
    if with_daemon:
        with daemon.events(session) as stream:
            assert next(stream)["origin"] == "editor"


def test_a_person_who_starts_it_by_hand_is_told_what_it_is_for(byline):
    done = byline("acp", status=2, input=None, stdin=subprocess.DEVNULL)
    assert "for an editor" in done.stderr and done.stdout == ""
