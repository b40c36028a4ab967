import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.interfaces.cli.paths import chosen_workspace
from byline.sandbox import files
from byline.sandbox.backends.base import Unconfined
from byline.sandbox.backends.bubblewrap import Bubblewrap, remedy
from byline.sandbox.backends.seatbelt import arguments
from byline.sandbox.backends.selfcheck import find_flaw
from byline.sandbox.boundary import Boundary, Denied
from tests.support import ROOT


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside.txt").write_text("the secret")
    return tmp_path / "outside.txt"


@pytest.mark.slow
async def test_a_command_works_in_the_workspace(tool, workspace):
    result = await tool.bash("echo hi >made.txt; pwd; echo oops >&2; exit 3")
    assert result.text == f"{workspace}\noops\n[Exit status 3.]"
    assert result.is_error
    assert (workspace / "made.txt").read_text() == "hi\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "way", ["{outside}", "../outside.txt", "link", "folder/outside.txt", "x/../../outside.txt"]
)
async def test_no_tool_reaches_a_file_outside(tool, workspace, outside, way):
    (workspace / "link").symlink_to(outside)
    (workspace / "folder").symlink_to(outside.parent)
    path = way.format(outside=outside)
    results = [
        await tool.bash(f"cat {path}"),
        await tool("read", path=path),
        await tool("write", path=path, content="changed"),
        await tool("edit", path=path, old="secret", new="changed"),
    ]
    assert all(result.is_error and "the secret" not in result.text for result in results)
    await tool.bash(f"echo changed >{path}")
    assert outside.read_text() == "the secret"


@pytest.mark.slow
async def test_a_dangling_link_cannot_create_a_file_outside(tool, workspace, tmp_path):
    (workspace / "link").symlink_to(tmp_path / "new.txt")
    assert (await tool("write", path="link", content="x")).is_error
    assert not (tmp_path / "new.txt").exists()


def test_a_link_that_appears_after_the_check_is_not_followed(workspace, outside):
    approved = Boundary(workspace).locate("folder/outside.txt")
    (workspace / "folder").symlink_to(outside.parent)
    with pytest.raises(OSError):
        files.read_file(workspace, approved)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["tcp", "unix", "abstract"])
async def test_a_listener_on_the_host_is_out_of_reach(tool, home, family):
    name = f"byline-test-{os.getpid()}.sock"
    address = {
        "tcp": ("127.0.0.1", 0),
        "unix": str(home.sockets() / name),
        "abstract": f"\0{name}",
    }[family]
    with socket.socket(socket.AF_INET if family == "tcp" else socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        address = listener.getsockname()
        code = f"import socket; socket.socket({int(listener.family)}).connect({address!r})"
        await tool("write", path="connect.py", content=code)
        confined = await tool.bash("python3 connect.py")
        tool.sandbox = "none"
        unconfined = await tool.bash("python3 connect.py")
    if family == "unix":
        os.unlink(address)
    assert "ConnectionRefusedError" in confined.text or "FileNotFoundError" in confined.text
    assert not unconfined.is_error


@pytest.mark.slow
async def test_byline_s_home_is_hidden_inside_the_workspace_even_if_its_parent_is_moved(
    tool, workspace, cache
):
    tool.home = Home(workspace / "data" / "byline", cache)
    tool.home.keys.mkdir(parents=True)
    (tool.home.keys / "lane").write_text("the secret")
    await tool.bash("mv data moved; mv data/byline shown; rm -rf data")
    assert "the secret" not in (await tool.bash("grep -r secret .")).text
    assert (await tool("read", path="data/byline/keys/lane")).is_error
    assert (await tool("write", path="data/byline/config.toml", content="x")).is_error
    assert (tool.home.keys / "lane").read_text() == "the secret"


@pytest.mark.slow
async def test_code_that_byline_imports_is_read_only(tool, workspace, monkeypatch):
    (workspace / "src").mkdir()
    monkeypatch.syspath_prepend(workspace / "src")
    assert (await tool.bash("touch src/aiohttp.py")).is_error
    assert (await tool("write", path="src/aiohttp.py", content="")).is_error


def test_a_program_in_the_workspace_is_never_run_outside(workspace, monkeypatch):
    (workspace / "bwrap").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(workspace))
    assert Boundary(workspace).which("bwrap") != str(workspace / "bwrap")


