"""Finding the git repositories in a workspace, and the files that tell git what to run."""

import os
import re
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from byline.core.skipped_folders import SKIPPED_BY_GUARDS
from byline.sandbox.boundary import Boundary

_MOST_FOLDERS = 5000
# `commondir` would send git to another folder's config and hooks.
_SENSITIVE = ("hooks", "config", "config.worktree", "commondir")


class Repository(NamedTuple):
    """A git repository that is in or around the workspace."""

    folder: Path  # Where its config and hooks are.
    marker: Path  # What makes git look there: a `.git` of any sort, or a bare repository's HEAD.


class GitSetting(NamedTuple):
    """One value of git's config, and the file that sets it."""

    origin: Path
    key: str
    value: str


def find_repositories(boundary: Boundary) -> tuple[list[Repository], bool]:
    """The repositories in and around the workspace, and whether all of it was searched."""
    enclosing = next(filter(None, map(repository_at, boundary.workspace.parents)), None)
    found = [enclosing] if enclosing else []
    queue = deque([boundary.workspace, *(submodules(enclosing, boundary) if enclosing else ())])
    seen = set(boundary.hidden)
    while queue and len(seen) < _MOST_FOLDERS:
        if (folder := queue.popleft()) in seen:
            continue
        seen.add(folder)
        if repository := repository_at(folder):
            found.append(repository)
            # `git status` enters these wherever they are, so they go first.
            queue.extendleft(submodules(repository, boundary))
        is_git = folder.name == ".git" or _is_git_folder(folder)
        if is_git and folder.name != ".git":
            found.append(Repository(folder, folder / "HEAD"))
        skipped = ("objects", "refs", "logs") if is_git else SKIPPED_BY_GUARDS
        queue.extend(folder / name for name in _subfolders(folder) if name not in skipped)
    return found, not queue


def sensitive_paths(repository: Repository, boundary: Boundary) -> Iterator[Path]:
    folder, marker = repository
    if marker.name == ".git" and marker != folder:
        yield marker
    yield from (folder / name for name in _SENSITIVE)
    hook_folders = [folder / "hooks"]
    for origin, key, value in settings(folder, boundary):
        path = os.path.expanduser(value)
        if key == "core.hookspath":
            hooks = Path(os.path.normpath(marker.parent / path))
            # Husky points git at generated stubs, which run the scripts one folder up.
            hook_folders.append(hooks.parent if hooks.name == "_" else hooks)
        elif re.fullmatch(r"include(if\..*)?\.path", key):
            yield Path(os.path.normpath(origin.parent / path))
    for hooks in hook_folders:
        if hooks != boundary.workspace:
            yield hooks
            yield from (real_path(hook) for hook in entries_of(hooks) if os.path.islink(hook))


def settings(folder: Path, boundary: Boundary) -> list[GitSetting]:
    """The user's settings and then the repository's, so that the last of a key is in force."""
    words = _git(folder, boundary, "config", "--list", "--show-origin", "--null")
    return [
        GitSetting(Path(origin.removeprefix("file:")), *setting.partition("\n")[::2])
        for origin, setting in zip(words[::2], words[1::2], strict=False)
    ]


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def entries_of(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def text_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():  # Never a named pipe, which would block.
            with path.open("rb") as file:
                return os.fsdecode(file.read(2**20))
    return None


def _subfolders(folder: Path) -> list[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    return []


def repository_at(tree: Path) -> Repository | None:
    """`.git` is a folder, a link to one, or a file that names one, as in a worktree."""
    if not os.path.lexists(f"{tree}/.git"):
        return None
    marker = tree / ".git"
    if os.path.isdir(marker):
        return Repository(real_path(marker), marker)
    if named := re.match(r"gitdir: ([^\0]*?)[\r\n]*(\0|\Z)", text_of(marker) or ""):
        return Repository(real_path(tree / named[1]), marker)
    return None


def _is_git_folder(folder: Path) -> bool:
    """By git's own test, so that a project's ordinary `objects` folder is not mistaken."""
    if not os.path.lexists(head := f"{folder}/HEAD"):
        return False
    points = os.path.islink(head) or re.match(r"ref:|[0-9a-fA-F]{40}", text_of(Path(head)) or "")
    own = os.path.exists(folder / "objects") and os.path.exists(folder / "refs")
    return bool(points) and (own or os.path.exists(folder / "commondir"))


def submodules(repository: Repository, boundary: Boundary) -> list[Path]:
    listed = _git(repository.folder, boundary, "ls-files", "--stage", "-z")
    names = (line.partition("\t")[2] for line in listed if line.startswith("160000"))
    paths = (real_path(repository.marker.parent / name) for name in names)
    return [path for path in paths if path.is_relative_to(boundary.workspace)]


def _git(folder: Path, boundary: Boundary, *arguments: str) -> list[str]:
    return ask_git(folder, boundary, *arguments) or []


def ask_git(
    folder: Path,
    boundary: Boundary,
    *arguments: str,
    stdin: bytes | int = b"",
    index: Path | None = None,
    seconds: float = 5,
) -> list[str] | None:
    """Git's output, split at NULs, or None if it fails. Runs nothing from the repository.

    `stdin` is the input or a descriptor of it, and `index` takes the place of the repository's.
    """
    if not (git := boundary.which("git")):
        return None
    env = {name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ}
    env |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    runs_nothing = ["-c", "core.fsmonitor="]
    if arguments[0] != "config":  # That would list this as one of the repository's settings.
        runs_nothing += ("-c", "core.hooksPath=/dev/null")
    argv = [git, f"--git-dir={folder}", "--literal-pathspecs", *runs_nothing, *arguments]
    data, descriptor = (stdin, None) if isinstance(stdin, bytes) else (None, stdin)
    with suppress(subprocess.TimeoutExpired, OSError):
        done = subprocess.run(
            argv,
            cwd="/",
            env=env,
            input=data,
            stdin=descriptor,
            capture_output=True,
            timeout=seconds,
        )
        return None if done.returncode else os.fsdecode(done.stdout).split("\0")
    return None
