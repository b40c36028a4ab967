import asyncio
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import aiohttp
import psutil
import pytest
from aiohttp import web

from byline.core.errors import BylineError
from byline.sandbox.backends.base import Unconfined
from byline.sandbox.backends.seatbelt import Seatbelt
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits
from tests.sandbox import toolchain
from tests.sandbox.network.rig import certificate, hello, rig
from tests.support import PATIENCE, descendants, eventually, is_gone

pytestmark = pytest.mark.slow

__all__ = ["certificate", "rig"]

LIMITS = CommandLimits(seconds=PATIENCE, memory_mb=1024, output=4000)


class Session:
    def __init__(self, backend, workspace, gate):
        self.backend, self.boundary = backend, Boundary(workspace)
        self.network = backend.network(gate)
        self.processes = []
        # Emulated, npm alone can take minutes.
        self.limits = replace(LIMITS, seconds=4 * PATIENCE) if backend.name == "vm" else LIMITS

    async def run(self, command, **limits):
        limits = replace(self.limits, **limits)
        return await self.backend.run(command, self.boundary, limits, self.network)

    async def output(self, command):
        outcome = await self.run(command)
        assert outcome.status == 0, outcome
        return outcome.output.strip()

    async def start(self, command, **limits):
        limits = replace(self.limits, **limits)
        self.processes.append(
            await self.backend.start(command, self.boundary, limits, self.network)
        )
        return self.processes[-1]

    async def serve(self, port, address="127.0.0.1"):
        (self.boundary.workspace / "index.html").write_text("the site")
        server = await self.start(f"python3 -u -m http.server -b {address} {port}")
        await printed(server, "Serving")
        return server

    async def close(self):
        for process in self.processes:
            await process.stop()
        await self.network.close()


async def printed(process, word):
    text = ""
    async with asyncio.timeout(PATIENCE):
        while word not in (text := text + process.read()):
            assert process.outcome is None, text
            await process.wait(0.02)
    return text


async def page(url):
    async with aiohttp.request("GET", url) as reply:
        return await reply.text()


@pytest.fixture
def sessions(confiner, workspace, rig):
    def begin(gate):
        made = Session(confiner, workspace, gate)
        rig.stack.push_async_callback(made.close)
        return made

    return begin


@pytest.fixture
def session(sessions, rig):
    return sessions(rig.gate)


@pytest.fixture
async def site(rig, tmp_path):
    """A folder, and the address at which it is served over TLS."""

    async def send(request):
        return web.FileResponse(tmp_path / "site" / request.path.lstrip("/"))

    (tmp_path / "site").mkdir()
    return tmp_path / "site", f"https://listed.test:{await rig.serve(send, tls=True)}"


@pytest.fixture(scope="session")
def prefix(cache):
    return toolchain.install(cache)


@pytest.fixture
def with_toolchain(prefix, session):
    session.boundary = replace(session.boundary, mounts=(prefix,), programs=(prefix / "bin",))
    return session


@pytest.mark.vm
async def test_curl_works_through_the_gate(session, rig, site):
    (site[0] / "big").write_bytes(data := os.urandom(5 << 20))
    await session.output(f"curl -sSO {site[1]}/big")
    assert (session.boundary.workspace / "big").read_bytes() == data
    assert await session.output(f"curl -sS approved.test:{await rig.serve(hello)}") == "hello"
    assert [attempt.reason for attempt in rig.attempts] == ["listed", "approved"]


async def test_git_works_through_the_gate(session, site, git, tmp_path):
    git("init", "source", cwd=tmp_path)
    git("commit", "--allow-empty", "-m", "The first", cwd=tmp_path / "source")
    git("clone", "--bare", tmp_path / "source", site[0] / "a.git")
    git("update-server-info", cwd=site[0] / "a.git")
    command = f"git clone -q {site[1]}/a.git && git -C a log --format=%s"
    assert await session.output(command) == "The first"


async def test_pip_works_through_the_gate(with_toolchain, site):
    folder, url = site
    name = "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr("tiny.py", "print('imported')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    (folder / "links.html").write_text(f'<a href="{name}">{name}</a>')
    pip = f"python3 -m pip install --disable-pip-version-check --no-index -f {url}/links.html"
    output = await with_toolchain.output(f"{pip} -t lib tiny && cd lib && python3 -m tiny")
    assert output.endswith("imported")


async def test_npm_and_node_work_through_the_gate(with_toolchain, site):
    folder, url = site
    manifest = {"name": "tiny", "version": "1.0.0"}
    code = f"fetch('{url}/tiny').then(r => r.json()).then(j => console.log('got', j.name))"
    with tarfile.open(folder / "tiny.tgz", "w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": code}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/tiny.tgz"}}}
    (folder / "tiny").write_text(json.dumps({"name": "tiny", "versions": versions}))
    npm = f"npm install --no-audit --no-fund --no-update-notifier --registry {url}"
    assert "got tiny" in await with_toolchain.output(f"{npm} tiny && node -e 'require(\"tiny\")'")


