"""Taking back the agent's changes to a workspace, and bringing them back."""

import asyncio
import logging
import os
import sys
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from byline.agent.entries import Note
from byline.agent.exposure.programs import names
from byline.agent.runtime import privacy_guard_for
from byline.agent.session import load_entries
from byline.core.errors import Conflict, UsageError
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.privacy.tree import contents
from byline.sandbox.snapshots import Restoration, Snapshots, UndoOptions
from byline.sandbox.snapshots.changes import RefChange
from byline.sandbox.snapshots.storage import digest
from byline.server.schemas import KeptCommit, UndoRequest, UndoResult
from byline.server.services import Services
from byline.server.sessions.diff import position_of, turn_positions
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.sessions.records import SessionInfo, list_sessions, workspaces

_UNDONE = "The user has undone your changes to the workspace's files from {} of your latest turns."
_REDONE = "The user has brought back the changes that they had undone."
_FILES_UNDONE = "The user has reverted your changes to: {}. Your other changes stay."
_FILES_REDONE = "The user has brought back your changes to: {}."
_MOST_NAMED = 20
_SOME_LEFT = " Some files were left as they were, because someone else may have changed them too."
_COMMITS_STAY = " Your git commits were not undone."

log = logging.getLogger(__name__)


async def undo(manager: SessionManager, wanted: UndoRequest) -> UndoResult:
    services, workspace = manager.services, manager.workspace(wanted.workspace)
    snapshots, database = Snapshots(services.home.snapshots), manager.store.database
    session = (await manager.find(wanted.session)).id if wanted.session else None
    if wanted.count_only:
        redos = await asyncio.to_thread(snapshots.count_undos, workspace, session)
        return UndoResult([], [], [], [], [], "", redos=redos)
    here = await manager.store.read(_sessions_in, workspace, services)
    if session and session not in here:
        raise UsageError(f"Session {session} is not one of the conversations in {workspace}.")
    options = await manager.store.read(_options, wanted, workspace, session)
    privacy = privacy_guard_for(
        services.home, database, services.settings(), workspace, True, log.info
    )
    private = await asyncio.to_thread(privacy.paths)
    secrets = await asyncio.to_thread(lambda: set(map(digest, contents(privacy.chosen()))))
    is_marked = PathSet(private)

    def was_moved(path: Path, blob: str) -> bool:
        return blob in secrets and not is_marked(path)

    def go(boundary: Boundary, dry_run: bool) -> Restoration:
        move = snapshots.redo if wanted.redo else snapshots.undo
        return move(workspace, boundary.hides, replace(options, dry_run=dry_run), was_moved)

    # Private paths are touched only if a private turn is undone, and then with nobody looking.
    boundary = privacy.boundary
    turns = (await asyncio.to_thread(go, boundary, True)).snapshots
    is_private = any(here[turn.session].private for turn in turns if turn.session in here)
    if not is_private:
        boundary = boundary.withholding(private)
    async with AsyncExitStack() as stack:
        if is_private and not wanted.dry_run:
            stack.push_async_callback((await privacy.claim(workspace)).release)
        if wanted.only_if and wanted.only_if != _plan(await asyncio.to_thread(go, boundary, True)):
            raise Conflict("The folder has changed meanwhile, so nothing was undone. Look again.")
        done = await asyncio.to_thread(go, boundary, wanted.dry_run)
    await asyncio.to_thread(privacy.marks)  # A restored file is a new one, which they must learn.

    sessions = [turn.session for turn in done.snapshots]
    is_news = not wanted.dry_run and (done.restored or done.removed or not wanted.paths)
    for author in here.keys() & sessions if is_news else ():
        await manager.runner(author).add(Note(_note(done, sessions.count(author), wanted)))
    still = [path for path in (*done.restored, *done.removed) if workspace / path in private]
    return UndoResult(
        sessions,
        restored=_shown(done.restored),
        removed=_shown(done.removed),
        not_covered=_shown(done.not_covered),
        private=_shown(still),
        plan=_plan(done),
        conflicts=_shown(done.conflicts),
        unsure=_shown(done.unsure),
        assumed=_shown(done.assumed),
        commits=[_kept(ref) for ref in done.commits],
        redos=await asyncio.to_thread(snapshots.count_undos, workspace, session),
    )


def _options(
    database: Database, wanted: UndoRequest, workspace: Path, session: str | None
) -> UndoOptions:
    paths = tuple(_relative(path, workspace) for path in wanted.paths)
    options = UndoOptions(wanted.turns, wanted.all, wanted.force, session, paths=paths)
    if wanted.turn is None:
        return options
    if not session or wanted.turns != 1:
        raise UsageError("To name a turn, name its session too, and give no number of turns.")
    if wanted.turn == "all":
        return replace(options, steps=sys.maxsize)
    positions = turn_positions(load_entries(database, session))
    return replace(options, turn=position_of(wanted.turn, positions))


def _relative(name: str, workspace: Path) -> bytes:
    """Links are not followed: one may be the very thing that is to be reverted."""
    path = Path(os.path.normpath(workspace / name))
    if not name or not path.is_relative_to(workspace):
        raise UsageError(f"{name!r} is not a path in {workspace}.")
    return os.fsencode(path.relative_to(workspace))


def _note(done: Restoration, turns: int, wanted: UndoRequest) -> str:
    """What the model is told."""
    note = _REDONE if wanted.redo else _UNDONE.format(turns)
    if done.is_partial or wanted.paths or wanted.turn:
        files = _shown(sorted([*done.restored, *done.removed]))
        more = f" and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else ""
        named = ", ".join(files[:_MOST_NAMED]) + more or "no file"
        note = (_FILES_REDONE if wanted.redo else _FILES_UNDONE).format(named)
    if done.conflicts or done.unsure:
        note += _SOME_LEFT
    if done.commits:
        note += _COMMITS_STAY
    return note


def _shown(paths: Iterable[str]) -> list[str]:
    return list(names(map(Path, paths)))


def _kept(ref: RefChange) -> KeptCommit:
    (repository,) = _shown([os.fsdecode(ref.repository)])
    return KeptCommit(repository, ref.name.removeprefix("refs/heads/"), ref.commit or None)


def _sessions_in(database: Database, workspace: Path, services: Services) -> dict[str, SessionInfo]:
    """Raises if one is at work, or if the user seems to mean a folder above."""
    here = {info.id: info for info in list_sessions(database, str(workspace))}
    if busy := next(filter(services.is_running, here.values()), None):
        raise Conflict(f"Session {busy.id} is at work in {workspace}. Stop it first.")
    if not here and (above := [it for it in workspaces(database) if Path(it) in workspace.parents]):
        raise UsageError(f"No session has worked in {workspace}. Try --workspace {max(above)}")
    return here


def _plan(done: Restoration) -> str:
    turns = [(it.session, it.turn) for it in done.snapshots]
    return digest(ascii((turns, done.restored, done.removed)).encode())[:16]
