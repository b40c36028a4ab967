"""Putting a workspace back as it was before a turn."""

import asyncio
import logging
from contextlib import AsyncExitStack
from pathlib import Path

from byline.agent.entries import Note
from byline.agent.exposure.programs import names
from byline.agent.runtime import privacy_guard_for
from byline.core.errors import Conflict, UsageError
from byline.sandbox.boundary import Boundary, PathSet
from byline.sandbox.privacy.tree import contents
from byline.sandbox.snapshots import Restoration, Snapshots
from byline.sandbox.snapshots.storage import digest
from byline.server.schemas import UndoRequest, UndoResult
from byline.server.services import Services
from byline.server.sessions.manager import SessionManager
from byline.store import Database
from byline.store.sessions.records import SessionInfo, list_sessions, workspaces

_UNDONE = "The user has undone your changes to the workspace's files from {} of your latest turns."
_REDONE = "The user has brought back the changes that they had undone."

log = logging.getLogger(__name__)


async def undo(manager: SessionManager, wanted: UndoRequest) -> UndoResult:
    services, workspace = manager.services, manager.workspace(wanted.workspace)
    here = await manager.store.read(_sessions_in, workspace, services)
    snapshots, database = Snapshots(services.home.snapshots), manager.store.database
    privacy = privacy_guard_for(
        services.home, database, services.settings(), workspace, True, log.info
    )
    private = await asyncio.to_thread(privacy.paths)
    secrets = await asyncio.to_thread(lambda: set(map(digest, contents(privacy.chosen()))))
    is_marked = PathSet(private)

    def was_moved(path: Path, blob: str) -> bool:
        return blob in secrets and not is_marked(path)

    def go(boundary: Boundary, dry_run: bool) -> Restoration:
        hides = boundary.hides
        if wanted.redo:
            return snapshots.redo(workspace, hides, dry_run, was_moved)
        return snapshots.undo(
            workspace, hides, turns=wanted.turns, dry_run=dry_run, spare=was_moved
        )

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
    for session in () if wanted.dry_run else here.keys() & sessions:
        note = _REDONE if wanted.redo else _UNDONE.format(sessions.count(session))
        await manager.runner(session).add(Note(note))
    still = [path for path in (*done.restored, *done.removed) if workspace / path in private]
    lists = (done.restored, done.removed, done.not_covered, still)
    restored, removed, not_covered, still = (list(names(map(Path, paths))) for paths in lists)
    return UndoResult(sessions, restored, removed, not_covered, still, _plan(done))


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
