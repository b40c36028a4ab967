"""Finding the toolchains on this machine. It runs no program, and is done once for each turn."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from byline.sandbox.boundary import Boundary, PathSet, Toolchains
from byline.sandbox.git.repositories import real_path, text_of
from byline.sandbox.toolchains import managers
from byline.sandbox.toolchains.credentials import credentials_in, credentials_of_own_python
from byline.sandbox.toolchains.managers import root_of

_is_system = PathSet(("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"), exact=True)
_CONDAS = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", "/opt/conda")
_MOST_LINKS = 40


def find_toolchains(boundary: Boundary, environ: Mapping[str, str], home: Path) -> Toolchains:
    search = _Search(boundary, environ, home)
    for step in (search.managed, search.conda, search.rust, search.go, search.others, search.venv):
        with suppress(OSError):  # Such as a folder of another user's.
            step()
    return search.result()


class _Search:
    def __init__(self, boundary: Boundary, environ: Mapping[str, str], home: Path) -> None:
        self._boundary, self._environ, self._home = boundary, environ, home
        self._mounts: list[Path] = []
        self._links: dict[Path, Path] = {}
        self._blanked: list[Path] = []
        self._empty: list[Path] = []
        self._variables: dict[str, str] = {}
        # Folders for PATH: the project's choice, the user's default, and whatever else there is.
        self._pinned: list[Path] = []
        self._defaults: list[Path] = []
        self._spare: list[Path] = []

    def managed(self) -> None:
        pins = managers.pins_of(self._boundary.workspace)
        for manager in managers.MANAGERS:
            root = self._root(manager.variable, manager.usual)
            if not managers.installed(manager, root / manager.installs):
                continue
            if not (installs := self._mount(root / manager.installs)):
                continue
            defaults = managers.defaults_of(manager, root)
            for tool, versions in managers.installed(manager, installs).items():
                for version in versions:
                    self._blanked += credentials_in(version.prefix)
                    self._spare.append(version.prefix / "bin")
                if pinned := managers.matching(versions, pins.get(tool)):
                    self._pinned.append(pinned.prefix / "bin")
                elif default := managers.matching(versions, defaults.get(tool)):
                    self._defaults.append(default.prefix / "bin")

    def conda(self) -> None:
        roots = [self._home / name for name in _CONDAS]
        roots += [self._root(name, _CONDAS[0]) for name in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX")]
        roots.append(self._root("CONDA_EXE", f"{_CONDAS[0]}/bin/conda").parent.parent)
        for root in dict.fromkeys([*roots, *self._home.glob(".conda/envs/*")]):
            if (root / "conda-meta").is_dir() and (prefix := self._mount(root)):
                self._blanked += credentials_in(prefix)
                self._spare += [prefix / "condabin", prefix / "bin"]

    def rust(self) -> None:
        rustup = self._root("RUSTUP_HOME", ".rustup")
        if self._mount(rustup / "toolchains"):
            self._mount(rustup / "settings.toml")
            self._variables["RUSTUP_HOME"] = str(rustup)
            self._empty += [real_path(rustup) / it for it in ("update-hashes", "downloads", "tmp")]
        # The rest of cargo's folder has its credentials, so commands get one of their own.
        if programs := self._mount(self._root("CARGO_HOME", ".cargo") / "bin"):
            self._defaults.append(programs)

    def go(self) -> None:
        roots = [self._root("GOROOT", "/usr/local/go")]
        if program := self._which("go"):
            roots.insert(0, real_path(program).parent.parent)
        for root in roots:
            is_go = (root / "bin/go").is_file() and (root / "pkg/tool").is_dir()
            if is_go and (prefix := self._mount(root)):
                self._blanked += credentials_in(prefix)
                self._defaults.append(prefix / "bin")

    def others(self) -> None:
        if programs := self._mount(self._root("BUN_INSTALL", ".bun") / "bin"):
            self._defaults.append(programs)
        for name in ("uv", "uvx", "micromamba"):  # Alone, since the user's scripts lie beside them.
            program = self._which(name) or self._home / ".local/bin" / name
            if _is_compiled(program) and self._mount(program):
                self._spare.append(program.parent)

    def venv(self) -> None:
        """A command can point this anywhere, so no more is shown than a Python's own files."""
        for named in _pythons_of_venvs(self._boundary.workspace):
            python, links = _follow(named)
            prefix = python.parent.parent
            libraries = [path.parent for path in prefix.glob("lib/python3*/os.py")]
            if not (python.name.startswith("python") and _is_compiled(python) and libraries):
                continue
            if not PathSet(self._mounts)(python) and not _is_system(python):
                for path in (python, *libraries, *prefix.glob("lib/lib*.so*")):
                    self._mount(path)
                self._blanked += [library / "site-packages" for library in libraries]
            self._links |= {it: to for it, to in links.items() if not self._is_writable(it)}

    def result(self) -> Toolchains:
        found = set(self._mounts)
        mounts = sorted(it for it in found if found.isdisjoint(it.parents) and not _is_system(it))
        is_mounted = PathSet(mounts, exact=True)
        links = [
            (it, to) for it, to in self._links.items() if not (is_mounted(it) or _is_system(it))
        ]
        blanked = set(map(real_path, [*self._blanked, *credentials_of_own_python()]))
        blanked = {it for it in blanked if is_mounted(it) and not self._is_writable(it)}
        on_path = filter(is_mounted, map(real_path, self._path()))
        first = _folders([*self._pinned, *on_path, *self._defaults])
        return Toolchains(
            tuple(mounts),
            tuple(sorted(links)),
            tuple(sorted(it for it in blanked if it.exists() and blanked.isdisjoint(it.parents))),
            first,
            _folders(it for it in self._spare if it not in first),
            tuple(self._variables.items()),
            tuple(self._empty),
        )

    def _mount(self, path: Path) -> Path | None:
        """Returns its real path, unless it is missing or may not be shown."""
        real, links = _follow(path)
        if not real.exists() or real_path(self._home).is_relative_to(real):
            return None
        if self._boundary.hides(real) or any(map(self._is_writable, (real, *links))):
            return None
        self._mounts.append(real)
        self._links |= links
        return real

    def _is_writable(self, path: Path) -> bool:
        return path.is_relative_to(self._boundary.workspace)

    def _root(self, variable: str, usual: str) -> Path:
        return root_of(variable, usual, self._environ, self._home)

    def _path(self) -> list[Path]:
        folders = map(Path, self._environ.get("PATH", "").split(os.pathsep))
        return [folder for folder in folders if folder.is_absolute()]

    def _which(self, program: str) -> Path | None:
        outside = (str(it) for it in self._path() if not self._is_writable(real_path(it)))
        found = shutil.which(program, path=os.pathsep.join(outside))
        return Path(found) if found else None


