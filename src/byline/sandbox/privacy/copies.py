"""Git keeps copies of what it tracks, where hiding the file itself would not hide them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from byline.sandbox.boundary import Boundary, OutsideRepository, PathSet
from byline.sandbox.git.repositories import Repository, ask_git, repository_at
from byline.sandbox.privacy.tree import contents
from byline.store.access.marks import Mark


class GitCopies(NamedTuple):
    """A git folder that holds, or may hold, copies of private files."""

    folder: Path  # Where git keeps them.
    tracked: Path | None  # A path that the user made private and that is tracked even now.
    is_certain: bool = True


def find_copies(
    boundary: Boundary, repositories: Sequence[Repository], marks: Sequence[Mark]
) -> Iterator[GitCopies]:
    is_hidden = PathSet(mark.path for mark in marks if mark.cause != "git")
    blobs = cache(lambda: _blobs_of([it for it in marks if it.cause not in ("written", "git")]))
    for repository in repositories:
        tree = repository.marker.parent
        # A repository that is private as a whole holds nothing that could get out.
        if is_hidden(tree) or is_hidden(repository.folder):
            continue
        inside = [m for m in marks if m.path.is_relative_to(tree) and m.cause != "git"]
        if copies := _copies(repository, boundary, inside, blobs()):
            yield copies


def holds_copies(boundary: Boundary, outside: OutsideRepository, marks: Sequence[Mark]) -> bool:
    """Whether its history may hold a private file of any of its working trees."""
    if any(map(PathSet(mark.path for mark in marks), outside.trees)):
        return True
    views = (
        repository_at(tree) or Repository(outside.common, tree / ".git") for tree in outside.trees
    )
    return any(find_copies(boundary, list(views), marks))


def last_change(repository: Repository) -> tuple[object, ...]:
    """It differs after git has staged, committed or fetched anything."""
    times: list[object] = [repository.folder]
    for name in (".", "objects", "objects/pack", "logs/HEAD", "refs/heads"):
        with suppress(OSError):
            times.append((repository.folder / name).stat().st_mtime_ns)
    return tuple(times)


def _copies(
    repository: Repository, boundary: Boundary, marks: list[Mark], blobs: set[str]
) -> GitCopies | None:
    tree, folder = repository.marker.parent, repository.folder

    def ask(among: list[Mark], *arguments: str) -> list[str] | None:
        paths = [str(mark.path.relative_to(tree)) for mark in among]
        return ask_git(folder, boundary, *arguments, "--", *paths) if paths else []

    shared = folder.parents[1] if folder.parent.name == "worktrees" else folder
    chosen = [mark for mark in marks if mark.cause != "written"]
    if (tracked := ask(chosen, "ls-files", "-z")) and tracked[0]:
        return GitCopies(shared, tree / tracked[0])
    # A file that a private session merely changed was no secret until then.
    written = [mark for mark in marks if mark.cause == "written"]
    since = min((mark.time for mark in written), default="")[:19]
    history = ("rev-list", "--all", "--reflog", "--full-history", "-1")
    answers = [
        tracked,
        ask(chosen, *history),
        _under_other_names(repository, boundary, set(blobs)),
        ask(written, *history, f"--since={since}Z"),
        ask(written, "diff", "--cached", "--name-only", "--no-ext-diff", "--no-renames"),
    ]
    if any(answer and answer[0] for answer in answers):
        return GitCopies(shared, None)
    return GitCopies(shared, None, is_certain=False) if None in answers else None


def _blobs_of(marks: list[Mark]) -> set[str]:
    return {
        hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
        for data in contents(mark.path for mark in marks)
    }


def _under_other_names(
    repository: Repository, boundary: Boundary, blobs: set[str]
) -> list[str] | None:
    """A file may have been committed before it was moved to a private place, or in a clone."""
    if not blobs:
        return []
    for row in ask_git(repository.folder, boundary, "ls-files", "--stage", "-z") or ():
        facts, _, name = row.partition("\t")
        blob = facts.split()[1] if name else ""
        if blob in blobs and (repository.marker.parent / name).exists():
            blobs.remove(blob)  # A file that is not private has the same contents.
    present = ("rev-list", "--objects", "--no-walk", "--ignore-missing")
    return ask_git(repository.folder, boundary, *present, *blobs) if blobs else []
