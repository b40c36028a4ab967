"""Installing an extra at first use, with the real pip, in an environment of its own."""

import os
import socket
import subprocess
import sys
import sysconfig
import threading
import venv
import zipfile
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest

from byline.agent.tools.browser import tool
from byline.core.config import Settings
from byline.core.conversation import Notice
from byline.core.errors import BylineError
from byline.core.system import extras
from byline.interfaces.cli.admin.checks import CHECKS

USE = """
from byline.core.system import extras
extras.require("conda")
import tqdm
print(tqdm.version)
"""
STOP = """
import asyncio, sys
from byline.core.system import extras
async def main():
    installing = asyncio.create_task(extras.provide("conda"))
    await asyncio.to_thread(sys.stdin.read)
    installing.cancel()
asyncio.run(main())
"""


def wheel(folder, name, version):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as file:
        file.writestr(f"{name}/__init__.py", f"version = '{version}'")
        file.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        file.writestr(f"{info}/RECORD", "")


@pytest.fixture
def site(tmp_path):
    """Of a Byline whose extra `conda` is tqdm."""
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    for name in ("pip", "msgspec"):
        (site / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    (site / "byline").symlink_to(Path(extras.__file__).parents[2])
    (site / "byline-1.dist-info").mkdir()
    (site / "byline-1.dist-info/METADATA").write_text(
        "Name: byline\nVersion: 1\nRequires-Dist: tqdm>=1; extra == 'conda'"
    )
    return site


@pytest.fixture
def index():
    """A package index that does not listen yet, and the settings that send pip to it."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(60)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/simple"
        yield server, {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": url, "PIP_TIMEOUT": "600"}


@pytest.mark.slow
def test_a_failure_names_a_command_and_the_next_use_installs_the_pinned_version(site, tmp_path):
    (wheels := tmp_path / "wheels").mkdir()
    env = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}

    def use():
        command = [tmp_path / "venv/bin/python", "-c", USE]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    said = use().stderr
    assert "index lacks one" in said and "/venv/bin/python -m pip install 'tqdm>=1'" in said
    for version in (pinned := metadata.version("tqdm"), "999"):
        wheel(wheels, "tqdm", version)
    first, second = use(), use()
    assert first.stdout == second.stdout == f"{pinned}\n"
    assert "Unpacking" in first.stderr and not second.stderr
    assert not [*site.glob(".byline-staging-*")]


@pytest.mark.slow
def test_with_no_network_the_error_says_so(site, index, tmp_path):
    command = [tmp_path / "venv/bin/python", "-c", USE]
    said = subprocess.run(command, env=index[1], capture_output=True, text=True).stderr
    assert "could not reach its package index" in said and "conflicting" not in said


@pytest.mark.slow
@pytest.mark.parametrize("is_killed", [True, False])
def test_a_stalled_download_holds_up_no_exit_and_ends_with_byline(site, index, tmp_path, is_killed):
    server, env = index
    server.listen()
    command = [tmp_path / "venv/bin/python", "-c", STOP]
    with (
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE) as byline,
        server.accept()[0] as pip,
    ):
        byline.kill() if is_killed else byline.stdin.close()
        assert byline.wait(60) == (-9 if is_killed else 0)
        pip.settimeout(60)
        while pip.recv(4096):  # Until pip has gone.
            pass


async def test_progress_and_failure_reach_the_event_loop(monkeypatch):
    def require(extra, tell):
        tell(Notice("Installing"))
        raise BylineError("No room.")

    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    monkeypatch.setattr(extras, "require", require)
    told = []
    with pytest.raises(BylineError, match="No room"):
        await extras.provide("voice", lambda _: told.append(threading.current_thread()))
    assert told == [threading.current_thread()]


async def test_the_browser_is_neither_offered_nor_installed_where_it_cannot_run(monkeypatch):
    monkeypatch.setattr(tool, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(extras, "provide", pytest.fail)
    toolset = tool.BrowserTools(SimpleNamespace(settings=Settings()))
    await toolset.install()
    assert not (await toolset.offer(None)).tools
    with pytest.raises(BylineError, match="needs Linux"):
        toolset.use()


def test_what_is_installed_keeps_its_version():
    pins = "# A note\nnumpy==2.1\npy-rattler==0.30 ; os_name == 'posix'\ntyping-extensions==4.1"
    assert extras.constraints(pins, {"numpy": "2.9", "Typing_Extensions": "4.9"}) == [
        "py-rattler==0.30 ; os_name == 'posix'",
        "numpy==2.9",
        "typing-extensions==4.9",
    ]


def test_a_read_only_installation_gets_one_command(monkeypatch, home):
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    monkeypatch.setattr(extras, "can_install", lambda: False)
    with pytest.raises(BylineError, match=r"is read-only\. .* 'xllamacpp>=\S+'$") as raised:
        extras.require("local")
    assert f"{sys.executable} -m pip install 'gguf" in str(raised.value)
    home.root.mkdir(parents=True, exist_ok=True)
    home.config.write_text('default = "local/smollm3-3b"')
    with pytest.raises(BylineError, match="is read-only"):
        CHECKS["model"](home)
