"""Showing a session's open approvals to whoever attends it, and saying no if nobody does."""

import asyncio
import math
from contextlib import suppress

from byline.core.conversation.approval import UNATTENDED, Approval
from byline.server.event_bus import EventBus
from byline.server.events import ApprovalEvent, DecidedEvent, NoticeEvent
from byline.server.services import Services
from byline.server.sessions.notifier import Notifier
from byline.store import Database, StoreError
from byline.store.sessions import leaders
from byline.store.sessions.approvals import close_unanswered, decision_on, open_approvals

# Their questions wait until they expire, since the user can find them in the inbox.
PATIENT_ORIGINS = ("page", "channel")
GRACE_SECONDS = 10  # For a page that is being reloaded.
_UNWATCHED_SECONDS = 2  # After that, a question that the user has left goes to the inbox.


class Questions:
    """Puts one question at a time on the bus. The store says which are open."""

    def __init__(self, services: Services, root: str, bus: EventBus) -> None:
        # How long a question of this turn waits for someone to come.
        self.patience: float = 0
        self.is_led_elsewhere = False  # Then another daemon says no, and they are only shown here.
        self._services = services
        self._store, self._liveness = services.store, services.liveness
        self._root, self._bus = root, bus
        self.notifier = Notifier(root, [], lambda: bus.is_watched)  # Each turn brings its own.
        self._shown: Approval | None = None
        self._kept: set[str] = set()
        self._watcher: asyncio.Task[None] | None = None
        self._refreshing = asyncio.Lock()

    async def keep_open(self) -> None:
        """Those from before a restart wait until they expire: whoever saw them was cut off."""
        self._kept = {approval.id for approval in await self._open()}

    def expect(self, patience: float) -> None:
        """Someone has joined the turn. If they do not attend it, they must not be kept waiting."""
        self.patience = max(self.patience, patience)
        self._kept.clear()

    async def refresh(self) -> None:
        async with self._refreshing:
            waiting = await self._open()
            if self._services.is_replica and self._bus.is_running:
                self._bus.elsewhere = await self._store.read(
                    leaders.audience_elsewhere, self._liveness, self._root
                )
            if (shown := self._shown) in waiting:
                return
            if shown:
                decision = await self._store.read(decision_on, shown.id)
                self._shown = None
                self._bus.publish(
                    DecidedEvent(self._root, shown.id, decision.answer if decision else "no")
                )
            if self.is_led_elsewhere:
                if waiting:
                    self._show(waiting[0])
                return
            if waiting and self.notifier.is_needed:  # A worker stored them, or an earlier daemon.
                await self._store.write(self._notify, waiting)
            for approval in waiting:
                if self._bus.is_attended or self.patience or approval.id in self._kept:
                    self._show(approval)
                    break
                text = f"Nobody was there to approve {approval.kind} {approval.subject[:100]}."
                self._bus.publish(NoticeEvent(self._root, text, is_warning=True))
                await self._store.write(close_unanswered, approval.id, UNATTENDED)

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()

    async def _open(self) -> list[Approval]:
        found = await self._store.read(open_approvals, self._liveness, self._root)
        return [it.approval for it in found]

    def _notify(self, database: Database, waiting: list[Approval]) -> None:
        with database.write() as connection:
            for approval in waiting:
                self.notifier.asked(connection, approval)

    def _show(self, approval: Approval) -> None:
        self._shown = approval
        self._bus.publish(ApprovalEvent(self._root, approval))
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        away = unwatched = 0
        while shown := self._shown:
            await asyncio.sleep(1)
            if self.is_led_elsewhere:
                continue
            away = 0 if self._bus.is_attended or shown != self._shown else away + 1
            unwatched = 0 if self._bus.is_watched else unwatched + 1
            limit = math.inf if shown.id in self._kept else self.patience or GRACE_SECONDS
            with suppress(StoreError):  # It is tried again in a second.
                if unwatched == _UNWATCHED_SECONDS:
                    await self._store.write(self._notify, await self._open())
                if away >= limit:
                    await self._store.write(close_unanswered, shown.id, UNATTENDED)
                    away = 0
                await self.refresh()