def _pythons_of_venvs(workspace: Path) -> Iterator[Path]:
    for venv in (workspace / ".venv", workspace / "venv"):
        yield venv / "bin/python"
        # One that has a copy of the program finds its library from here.
        if home := re.search(r"(?m)^home *= *(/[^\0\n]*)$", text_of(venv / "pyvenv.cfg") or ""):
            yield Path(home[1], "python3")


def _follow(path: Path) -> tuple[Path, dict[Path, Path]]:
    """The real path, and each link on the way to it with its target."""
    here, waiting, links = Path("/"), list(path.parts), dict[Path, Path]()
    hops = 0
    while waiting:
        here = Path(os.path.normpath(here / waiting.pop(0)))
        if os.path.islink(here) and (hops := hops + 1) <= _MOST_LINKS:
            links[here] = here.readlink()
            waiting[:0] = links[here].parts
            here = here.parent
    return (here, links) if hops <= _MOST_LINKS else (path, {})


def _is_compiled(program: Path) -> bool:
    """A script would need its manager, and may hold the user's settings."""
    if not (os.path.isfile(program) and os.access(program, os.X_OK | os.R_OK)):
        return False
    with program.open("rb") as file:
        return file.read(2) != b"#!"


def _folders(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(filter(os.path.isdir, paths)))
