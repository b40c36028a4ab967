"""Waiting until a turn ends or asks a question."""

import asyncio
from contextlib import suppress

from byline.server.events import ApprovalEvent, StatusEvent
from byline.server.schemas import TurnResult
from byline.server.sessions.manager import SessionManager
from byline.server.sessions.news import POLL_SECONDS
from byline.store.sessions.records import SessionInfo


async def wait_for_turn(
    manager: SessionManager, info: SessionInfo, start: int | None, seconds: float
) -> TurnResult:
    """The turn that began at `start`, or else the latest. After `seconds`, as it then stands."""

    async def look() -> TurnResult:
        turn = await manager.store.reading(manager.queries.turn, info, start)
        runner = manager.runners.get(info.id)
        if turn.state != "waiting" or not (runner and runner.bus.is_running):
            return turn
        # One that nobody attends is about to be answered no.
        if runner.follower.is_following:
            await asyncio.sleep(4 * POLL_SECONDS)
        await runner.questions.refresh()
        return await manager.store.reading(manager.queries.turn, info, start)

    if not seconds:
        return await look()
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), manager.subscribe(info, None, False) as subscription:
            while (turn := await look()).state in ("running", "interrupted"):
                start = turn.start
                # A quiet second gives an empty batch. It is all that another process's turn gives.
                while batch := await subscription.next():
                    if any(isinstance(it, StatusEvent | ApprovalEvent) for _, it in batch):
                        break
            return turn
    return await look()
