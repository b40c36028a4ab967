"""Where version managers keep what they install, and which version a project wants."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from byline.sandbox.git.repositories import text_of


class VersionManager(NamedTuple):
    """The layout of one manager's folder. Only `installs` is shown to commands."""

    variable: str  # It names the folder, if that is not `usual`.
    usual: str  # From the home folder.
    installs: str
    versions: str  # A pattern for each version's prefix, in `installs`.
    tool: str = ""  # Empty if it installs several, each in a folder of its name.
    default: str = ""  # The file that names the default version.


class Version(NamedTuple):
    """One installed version of a tool."""

    name: str
    prefix: Path


_FNM = ("node-versions", "*/installation", "node")
MANAGERS = (
    VersionManager("PYENV_ROOT", ".pyenv", "versions", "*", "python", "version"),
    VersionManager("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ".", "*", "python"),
    VersionManager("NVM_DIR", ".nvm", "versions/node", "*", "node", "alias/default"),
    VersionManager("FNM_DIR", ".local/share/fnm", *_FNM),
    VersionManager("FNM_DIR", ".fnm", *_FNM),
    VersionManager("VOLTA_HOME", ".volta", "tools/image", "*/*"),
    VersionManager("ASDF_DATA_DIR", ".asdf", "installs", "*/*", default="../.tool-versions"),
    VersionManager("MISE_DATA_DIR", ".local/share/mise", "installs", "*/*"),
)
_PIN_FILES = {".python-version": "python", ".node-version": "node", ".nvmrc": "node"}
_SYNONYMS = {"nodejs": "node", "golang": "go"}


def root_of(variable: str, usual: str, environ: Mapping[str, str], home: Path) -> Path:
    named = Path(environ.get(variable, ""))
    return named if named.is_absolute() else home / usual


def installed(manager: VersionManager, installs: Path) -> dict[str, list[Version]]:
    """By tool, the newest first."""
    found: dict[str, list[Version]] = {}
    for prefix in installs.glob(manager.versions):
        if (prefix / "bin").is_dir():
            parts = prefix.relative_to(installs).parts
            tool, name = (manager.tool, parts[0]) if manager.tool else parts
            found.setdefault(_SYNONYMS.get(tool, tool), []).append(Version(name, prefix))
    return {tool: sorted(versions, key=_numbers, reverse=True) for tool, versions in found.items()}


def pins_of(workspace: Path) -> dict[str, str]:
    """By tool, the version that the project asks for. It only chooses among those installed."""
    pins: dict[str, str] = {}
    for folder in (workspace, *workspace.parents):
        here = dict(_named_in(folder / ".tool-versions", ""))
        for name, tool in _PIN_FILES.items():
            here |= _named_in(folder / name, tool)
        pins = here | pins
    return pins


def defaults_of(manager: VersionManager, root: Path) -> dict[str, str]:
    return dict(_named_in(root / manager.default, manager.tool)) if manager.default else {}


def matching(versions: list[Version], wanted: str | None) -> Version | None:
    """`3.12` matches `3.12.4` and `cpython-3.12.4-linux`, but not `3.1` or `3.120`."""
    if not wanted:
        return None
    start = re.compile(rf"(v|cpython-)?{re.escape(wanted.removeprefix('v'))}($|[.+-])")
    return next((version for version in versions if start.match(version.name)), None)


def _named_in(file: Path, tool: str) -> Iterator[tuple[str, str]]:
    """A file for one tool has just its version. Otherwise each line has a tool and a version."""
    lines = (line.partition("#")[0].split() for line in (text_of(file) or "").splitlines())
    for words in filter(None, lines):
        if tool:
            yield tool, words[0]
            return
        if len(words) > 1:
            yield _SYNONYMS.get(words[0], words[0]), words[1]


def _numbers(version: Version) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version.name)]
