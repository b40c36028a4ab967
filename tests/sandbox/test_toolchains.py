import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from byline.sandbox.boundary import Boundary
from byline.sandbox.toolchains.search import find_toolchains


@pytest.fixture
def user(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def program(path, says):
    put(path, f"#!/bin/sh\necho {says}\n")


@pytest.mark.slow
async def test_toolchains_are_on_the_path_read_only_and_without_credentials(tool, user, workspace):
    for version in ("3.9.1", "3.12.4", "3.13.0"):
        program(user / f".pyenv/versions/{version}/bin/python", version)
    for version in ("v20.1.0", "v22.2.0"):
        program(user / f".nvm/versions/node/{version}/bin/node", version)
    put(user / ".pyenv/version", "3.9.1\n")
    put(workspace / ".python-version", "3.12\n")
    put(user / ".nvm/alias/default", "20\n")
    program(user / ".cargo/bin/cargo", "$(cd $RUSTUP_HOME/update-hashes && ls ../toolchains)")
    program(user / ".rustup/toolchains/stable/bin/rustc", "rustc")
    program(user / "miniforge3/condabin/conda", "conda")
    for secret in (
        ".cargo/credentials.toml", ".npmrc", ".nvm/versions/node/v20.1.0/etc/npmrc",
        ".pyenv/versions/3.9.1/pip.conf", "miniforge3/.condarc", "miniforge3/pkgs/urls.txt",
        "miniforge3/conda-meta/state", "miniforge3/envs/a/.condarc",
        ".local/share/uv/credentials/credentials.toml",
    ):  # fmt: skip
        put(user / secret, "hunter2")
    result = await tool.bash(f"python; node; cargo; conda; grep -r hunter2 {user}; true")
    assert result.text == "3.12.4\nv20.1.0\nstable\nconda"
    assert str(user / ".pyenv/versions") in result.sources.reach
    assert (await tool.bash(f"touch {user}/.cargo/bin/new")).is_error


@pytest.mark.slow
async def test_a_venv_finds_its_python_wherever_that_is(tool, user, workspace):
    (user / "python").symlink_to(Path(sys.executable).resolve())
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    (workspace / ".venv/bin/python").unlink()
    (workspace / ".venv/bin/python").symlink_to(user / "python")
    result = await tool.bash(".venv/bin/python -c 'import sys, json, zlib; print(sys.prefix)'")
    assert result.text == str(workspace / ".venv")


def test_a_venv_that_a_command_made_shows_nothing_but_a_python(user, workspace):
    (user / "secrets/bin").mkdir(parents=True)
    shutil.copy("/bin/true", user / "secrets/bin/python")
    put(user / "secrets/key")
    (workspace / ".venv/bin").mkdir(parents=True)
    (workspace / ".venv/bin/python").symlink_to(user / "secrets/bin/python")

    def mounts():
        found = find_toolchains(Boundary(workspace), {}, user).mounts
        return [str(it.relative_to(user)) for it in found if it.is_relative_to(user)]

    assert mounts() == []
    put(user / "secrets/lib/python3.12/os.py")
    assert mounts() == ["secrets/bin/python", "secrets/lib/python3.12"]


def test_no_toolchain_is_reached_through_the_workspace(user, workspace, tmp_path):
    program(tmp_path / "elsewhere/bin/cargo", "cargo")
    (workspace / "link").symlink_to(tmp_path / "elsewhere")

    def is_found(cargo_home):
        found = find_toolchains(Boundary(workspace), {"CARGO_HOME": str(cargo_home)}, user)
        return tmp_path / "elsewhere/bin" in found.mounts

    assert is_found(tmp_path / "elsewhere")
    assert not is_found(workspace / "link")


def test_where_byline_was_installed_from_is_not_shown(user, workspace, monkeypatch):
    prefix = user / ".pyenv/versions/3.12.4"
    program(prefix / "bin/python", "")
    origin = prefix / "lib/python3.12/site-packages/byline-1.dist-info/direct_url.json"
    put(origin, '{"url": "https://token@example.com/byline.git"}')
    monkeypatch.setattr(sys, "prefix", str(prefix))
    assert origin in find_toolchains(Boundary(workspace), {}, user).blanked