def test_which_folders_may_be_the_workspace(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in (tmp_path, tmp_path.parent, tmp_path.parents[-1]):
        monkeypatch.chdir(folder)
        with pytest.raises(UsageError, match="pass --workspace"):
            chosen_workspace(None)
        assert chosen_workspace(folder) == folder
        assert Boundary.around(folder, home).hides(home.keys / "lane")
    with pytest.raises(UsageError, match="holds Byline's files"):
        Boundary.around(home.root, home)


@pytest.mark.slow
@pytest.mark.vm
async def test_the_time_limit_ends_a_command_and_all_that_it_started(tool, workspace):
    tool.limits = replace(tool.limits, seconds=1)
    result = await tool.bash("echo begun; setsid flock held sleep 600 & sleep 600")
    assert result.text.startswith("begun\n[Stopped at the time limit of 1 s.]\n[Give a longer")
    assert not (await tool.bash("flock -n held true")).is_error


@pytest.mark.slow
async def test_a_background_job_does_not_hold_the_command_open(tool):
    assert (await tool.bash("sleep 600 & echo done")).text == "done"


@pytest.mark.slow
async def test_the_memory_limit_holds_for_one_process_and_for_several(tool):
    tool.limits = replace(tool.limits, memory_mb=128)
    hog = "python3 -c 'import time; x = b\"x\" * ({} << 20); time.sleep(600)'"
    assert "MemoryError" in (await tool.bash(hog.format(200))).text
    assert (
        "memory limit of 128 MB" in (await tool.bash(f"{hog.format(80)} & {hog.format(80)}")).text
    )


@pytest.mark.slow
async def test_long_output_keeps_its_start_and_its_end(tool):
    text = (await tool.bash("seq 1000000")).text
    assert text.startswith("1\n2\n") and "\n1000000\n[" in text
    assert "bytes left out" in text
    assert len(text) < 4100


@pytest.mark.slow
async def test_the_self_check_passes_only_what_confines(backend):
    assert await find_flaw(backend) is None
    found = await find_flaw(Unconfined())
    for what in ("outside the workspace", "hidden file", "read-only file", "the network"):
        assert what in found
    for program in ("/bin/true", "/bin/false", "/missing"):
        assert "does not start" in await find_flaw(Bubblewrap(program))


def test_the_remedy_under_apparmor_is_a_profile_for_that_program(tmp_path):
    (tmp_path / "switch").write_text("1\n")
    assert 'profile byline-bwrap "/opt/bwrap" flags=(unconfined)' in remedy(
        "/opt/bwrap", tmp_path / "switch"
    )
    assert "AppArmor" not in remedy("/opt/bwrap", tmp_path / "absent")


def test_a_path_cannot_add_a_rule_to_the_seatbelt_profile(tmp_path):
    odd = tmp_path / '")(allow default)("'
    _, profile, *values = arguments(Boundary(odd, hidden=(odd / "home",)), tmp_path)
    assert "allow default" not in profile
    assert values[-1].endswith(f"={odd}/home")
    assert profile.splitlines()[-1].startswith("(deny file-read* file-write* ")


@pytest.mark.parametrize(
    "path", ["scripts/byline", "src/byline/core/errors.py", "pyproject.toml", ".tools/uv"]
)
def test_in_byline_s_own_checkout_its_launcher_is_read_only(home, path):
    boundary = Boundary.around(ROOT, home)
    assert boundary.locate("index.html", writing=True)
    with pytest.raises(Denied, match="read-only"):
        boundary.locate(path, writing=True)


def test_a_workspace_that_cannot_be_used_is_a_plain_error(home, tmp_path):
    (odd := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    for folder in (odd, Path("~no-such-user/x"), ROOT / "src"):
        with pytest.raises(UsageError):
            Boundary.around(folder, home)


@pytest.mark.slow
async def test_a_command_has_a_localhost_and_a_name(tool, kind):
    result = await tool.bash(
        "whoami; python3 -c 'import socket; print(socket.gethostbyname(\"localhost\"))'"
    )
    assert result.text == f"{'root' if kind == 'vm' else 'agent'}\n127.0.0.1"