async def test_an_unlisted_host_is_refused_and_logged(session, rig):
    port = await rig.serve(hello)
    assert "[network] allow" in await session.output(f"curl -sS other.test:{port}")
    assert "403" in (await session.run(f"curl -sS https://other.test:{port}")).output
    assert [(attempt.host, attempt.allowed) for attempt in rig.attempts] == [
        ("other.test", False)
    ] * 2
    assert not rig.requests


@pytest.mark.parametrize("gated", [True, False])
async def test_there_is_no_direct_way_out(sessions, rig, gated, kind):
    session = sessions(rig.gate if gated else None)
    outcome = await session.run(f"curl -sS 127.0.0.1:{await rig.serve(hello)}")
    assert outcome.status == 7 and not rig.requests
    assert await session.output("grep -o '^ *[a-z0-9]*:' /proc/net/dev") == "lo:"
    assert (
        await session.output("cat /proc/[0-9]*/cmdline | grep -ac 'netns_help[e]r' || true") == "0"
    )
    if kind == "bubblewrap":  # In a virtual machine, a command is root.
        assert await session.output("grep CapEff /proc/self/status") == f"CapEff:\t{0:016}"
    assert (await session.output("ls /proc/self/fd")).split() == ["0", "1", "2", "3"]
    assert ("proxy" in await session.output("env")) == gated
    assert session.network.problem is None


async def test_the_time_limit_stands_still_while_the_user_is_asked(session, rig):
    rig.answer = lambda host: asyncio.sleep(2.5, True)
    outcome = await session.run(f"curl -sS a.test:{await rig.serve(hello)}; sleep 600", seconds=2)
    assert (outcome.output, outcome.stopped_for) == ("hello", "the time limit of 2 s")


async def test_a_localhost_is_shared_within_a_session_only(sessions):
    one, other = sessions(None), sessions(None)
    await one.serve(8000)
    assert await one.output("curl -sS localhost:8000") == "the site"
    assert (await other.run("curl -sS localhost:8000")).status == 7


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
async def test_a_server_is_forwarded_and_stopped(session, address):
    if address == "::1" and "lo" not in (await session.run("cat /proc/net/if_inet6")).output:
        address = "127.0.0.1"  # This kernel has no IPv6.
    with socket.create_server(("127.0.0.2", 0)) as spare:
        port = spare.getsockname()[1]
    server = await session.serve(port, address)
    url = await session.network.forward(port)
    assert url == await session.network.forward(port) == f"http://127.0.0.2:{port}/"
    assert await asyncio.gather(*(page(url) for _ in range(4))) == ["the site"] * 4
    await printed(server, "GET /")
    await server.stop()
    assert "Serving" in server.outcome.output
    with pytest.raises(aiohttp.ClientError):
        await page(url)
    await session.network.close()
    assert not descendants(os.getpid(), "netns_helper.py")
    socket.create_server(("127.0.0.2", port)).close()
    with pytest.raises(BylineError, match="closed"):
        await session.network.forward(port)


@pytest.mark.vm
async def test_a_port_that_is_taken_is_forwarded_from_another(session):
    with socket.create_server(("127.0.0.2", 0)) as taken:
        await session.serve(port := taken.getsockname()[1])
        assert await page(await session.network.forward(port)) == "the site"


async def test_a_background_process_is_read_piece_by_piece_and_has_no_time_limit(session):
    script = (
        r"printf 'caf\303'; until [ -e go ]; do sleep .02; done; printf '\251'; seq 9999; exit 3"
    )
    process = await session.start(script, seconds=0.01)
    assert await printed(process, "caf") == "caf"
    await process.wait(0.3)
    assert (process.outcome, process.read()) == (None, "")
    await session.run("touch go")
    await process.wait(PATIENCE)
    text = process.read()
    assert text.startswith("é1\n") and text.endswith("9999\n") and len(text) < 4100
    assert (process.outcome.status, process.outcome.stopped_for) == (3, None)


async def test_the_memory_limit_holds_in_the_background(session):
    hog = "python3 -c 'import time; x = b\"x\" * (80 << 20); time.sleep(600)'"
    process = await session.start(f"{hog} & {hog}", memory_mb=128)
    await process.wait(PATIENCE)
    assert process.outcome.stopped_for == "the memory limit of 128 MB"


