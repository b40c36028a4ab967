"""Putting a workspace back as it was before a turn."""

import asyncio
import logging
from contextlib import ExitStack
from pathlib import Path

from byline.agent.entries import Noted
from byline.agent.tools.action import names
from byline.agent.workshop import keeper_for
from byline.daemon.host import Host
from byline.daemon.shapes import Undo, Undone
from byline.errors import Conflict
from byline.sandbox import Boundary
from byline.snapshots import Restoration, Snapshots
from byline.store.sessions import list_sessions

_UNDONE = "The user has undone your changes to the workspace's files from {} of your latest turns."
_REDONE = "The user has brought back the changes that they had undone."

log = logging.getLogger(__name__)


async def undo(host: Host, wanted: Undo) -> Undone:
    shared, workspace = host.facilities, host.workspace(wanted.workspace)
    here = {info.id: info for info in list_sessions(host.database, str(workspace))}
    if busy := next(filter(shared.is_held, here.values()), None):
        raise Conflict(f"Session {busy.id} is at work in {workspace}. Stop it first.")
    snapshots = Snapshots(shared.home.snapshots)
    keeper = keeper_for(shared.home, host.database, shared.settings(), workspace, True, log.info)

    def go(boundary: Boundary, dry_run: bool) -> Restoration:
        if wanted.redo:
            return snapshots.redo(workspace, boundary.hides, dry_run)
        return snapshots.undo(workspace, boundary.hides, turns=wanted.turns, dry_run=dry_run)

    # Private paths are touched only if a private turn is undone, and then with nobody looking.
    boundary = keeper.boundary
    turns = (await asyncio.to_thread(go, boundary, True)).snapshots
    is_private = any(here[turn.session].private for turn in turns if turn.session in here)
    if not is_private:
        boundary = boundary.withholding(await asyncio.to_thread(keeper.paths))
    with ExitStack() as stack:
        if is_private and not wanted.dry_run:
            stack.callback((await keeper.claim(workspace)).release)
        done = await asyncio.to_thread(go, boundary, wanted.dry_run)

    sessions = [turn.session for turn in done.snapshots]
    for session in () if wanted.dry_run else here.keys() & sessions:
        note = _REDONE if wanted.redo else _UNDONE.format(sessions.count(session))
        host.room_of(here[session]).add(Noted(note))
    lists = (done.restored, done.removed, done.not_covered)
    return Undone(sessions, *(list(names(map(Path, paths))) for paths in lists))
