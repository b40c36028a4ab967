"""Giving one command copies of the workspace's outside git folders, and taking them back."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from byline.core.errors import BylineError, describe
from byline.core.system.tasks import uninterrupted
from byline.sandbox.boundary import Boundary
from byline.sandbox.git.copy import GitCopy, make_copy
from byline.sandbox.git.write_back import write_back
from byline.sandbox.scratch import remove


@asynccontextmanager
async def with_git_copies(
    boundary: Boundary, parent: Path, notes: list[str]
) -> AsyncIterator[Boundary]:
    """The boundary for the command. Whatever could not be shown or kept is added to `notes`."""
    folder, copies = Path(tempfile.mkdtemp(prefix="git-", dir=parent)), list[GitCopy]()

    def make() -> None:
        for number, repository in enumerate(boundary.visible_repositories):
            try:
                copies.append(make_copy(repository, folder / str(number), boundary))
            except (BylineError, OSError) as error:
                notes.append(f"Git cannot be used in {repository.tree}. {describe(error)}")

    def finish() -> None:
        for copy in reversed(copies):  # A submodule's commit before the one that refers to it.
            notes.extend(write_back(copy, boundary))
        remove(folder)

    try:
        await uninterrupted(asyncio.to_thread(make))
        mounts = (mount for copy in copies for mount in copy.mounts(boundary))
        yield replace(boundary, git_mounts=tuple(sorted(mounts, key=lambda it: it.point)))
    finally:
        await uninterrupted(asyncio.to_thread(finish))
