"""Changing a session's mode."""

from byline.agent import proposals
from byline.agent.entries import ModeChoice
from byline.agent.modes import ModeReader
from byline.core.conversation.approval import WITHDRAWN
from byline.core.mode import Mode
from byline.core.system.liveness import Liveness
from byline.server.services import Services
from byline.server.sessions.runner import SessionRunner
from byline.store import Database
from byline.store.access.grants import revoke_kinds
from byline.store.sessions.approvals import close_unanswered, open_approvals


async def set_mode(services: Services, runner: SessionRunner, mode: Mode) -> None:
    store = services.store
    if await store.read(ModeReader(runner.id).read) == mode:
        return
    # So that ask mode always begins by asking.
    await store.write(revoke_kinds, proposals.KINDS, runner.id)
    await runner.add(ModeChoice(mode))
    if mode == "plan" and runner.runtime:
        await runner.runtime.stop_writing()
    if await store.write(_withdraw_questions, services.liveness, runner.id, mode):
        await runner.approvals_changed()


def _withdraw_questions(database: Database, liveness: Liveness, root: str, mode: Mode) -> bool:
    """Their calls are then judged again, by the new mode. A running command's question stays."""
    withdrawn = [
        it.approval.id
        for it in open_approvals(database, liveness, root)
        if not it.process and (mode == "plan" or it.approval.kind in proposals.KINDS)
    ]
    for approval in withdrawn:
        close_unanswered(database, approval, WITHDRAWN)
    return bool(withdrawn)
