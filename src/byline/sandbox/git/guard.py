"""Git runs a repository's hooks, and commands named in its config, outside the sandbox.

So existing hooks and config are read-only to tools. New ones cannot be protected in advance, and
are renamed as soon as the tool ends. Nothing is ever deleted.
"""

import os
import re
import secrets
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from byline.sandbox.boundary import Boundary
from byline.sandbox.git.repositories import (
    Repository,
    entries_of,
    find_repositories,
    real_path,
    sensitive_paths,
    settings,
    text_of,
)

# Everyday settings that run nothing.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf|eol|sparsecheckout\w*)|remote\.(url|pushurl|fetch|push|tagopt)"
    r"|extensions\.(objectformat|refstorage)|init\.defaultbranch|(commit|tag)\.gpgsign"
    r"|user\.(name|email|signingkey)|pull\.(rebase|ff)|(branch|color|push|fetch|advice)\.\w+"
)


class GitGuard:
    """Protects git's hooks and config. Make one before a tool runs; call `disarm_new` after."""

    def __init__(self, boundary: Boundary, warn: Callable[[str], None]) -> None:
        self._began = time.time() - 1  # File times come from a coarser clock.
        self._boundary = boundary
        self._warn = warn
        repositories, self._search_was_complete = find_repositories(boundary)
        self._known = {_identity(repository) for repository in repositories}
        sensitive = [path for found in repositories for path in sensitive_paths(found, boundary)]
        self.boundary = boundary.protecting(map(real_path, sensitive))
        # A mount cannot guard a link, or a path that is not there yet.
        self._unguarded = {
            path: _link_target(path)
            for path in sensitive
            if self._inside(path.parent) and (os.path.islink(path) or not os.path.exists(path))
        }
        top = repositories[0].folder if repositories else boundary.workspace / ".git"
        values = {key: value for _, key, value in settings(top, boundary)}
        author = {key: values[key] for key in ("user.name", "user.email") if key in values}
        self.boundary = replace(self.boundary, git_settings=tuple(author.items()))

    def disarm_new(self) -> None:
        """Set aside what has appeared for git to run, and tell the user."""
        for path, target in self._unguarded.items():
            changed = os.path.lexists(path) and (target is None or _link_target(path) != target)
            if changed and self._inside(path.parent):
                with self._setting_aside(path):
                    if target is not None:
                        path.symlink_to(target)
        for repository in find_repositories(self._boundary)[0]:
            if self._is_new(repository):
                self._disarm(repository)

    def _is_new(self, repository: Repository) -> bool:
        if _identity(repository) in self._known or not self._inside(repository.marker.parent):
            return False
        with suppress(OSError):
            # After a partial search, an old repository may merely have come into view.
            return self._search_was_complete or repository.marker.lstat().st_ctime >= self._began
        return False

    def _disarm(self, repository: Repository) -> None:
        folder, marker = repository
        runnable = list(_runnable_paths(folder))
        if marker != folder:
            # That folder may be one of the user's, so take away only what makes git look at it.
            runnable = [marker] if runnable else []
        for path in runnable:
            harmless = "".join(_harmless_lines(text_of(path) or ""))
            with self._setting_aside(path):
                if path.name == "config":
                    path.write_bytes(os.fsencode(harmless))

    @contextmanager
    def _setting_aside(self, path: Path) -> Iterator[None]:
        """Renames `path`, and then lets the caller put something in its place."""
        aside = path.with_name(f"{path.name}.set-aside-{secrets.token_hex(3)}")
        found = f"{path} appeared while a tool ran, and git could run what it holds."
        with suppress(OSError):  # A tool can take away our right to rename it.
            path.parent.chmod(path.parent.stat().st_mode | stat.S_IRWXU)
        try:
            path.rename(aside)
        except OSError as error:
            self._warn(
                f"{found} Look at it before you run git: moving it failed ({error.strerror})."
            )
        else:
            self._warn(f"{found} It is now {aside.name}; rename it back if it is yours.")
        with suppress(OSError):
            yield

    def _inside(self, folder: Path) -> bool:
        folder = real_path(folder)
        return folder.is_relative_to(self._boundary.workspace) and not self._boundary.hides(folder)


def _runnable_paths(folder: Path) -> Iterator[Path]:
    hooks, config, common = folder / "hooks", folder / "config", folder / "commondir"
    if os.path.lexists(folder / "config.worktree"):
        yield folder / "config.worktree"
    is_worktree = folder.parts[-3:-1] == (".git", "worktrees") and text_of(common) == "../..\n"
    if os.path.lexists(common) and not is_worktree:
        yield common
    if os.path.lexists(hooks):
        listable = not os.path.islink(hooks) and os.access(hooks, os.R_OK)
        if not listable or any(hook.suffix != ".sample" for hook in entries_of(hooks)):
            yield hooks
    if os.path.lexists(config):
        written = None if os.path.islink(config) else text_of(config)
        if (
            written is None
            or len(written) > 100_000
            or "".join(_harmless_lines(written)) != written
        ):
            yield config


def _harmless_lines(config: str) -> Iterator[str]:
    section = ""
    for line in re.findall(r".*\n|.+", config):
        if header := re.fullmatch(r'\[(\w+)( "[^"\\]*")?\]\s*', line):
            section = header[1]
            yield line
        elif setting := re.fullmatch(r"\s*(\w+) *=[^\\]*", line):
            if _HARMLESS.fullmatch(f"{section}.{setting[1]}".lower()):
                yield line
        elif not line.strip():
            yield line


def _link_target(path: Path) -> str | None:
    return os.readlink(path) if os.path.islink(path) else None


def _identity(repository: Repository) -> tuple[Repository, int | None]:
    """A repository that has moved is a new one, since nothing guarded it where it is now."""
    with suppress(OSError):
        return repository, repository.folder.stat().st_ino
    return repository, None
