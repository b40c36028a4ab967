import os
import time
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec.structs import replace as changed

from byline.agent.entries import Sources
from byline.agent.tools.tracing import with_scratch_sources
from byline.core.config.settings import Limits, PrivacySettings
from byline.core.errors import BylineError
from byline.sandbox.backends.base import Unconfined
from byline.sandbox.backends.seatbelt import arguments
from byline.sandbox.backends.vm.share import build_share
from byline.sandbox.boundary import Boundary, Denied
from byline.sandbox.scratch import Scratch
from byline.sandbox.workspace import Sandbox
from tests.sandbox import toolchain


@pytest.fixture
def scratch(home):
    made = Scratch(home.scratch, "session")
    made.prepare([])
    return made


def sandbox_of(boundary, scratch, backend):
    return Sandbox(scratch.attached(boundary, backend.name), backend, None, print, scratch)


@pytest.mark.slow
async def test_commands_and_file_tools_share_a_home_and_a_tmp_that_last(tool, workspace):
    await tool.bash(
        "echo one >/tmp/a; mkdir -p ~/.local/bin; cd ~/.local/bin; echo echo two >b; chmod +x b"
    )
    await tool("write", path="~/c", content="three\n")
    assert (await tool.bash("cat /tmp/a; b; cat ~/c")).text == "one\ntwo\nthree"
    assert "one" in (await tool("read", path="/tmp/a")).text
    assert "three" in (await tool("read", path="/sandbox/home/c")).text
    assert not any(workspace.iterdir())


@pytest.mark.slow
async def test_what_pip_and_npm_install_is_there_for_the_next_command(
    tool, workspace, cache, monkeypatch
):
    monkeypatch.setenv("CONDA_PREFIX", str((programs := toolchain.install(cache) / "bin").parent))
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    with zipfile.ZipFile(workspace / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "print('from pip')")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    (workspace / "package.json").write_text('{"name": "tiny", "version": "1.0.0", "bin": "a.js"}')
    (workspace / "a.js").write_text("#!/usr/bin/env node\nconsole.log('from npm')")
    installed = await tool.bash(
        "python3 -m pip install --no-index *.whl && npm install -g --offline --install-links ."
    )
    assert not installed.is_error, installed.text
    assert (await tool.bash("rm *; python3 -m tiny; tiny")).text == "from pip\nfrom npm"


@pytest.mark.slow
async def test_nothing_passes_from_a_private_session_to_an_ordinary_one(tool):
    tool.private = True
    assert not (await tool.bash("echo secret | tee /tmp/a ~/a")).is_error
    tool.private = False
    assert "secret" not in (await tool.bash("cat /tmp/a ~/a")).text


@pytest.mark.slow
async def test_a_copy_does_not_outlive_the_marking_of_its_file(tool, workspace):
    (workspace / "tax.txt").write_text("the secret")
    assert not (await tool.bash("tar cf /tmp/all.tar .")).is_error
    tool.settings = changed(tool.settings, privacy=PrivacySettings(paths=("tax.txt",)))
    assert (await tool("read", path="/tmp/all.tar")).is_error
    await tool.bash("echo later >/tmp/b")
    assert (await tool.bash("cat /tmp/b")).text == "later"


@pytest.mark.slow
async def test_a_subagent_that_could_read_a_copy_may_have_seen_any_file(tool, workspace):
    await tool.bash("true")
    runtime, sources = tool.runtime, Sources(via="a shell command")
    assert await with_scratch_sources(sources, "child", runtime) == sources
    await tool.bash("echo x >/tmp/copy")
    assert str(workspace) in (await with_scratch_sources(sources, "child", runtime)).reach
    assert await with_scratch_sources(sources, runtime.session, runtime) == sources


@pytest.mark.slow
async def test_the_size_cap_stops_a_command_and_spares_what_it_can(tool):
    tool.settings = changed(tool.settings, limits=Limits(scratch_mb=2))
    await tool.bash("echo kept >~/a")
    result = await tool.bash("head -c 4M /dev/urandom >/tmp/big; sleep 600")
    assert "size limit" in result.text and "emptied the download caches and /tmp" in result.text
    assert (await tool.bash("cat ~/a; test ! -e /tmp/big")).text == "kept"


def test_a_link_in_tmp_leads_no_file_tool_to_the_host(scratch, workspace, tmp_path):
    sandbox = sandbox_of(Boundary(workspace), scratch, SimpleNamespace(name="bubblewrap"))
    (scratch.folder / "tmp/link").symlink_to(tmp_path)
    for name in ("/tmp/link/new", "~/../private.json", "/tmp/../etc/new"):
        with pytest.raises(Denied):
            sandbox.write(name, b"")


def test_where_tmp_does_not_last_the_file_tools_refuse_it(scratch, workspace):
    with pytest.raises(Denied):
        sandbox_of(Boundary(workspace), scratch, Unconfined()).write("/tmp/byline/a", b"")


def test_folders_that_are_long_unused_are_removed(scratch, home):
    Scratch(home.scratch, "second").prepare([])
    os.utime(scratch.folder, (0, time.time() - 15 * 86400))
    Scratch(home.scratch, "third").prepare([])
    assert sorted(os.listdir(home.scratch)) == ["second", "third"]


@pytest.mark.slow
async def test_plan_mode_lets_nothing_in_the_workspace_change(tool, scratch, workspace, backend):
    (workspace / "deep/fixed").mkdir(parents=True)
    boundary = Boundary(workspace, read_only=(workspace / "deep/fixed",), is_read_only=True)
    sandbox = sandbox_of(boundary, scratch, backend)
    outcome = await sandbox.run("touch a deep/a /tmp/a ~/a", tool.limits)
    assert outcome.output.count("Read-only file system") == 2
    assert sandbox.read("/tmp/a") == sandbox.read("~/a") == b""
    with pytest.raises(Denied, match="plan mode"):
        sandbox.write("a", b"")
    with pytest.raises(BylineError, match="plan mode"):
        await replace(sandbox, backend=Unconfined()).run("touch a", tool.limits)
    assert "--bind" not in build_share(boundary, []).mounts
    _, profile, *values = arguments(boundary, scratch.folder)
    assert profile.splitlines()[-1].startswith("(deny file-write* ")
    assert values[-1].endswith(f"={workspace}")
