"""Finding the workspace's git folders that lie outside it.

A command can write a `.git` file that names any repository. So one counts only if the repository
points back, from a file that no command can change.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from byline.sandbox.boundary import Boundary, OutsideRepository
from byline.sandbox.git.repositories import (
    Repository,
    ask_git,
    entries_of,
    real_path,
    repository_at,
    submodules,
    text_of,
)


def find_outside(boundary: Boundary, home: Path) -> tuple[OutsideRepository, ...]:
    """The repository that the workspace is in, and those of its submodules."""
    workspace = boundary.workspace
    top = next(filter(None, map(repository_at, (workspace, *workspace.parents))), None)
    if top is None or (top.marker.parent != workspace and not _tracks(top, boundary, home)):
        return ()
    found: dict[Path, OutsideRepository] = {}
    waiting = [top]
    while waiting:
        repository = waiting.pop()
        if repository.folder in found or not (outside := _described(repository, boundary)):
            continue
        found[repository.folder] = outside
        if os.path.exists(outside.tree / ".gitmodules"):
            waiting += filter(None, map(repository_at, submodules(repository, boundary)))
    return tuple(found.values())


def _tracks(repository: Repository, boundary: Boundary, home: Path) -> bool:
    """Whether the workspace is a part of it. Any folder may lie in a repository of dotfiles."""
    tree = repository.marker.parent
    if real_path(home).is_relative_to(tree):
        return False
    inside = str(boundary.workspace.relative_to(tree))
    listed = ask_git(repository.folder, boundary, "ls-files", "-z", "--", inside)
    return bool(listed and listed[0])


def _described(repository: Repository, boundary: Boundary) -> OutsideRepository | None:
    folder, tree = repository.folder, repository.marker.parent
    common = folder.parents[1] if folder.parent.name == "worktrees" else folder
    if common.is_relative_to(boundary.workspace) or os.path.islink(repository.marker):
        return None
    if _tree_of(folder, common, boundary) != tree:
        return None
    if not (common / "objects").is_dir() or (common / "objects").is_symlink():
        return None
    trees = dict.fromkeys([tree, *_trees(common, boundary)])
    return OutsideRepository(folder, common, tree, tuple(trees))


def _trees(common: Path, boundary: Boundary) -> Iterator[Path]:
    for folder in (common, *entries_of(common / "worktrees")):
        if tree := _tree_of(folder, common, boundary):
            yield tree


def _tree_of(folder: Path, common: Path, boundary: Boundary) -> Path | None:
    """The working tree that a git folder itself names."""
    if folder != common:
        marker = (text_of(folder / "gitdir") or "").rstrip("\r\n")
        return real_path((folder / marker).parent) if marker else None
    if folder.name == ".git":
        return folder.parent
    named = ask_git(folder, boundary, "config", "--local", "--null", "core.worktree")
    return real_path(folder / named[0]) if named else None