async def test_a_cancelled_command_leaves_nothing(session):
    running = asyncio.create_task(session.run("flock held sh -c 'touch begun; sleep 600'"))
    await session.run("until [ -e begun ]; do sleep .02; done")
    running.cancel()
    await asyncio.wait([running])
    assert (await session.run("flock -n held true")).status == 0


@pytest.mark.bubblewrap_only
async def test_the_network_is_made_again_if_its_helper_is_killed(session, rig):
    await session.run("true")
    outer, helper = descendants(os.getpid(), "netns_helper.py")
    assert set(helper.environ()) <= {"PWD"}
    helper.kill()
    await asyncio.to_thread(eventually, lambda: not outer.is_running())
    await asyncio.sleep(0.05)
    assert await session.output(f"curl -sS listed.test:{await rig.serve(hello)}") == "hello"


@pytest.mark.bubblewrap_only
async def test_commands_run_with_no_network_if_it_cannot_be_joined(
    session, rig, tmp_path, monkeypatch
):
    (tmp_path / "nsenter").write_text("#!/bin/sh\necho not permitted >&2; exit 1")
    (tmp_path / "nsenter").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (await session.run(f"curl -sS 127.0.0.1:{await rig.serve(hello)}")).status == 7
    assert not descendants(os.getpid(), "netns_helper.py")
    with pytest.raises(BylineError, match="has no network: not permitted"):
        await session.network.forward(8000)


def test_nothing_survives_kill_9(backend, workspace):
    script = f"""
import asyncio, pathlib
from byline.sandbox.boundary import Boundary
from byline.sandbox.process import CommandLimits
from byline.sandbox.backends.bubblewrap import Bubblewrap
async def main():
    backend, boundary = Bubblewrap({backend.program!r}), Boundary(pathlib.Path({str(workspace)!r}))
    command = "setsid sleep 600 & touch begun; sleep 600"
    network = backend.network(None)
    process = await backend.start(command, boundary, {LIMITS}, network)
    await process.wait(600)
asyncio.run(main())"""
    with subprocess.Popen([sys.executable, "-c", script]) as byline:
        try:
            eventually((workspace / "begun").exists)
            assert descendants(byline.pid, "netns_helper.py")
            family = psutil.Process(byline.pid).children(recursive=True)
        finally:
            byline.kill()
    eventually(lambda: all(map(is_gone, family)))


async def test_a_mount_is_read_only_and_what_is_hidden_in_it_stays_hidden(session, tmp_path):
    tools, private = tmp_path / "tools", tmp_path / "private"
    for path in (tools / "token", tools / "keys" / "key", private / "tools" / "note"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the secret")
    (tools / "ls").write_text("#!/bin/sh\necho mine")
    (tools / "ls").chmod(0o755)
    hidden = (tools / "token", tools / "keys", private)
    # The last holds the workspace, which must stay writable.
    for mounts in ((tools, private / "tools", tmp_path / "absent"), (tmp_path,)):
        session.boundary = replace(
            session.boundary, mounts=mounts, programs=(tools,), hidden=hidden
        )
        assert await session.output("touch made && ls") == "mine"
        assert "Read-only" in (await session.run(f"touch {tools}/new")).output
        assert "the secret" not in (await session.run(f"grep -r secret {tmp_path}")).output


async def test_many_hidden_paths_leave_no_mark_in_the_workspace(session, workspace):
    files = [workspace / f"{number}.txt" for number in range(300)]
    for file in files:
        file.write_text("the secret")
    absent = (workspace / "absent", workspace / "no" / "such")
    session.boundary = Boundary(workspace, (*files, *absent), mounts=(workspace / "tools",))
    assert await session.output("grep -rs secret .; echo ran") == "ran"
    assert set(workspace.iterdir()) == set(files)


async def test_a_certificate_file_in_the_workspace_cannot_be_made_to_show_another(
    session, workspace, tmp_path, monkeypatch
):
    (tmp_path / "outside").write_text("the secret")
    monkeypatch.setenv("SSL_CERT_FILE", str(workspace / "ca.pem"))
    await session.output(f"ln -s {tmp_path}/outside ca.pem")
    assert "No such file" in (await session.run("cat $SSL_CERT_FILE")).output


@pytest.mark.parametrize("other", [Unconfined(), Seatbelt()], ids=lambda it: it.name)
async def test_other_back_ends_say_what_they_cannot_do(other, rig):
    network = other.network(rig.gate)
    with pytest.raises(BylineError, match="need the bubblewrap"):
        await other.start("true", Boundary(Path("/")), LIMITS, network)
    with pytest.raises(BylineError, match="network"):
        await network.forward(8000)


async def test_an_unconfined_command_is_refused_where_there_must_be_no_way_out(workspace):
    with pytest.raises(BylineError, match="cannot be kept off the network"):
        await Session(Unconfined(), workspace, None).run("true")
