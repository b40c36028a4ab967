"""Installing an extra at first use, with the real pip, in an environment of its own."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from byline.core.errors import BylineError
from byline.core.system import extras

USE = """
from byline.core.system import extras
extras.require("conda")
import tqdm
print(tqdm.version)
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


@pytest.mark.slow
def test_a_failure_names_a_command_and_the_next_use_installs_the_pinned_version(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    for name in ("pip", "msgspec"):
        (site / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    (site / "byline").symlink_to(Path(extras.__file__).parents[2])
    (site / "byline-1.dist-info").mkdir()
    (site / "byline-1.dist-info/METADATA").write_text(
        "Name: byline\nVersion: 1\nRequires-Dist: tqdm>=1; extra == 'conda'"
    )
    (wheels := tmp_path / "wheels").mkdir()
    env = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}

    def use():
        command = [tmp_path / "venv/bin/python", "-c", USE]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    assert "/venv/bin/python -m pip install 'tqdm>=1'" in use().stderr
    for version in (pinned := metadata.version("tqdm"), "999"):
        wheel(wheels, "tqdm", version)
    first, second = use(), use()
    assert first.stdout == second.stdout == f"{pinned}\n"
    assert "Unpacking" in first.stderr and not second.stderr
    assert not [*site.glob(".byline-staging-*")]


def test_what_is_installed_keeps_its_version():
    pins = "# A note\nnumpy==2.1\npy-rattler==0.30 ; os_name == 'posix'\ntyping-extensions==4.1"
    assert extras.constraints(pins, {"numpy": "2.9", "Typing_Extensions": "4.9"}) == [
        "py-rattler==0.30 ; os_name == 'posix'",
        "numpy==2.9",
        "typing-extensions==4.9",
    ]


def test_a_read_only_installation_gets_one_command(monkeypatch):
    monkeypatch.setattr(extras, "is_installed", lambda _: False)
    monkeypatch.setattr(extras, "can_install", lambda: False)
    with pytest.raises(BylineError, match=r"is read-only\. .* 'xllamacpp>=\S+'$") as raised:
        extras.require("local")
    assert f"{sys.executable} -m pip install 'gguf" in str(raised.value)
