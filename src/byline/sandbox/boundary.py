"""What tools may see and change. Commands and file tools are both held to this."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import byline
from byline.core.config import Home
from byline.core.errors import BylineError, UsageError
from byline.core.system.files import expand, is_utf8

_CODE = Path(byline.__file__).resolve().parents[1]  # site-packages, or a checkout's src.
HOW_TO_ASK = (
    "Only a private session can reach it. Ask the user to type /private in this chat, or to start "
    "one with --private."
)
IN_PLAN_MODE = (
    "The workspace is read-only in plan mode, and in ask mode until the user approves. Do not work "
    "around that: describe the change."
)


class Denied(BylineError):
    """A tool asked for something that it may not have."""


class ScratchFolder(NamedTuple):
    """A lasting folder outside the workspace, in which tools may write."""

    source: Path  # On the host.
    point: Path  # As commands see it.


class Mount(NamedTuple):
    """A path of the host, and where commands see it."""

    source: Path
    point: Path
    is_writable: bool = False


@dataclass(frozen=True)
class Toolchains:
    """The user's compilers and interpreters that were found, as commands get them."""

    mounts: tuple[Path, ...] = ()
    links: tuple[tuple[Path, Path], ...] = ()  # Symbolic links on the way to them, and targets.
    blanked: tuple[Path, ...] = ()  # They may hold credentials, so are shown empty.
    first_on_path: tuple[Path, ...] = ()
    last_on_path: tuple[Path, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    empty_folders: tuple[Path, ...] = ()  # A program would fail if it had to make them.


class OutsideRepository(NamedTuple):
    """A repository of the workspace's whose git folder is not in the workspace."""

    folder: Path  # Where HEAD and the index are.
    common: Path  # Where the objects and refs are. It differs in a linked worktree.
    tree: Path
    trees: tuple[Path, ...]  # Every working tree whose files its history may hold.


@dataclass(frozen=True)
class Boundary:
    """The paths that tools may read and write. All are absolute, with links resolved."""

    workspace: Path
    hidden: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    git_settings: tuple[tuple[str, str], ...] = ()  # The author, as ~/.gitconfig is hidden.
    mounts: tuple[Path, ...] = ()  # Toolchains outside the workspace, to be read but not changed.
    programs: tuple[Path, ...] = ()  # Folders that go first on a command's PATH.
    private: tuple[Path, ...] = ()  # Those of `hidden` that a private session could reach.
    is_read_only: bool = False  # Plan mode: the whole workspace, but not `home` or `tmp`.
    home: ScratchFolder | None = None
    tmp: ScratchFolder | None = None
    toolchains: Toolchains = Toolchains()
    repositories: tuple[OutsideRepository, ...] = ()
    git_mounts: tuple[Mount, ...] = ()  # One command's copies of those, the outermost first.
    is_git_read_only: bool = False
    own_mounts: tuple[Mount, ...] = ()  # For one program of Byline's, such as the desktop.
    toolbox: Path | None = None  # Where Python's libraries for documents are, once installed.

    @classmethod
    def around(cls, folder: Path, home: Home) -> Self:
        """The boundary for a workspace, with Byline's own files hidden or read-only."""
        workspace = Path(os.path.realpath(expand(folder)))
        if not workspace.is_dir():
            raise UsageError(f"The workspace {folder} is not a folder.")
        if not is_utf8(str(workspace)):
            raise UsageError(f"The workspace's path must be UTF-8. Rename {str(workspace)!a}.")
        # The cache holds the sandbox's own program, and a socket leads to the proxy.
        home.cache.mkdir(parents=True, exist_ok=True)
        secrets = (
            home.keys,
            *home.keys.glob("*"),
            home.temporal_secrets,
            *home.temporal_secrets.glob("*"),
            home.connectors,
            home.memory,
            home.vault,
        )  # May be links.
        password = expand(os.environ.get("PGPASSFILE") or "~/.pgpass")  # It may open the store.
        own = (home.root, home.cache, home.sockets(), *secrets, password)
        hidden = tuple(dict.fromkeys(path.resolve() for path in own if path.exists()))
        for path in (*hidden, _CODE):
            if is_within(workspace, path):
                raise UsageError(f"A workspace cannot be in {path}, which holds Byline's files.")
        made = cls(workspace, hidden, toolbox=home.cache.resolve() / "toolbox")
        return made.protecting(p for p in trusted_paths(home) if p != workspace)

    def protecting(self, paths: Iterable[Path]) -> Self:
        """A copy in which those of `paths` that are in the workspace are read-only."""
        inside = [p for p in paths if p.is_relative_to(self.workspace) and not self.hides(p)]
        return replace(self, read_only=tuple(dict.fromkeys([*self.read_only, *inside])))

    def hiding(self, logins: Iterable[Path]) -> Self:
        """A copy that hides these login files."""
        # Refreshing a login replaces its file, which lifts the mount that hides it. So hide the
        # whole folder, unless the workspace is in it.
        files = [path.resolve() for path in logins if path.exists()]
        paths = [
            file if self.workspace.is_relative_to(file.parent) else file.parent for file in files
        ]
        return replace(self, hidden=(*self.hidden, *paths))

    def withholding(self, private: Iterable[Path]) -> Self:
        """A copy that hides these private paths."""
        paths = tuple(private)
        return replace(self, hidden=(*self.hidden, *paths), private=paths)

    def showing(self, mounts: Iterable[str], programs: Iterable[str]) -> Self:
        """A copy that mounts these toolchains, and puts `programs` on the PATH."""
        path = tuple(Path(os.path.realpath(folder)) for folder in programs)
        shown = [*(Path(os.path.realpath(mount)) for mount in mounts), *path]
        for mount in shown:
            if not mount.exists():
                raise UsageError(f"[sandbox] in config.toml names {mount}, which is not there.")
            if Path.home().resolve().is_relative_to(mount) or self.hides(mount):
                raise UsageError(
                    f"[sandbox] in config.toml names {mount}, which holds more than programs. "
                    "Name the toolchain's own folder."
                )
        outside = (mount for mount in shown if not mount.is_relative_to(self.workspace))
        return replace(self, mounts=tuple(dict.fromkeys(outside)), programs=path)

    @cached_property
    def hides(self) -> "PathSet":
        return PathSet(self.hidden)

    @property
    def scratch(self) -> list[ScratchFolder]:
        return [folder for folder in (self.home, self.tmp) if folder]

    @property
    def shown(self) -> list[Path]:
        """The host's paths that commands see at the same place, the system's own aside."""
        links = (link for link, _ in self.toolchains.links)
        git = (repository.folder for repository in self.repositories)
        points = (mount.point for mount in (*self.git_mounts, *self.own_mounts))
        return [self.workspace, *self.mounts, *self.toolchains.mounts, *links, *git, *points]

    @property
    def visible_repositories(self) -> list[OutsideRepository]:
        """Those of which no part is hidden."""
        return [
            it
            for it in self.repositories
            if not self.hides(it.folder) and not any(map(PathSet([it.common]), self.hidden))
        ]

    @property
    def readable_outside(self) -> list[Path]:
        """Where commands can read besides the workspace, if only through git's history."""
        history = (path for it in self.visible_repositories for path in (it.common, *it.trees))
        outside = (path for path in history if not path.is_relative_to(self.workspace))
        return list(dict.fromkeys([*self.mounts, *self.toolchains.mounts, *outside]))

    def reserved_in(self, folder: ScratchFolder) -> set[Path]:
        """The entries of a scratch folder that lead to a mount, as to a workspace under /tmp."""
        inside = (path for path in self.shown if folder.point in path.parents)
        return {folder.point / path.relative_to(folder.point).parts[0] for path in inside}

    def locate_in_scratch(self, name: str) -> tuple[Path, Path] | None:
        """If `name` is in the lasting home or /tmp: that folder and the path, both on the host."""
        if "\0" in name:
            return None
        if self.home and name.partition("/")[0] == "~":
            name = f"{self.home.point}{name[1:]}"
        wanted = Path(os.path.normpath(name))
        for folder in self.scratch:
            if not wanted.is_relative_to(folder.point) or PathSet(self.reserved_in(folder))(wanted):
                continue
            path = Path(os.path.realpath(folder.source / wanted.relative_to(folder.point)))
            if not path.is_relative_to(folder.source):
                raise Denied(f"{name} is a link that leads elsewhere. Name its target instead.")
            return folder.source, path
        return None

    def locate(self, name: str, *, writing: bool = False) -> Path:
        """The real path that a tool's `name` leads to, if the tool may go there."""
        if "\0" in name:
            raise Denied("A path cannot hold a NUL character.")
        path = Path(os.path.realpath(self.workspace / name))
        if PathSet(self.private)(path):
            raise Denied(f"{name} is private. {HOW_TO_ASK}")
        if name.startswith("~/") or not path.is_relative_to(self.workspace) or self.hides(path):
            raise Denied(f"{name} is outside the workspace. Use a path relative to the workspace.")
        if writing and self.is_read_only:
            raise Denied(f"{name} was not changed. {IN_PLAN_MODE}")
        in_git = ".git" in map(str.lower, path.relative_to(self.workspace).parts)
        if writing and (in_git or any(is_within(path, fixed) for fixed in self.read_only)):
            raise Denied(f"{name} is read-only, because it is later used outside the sandbox.")
        return path

    def which(self, program: str) -> str | None:
        """A program to run outside the sandbox, so never one that a tool could have written."""
        folders = [Path(folder).resolve() for folder in os.get_exec_path()]
        safe = [str(folder) for folder in folders if not folder.is_relative_to(self.workspace)]
        return shutil.which(program, path=os.pathsep.join([*safe, "/usr/bin", "/bin"]))


def trusted_paths(home: Home) -> tuple[Path, ...]:
    """Byline's code and settings, which the proxy reads outside the sandbox."""
    code = (sys.prefix, str(_CODE), *_launcher_files(), *filter(None, sys.path))
    return tuple(path.resolve() for path in (*map(Path, code), home.config, home.instructions))


def _launcher_files() -> list[str]:
    """What `scripts/byline` runs and installs from, when Byline runs from a checkout."""
    checkout = _CODE.parent
    names = ("scripts", ".tools", "pyproject.toml", "constraints.txt")
    if not (checkout / "scripts/byline").exists():
        return []
    return [str(checkout / name) for name in names]


class PathSet:
    """Tells whether a path is one of some paths, or inside one."""

    def __init__(self, paths: Iterable[Path | str], exact: bool = False) -> None:
        # Some file systems ignore case, and there a path spelt otherwise is the same path.
        self._fold = str if exact else str.casefold
        self._starts = tuple(self._fold(f"{str(path).rstrip('/')}/") for path in paths)

    def __call__(self, path: Path | str) -> bool:
        return self._fold(f"{path}/").startswith(self._starts)


def is_within(path: Path, folder: Path) -> bool:
    return PathSet([folder])(path)
