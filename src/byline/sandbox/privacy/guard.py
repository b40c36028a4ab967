"""The boundary that a session's tools get, which depends on what is private at that moment."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from byline.core.config import Home
from byline.core.errors import UsageError
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.git.repositories import Repository, find_repositories
from byline.sandbox.privacy import marking, patterns, tree
from byline.sandbox.privacy.claims import FolderLock
from byline.sandbox.privacy.copies import GitCopies, find_copies, holds_copies, last_change
from byline.store import Database
from byline.store.access.marks import Mark, list_marks
from byline.store.sessions.records import workspaces

_WAITING = "Waiting for {} session to finish what it is doing in this folder."
_MOST_HIDDEN = 1000  # Each is a mount, and bubblewrap takes only so many arguments.


def chosen_everywhere(home: Home, database: Database, wanted: Sequence[str]) -> list[Path]:
    """The paths that the user has made private, with a fresh look at each workspace."""
    guard = PrivacyGuard(home, database, Boundary(home.root), wanted, False, lambda _: None)
    if known := [*map(Path, workspaces(database))]:
        guard.marks(*known)
    return guard.chosen()


class PrivacyGuard:
    """Knows which paths are private, and keeps them from an ordinary session."""

    def __init__(
        self,
        home: Home,
        database: Database,
        boundary: Boundary,
        wanted: Sequence[str],
        private: bool,
        tell: Callable[[str], None],
    ) -> None:
        self.boundary, self.wanted, self.private = boundary, wanted, private
        self._home, self._database, self._tell = home, database, tell
        self._searched_for: dict[Path, frozenset[Mark]] = {}
        self._in_doubt: list[Path] = []
        self._git_state: object = None  # The marks and repositories that were last compared.
        self._outside_state: object = None
        self._outside_hidden: list[Path] = []

    def marks(self, *roots: Path) -> list[Mark]:
        """All of them, after a fresh look at `roots`, or else at the workspace."""
        database = self._database
        if not self.wanted and not list_marks(database):
            return []
        known = [Path(workspace) for workspace in workspaces(database)]
        for root in roots or (self.boundary.workspace, *self.boundary.mounts):
            lost = marking.strays(list_marks(database))
            if lost and lost != self._searched_for.get(root) and root.exists():
                marking.follow(database, lost, root, self.boundary.hides)
                self._searched_for[root] = marking.strays(list_marks(database))
            marking.mark(database, sorted(patterns.matches(self.wanted, root, known)), "setting")
        return list_marks(database)

    def paths(self, *roots: Path) -> list[Path]:
        return self._real(self.marks(*roots))

    def paths_everywhere(self) -> list[Path]:
        """For a connector, which is not held to one folder."""
        known = map(Path, workspaces(self._database) if self.wanted else ())
        return self.paths(self.boundary.workspace, *known)

    def chosen(self) -> list[Path]:
        """Those that the user made private, and not a session by writing to them."""
        return [mark.path for mark in list_marks(self._database) if mark.cause != "written"]

    def chosen_in_reach(self) -> list[Path]:
        """Those of them that a command could have copied before they were private."""
        return [*filter(self._in_reach(), self.chosen()), *self._outside_hidden]

    def masks(self) -> frozenset[object]:
        """What a sandbox made now would hide. It does not follow a file that is replaced."""
        if self.private:
            return frozenset()
        marks = self.marks()
        paths = filter(self._in_reach(), [*self._real(marks), *self._outside_copies(marks)])
        return frozenset((path, tree.identity(path)) for path in paths if path.exists())

    def _in_reach(self) -> PathSet:
        return PathSet([self.boundary.workspace, *self.boundary.readable_outside])

    def is_private(self, path: Path) -> bool:
        return PathSet(self.paths(path))(path)

    def check(self) -> None:
        """Before a turn: raises if it cannot be kept to the promise."""
        workspace, self._in_doubt, self._searched_for = self.boundary.workspace, [], {}
        self._git_state = None
        self.settle()
        marks = self.marks()
        if not self.private and PathSet(self.paths() if marks else ())(workspace):
            raise UsageError(f"{workspace} is private. Work in it with --private.")
        hidden = [it for it in marks if it.path.is_relative_to(workspace) and it.path.exists()]
        folders = {it.path for it in hidden}
        count = sum(folders.isdisjoint(it.path.parents) for it in hidden)
        if count > _MOST_HIDDEN and not self.private:
            raise UsageError(
                f"{count:,} paths in {workspace} are private, and a sandbox can hide only "
                f"{_MOST_HIDDEN:,}. Run `byline privacy mark` on folders that hold them."
            )
        if copies := self._hide_git_copies(marks):
            raise UsageError(
                f"{copies.tracked} is meant to be private, but git tracks it, so its copies "
                "can be read from the repository and pushed. Run `git rm -r --cached` on it, "
                f"and add it to .gitignore. {copies.folder} is now private too. If the file "
                "was never committed, run `git prune`, then `byline privacy unmark` on that."
            )

    def _hide_git_copies(self, marks: list[Mark]) -> GitCopies | None:
        """Returns a repository that tracks a private path even now, if there is one."""
        repositories, tracking = find_repositories(self.boundary)[0] if marks else [], None
        state = {it for it in marks if it.cause != "git"}, [last_change(it) for it in repositories]
        if state == self._git_state:
            return None
        self._git_state, self._in_doubt = state, []
        for copies in find_copies(self.boundary, repositories, marks):
            if not copies.is_certain:
                self._in_doubt.append(copies.folder)
                self._tell(f"Git did not say what {copies.folder} holds, so it is hidden for now.")
            elif marking.mark(self._database, [copies.folder], "git"):
                self._tell(f"{copies.folder} holds copies of private files, so it is private too.")
            if copies.tracked:
                tracking = copies
        return tracking

    def _to_hide(self, runs_commands: bool) -> list[Path]:
        """The user may commit or mark a file while a turn is under way."""
        marks = self.marks()
        if marks and runs_commands:
            self._hide_git_copies(marks)
            marks = list_marks(self._database)
        return [*self._real(marks), *self._outside_copies(marks)]

    def _outside_copies(self, marks: list[Mark]) -> list[Path]:
        """The git folders outside the workspace whose history would show a private file.

        What the patterns match out there is not marked, since no tool can reach it.
        """
        outside = self.boundary.visible_repositories
        if not outside or not (marks or self.wanted):
            return []
        known = [Path(workspace) for workspace in workspaces(self._database)]
        changes = [
            last_change(Repository(folder, folder))
            for it in outside
            for folder in (it.folder, it.common)
        ]
        if (state := (set(marks), changes)) != self._outside_state:
            trees = {tree for it in outside for tree in it.trees}
            matched = {it for tree in trees for it in patterns.matches(self.wanted, tree, known)}
            private = [*marks, *(Mark(path, "setting", "", None, None, "[]") for path in matched)]
            hidden = [it.common for it in outside if holds_copies(self.boundary, it, private)]
            for folder in set(hidden).difference(self._outside_hidden):
                self._tell(f"{folder} holds copies of private files, so git is not available.")
            self._outside_state, self._outside_hidden = state, hidden
        return self._outside_hidden

    def _real(self, marks: list[Mark]) -> list[Path]:
        real = (Path(os.path.realpath(mark.path)) for mark in marks)
        return list(dict.fromkeys([*real, *self._in_doubt]))

    @asynccontextmanager
    async def entered(self, writes: bool) -> AsyncIterator[Boundary]:
        """For the length of one action."""
        if self.private and not writes:
            yield self.boundary
            return
        claim, boundary = await self.enter(writes)
        try:
            yield boundary
        finally:
            await claim.release()

    def settle(self) -> None:
        """Marks what private commands wrote before they were killed."""
        FolderLock(self._home.claims, self.boundary.workspace, self.private, self._settle).sweep()

    async def claim(self, folder: Path) -> FolderLock:
        claim = FolderLock(self._home.claims, folder, self.private, self._settle)
        other = "an ordinary" if self.private else "a private"
        await claim.take(lambda: self._tell(_WAITING.format(other)))
        return claim

    async def enter(self, writes: bool = True) -> tuple[FolderLock, Boundary]:
        """The boundary holds until the claim is released, which marks what was written."""
        claim = await self.claim(self.boundary.workspace)
        try:
            if not self.private:
                return claim, self.boundary.withholding(
                    await asyncio.to_thread(self._to_hide, writes)
                )
            claim.remember(await asyncio.to_thread(self._survey, self.boundary.workspace))
            # A commit would put private files where `git push` sends them.
            repositories, _ = find_repositories(self.boundary)
            boundary = self.boundary.protecting(found.folder for found in repositories)
            return claim, replace(boundary, is_git_read_only=True)
        except BaseException:
            await claim.release()
            raise

    def _survey(self, folder: Path) -> tree.Survey:
        marked = (mark.path for mark in list_marks(self._database))
        return tree.survey(
            folder, PathSet([self._home.root, self._home.cache, *marked], exact=True)
        )

    def _settle(self, folder: Path, before: tree.Survey) -> None:
        written = tree.changed(before, self._survey(folder))
        if (new := marking.mark(self._database, written, "written")) and self.private:
            more = f" and {len(new) - 3} more" if len(new) > 3 else ""
            names = ", ".join(str(path.relative_to(folder)) for path in new[:3])
            self._tell(f"Now private: {names}{more}.")
