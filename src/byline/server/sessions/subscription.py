"""A session's events from any point on: first those that are stored, then those that come."""

import asyncio
from contextlib import suppress

from byline.agent import transcript
from byline.agent.entries import AssistantMessage
from byline.agent.session import load_entries
from byline.server import views
from byline.server.event_bus import EventBus, Subscriber
from byline.server.events import Appended, SessionEvent, StatusEvent
from byline.server.services import Services
from byline.store import Database
from byline.store.sessions.records import find_session

Batch = list[tuple[int | None, SessionEvent]]  # A stored event has its id.

_USUAL_EXCHANGE = 30  # Entries, from one reply to the next.
_QUIET_SECONDS = 1  # Another process may be running the session, and it publishes nothing here.


class Subscription:
    """Gives each stored event once and in order, whether it comes by the bus or from the store."""

    def __init__(
        self, services: Services, bus: EventBus, subscriber: Subscriber, after: int
    ) -> None:
        self.position = after  # How much of the transcript has been given.
        self._services, self._bus, self._subscriber = services, bus, subscriber
        self._session = subscriber.session
        self._running: bool | None = None

    @property
    def is_lost(self) -> bool:
        return self._subscriber.is_lost

    async def next(self) -> Batch:
        """Waits up to a second for news. The first batch ends with the session's status."""
        subscriber = self._subscriber
        if self._running is not None and not subscriber.queue:
            subscriber.woken.clear()
            with suppress(TimeoutError):  # `wait_for` loses a cancellation that comes with news.
                async with asyncio.timeout(_QUIET_SECONDS):
                    await subscriber.woken.wait()
        is_quiet = not subscriber.queue
        batch = await self._drain()
        if self._running is None or is_quiet:
            batch += await self._poll()
        return batch

    async def _drain(self) -> Batch:
        batch: Batch = []
        while self._subscriber.queue:
            item = self._subscriber.queue.popleft()
            if not isinstance(item, Appended):
                batch.append((None, item))
                if isinstance(item, StatusEvent):
                    self._running = item.running
            elif item.session != self._session:
                batch += [(None, event) for _, event in item.events]
            else:
                batch += await self._stored(item.start)
                batch += [it for it in item.events if it[0] > self.position]
                self.position = max(self.position, item.length)
        return batch

    async def _poll(self) -> Batch:
        length, running = await self._services.store.read(self._look)
        is_news = bool(self._subscriber.queue)
        batch = await self._drain()
        # While the bus follows the transcript, reading ahead would put a reply before its text.
        if not is_news and self._session not in self._bus.lengths:
            batch += await self._stored(length)
        if running is None:
            running = self._bus.is_running
        if self._running is None or (running != self._running and not is_news):
            self._running = running
            batch.append((None, StatusEvent(self._session, running)))
        return batch

    def _look(self, database: Database) -> tuple[int, bool | None]:
        """Its length, and whether it is running, or None where only the bus can tell."""
        info, services = find_session(database, self._session), self._services
        # In this process, a session is held a little before its turn begins.
        is_ours = not info.parent and (
            self._bus.is_running or info.holder == services.liveness.name
        )
        return info.length, None if is_ours else services.is_running(info)

    async def _stored(self, end: int) -> Batch:
        if end <= self.position:
            return []
        start, self.position = self.position, end
        return await self._services.store.read(_events_between, self._session, start, end)


def _events_between(database: Database, session: str, start: int, end: int) -> Batch:
    """A result is shown with its call, so this reads back as far as the reply that made that."""
    first = max(start - _USUAL_EXCHANGE, 0)
    entries = load_entries(database, session, first, end)
    if first and not transcript.last(AssistantMessage, entries[: start - first]):
        first, entries = 0, load_entries(database, session, 0, end)
    return [(first + n, event) for n, event in views.stored_events(session, entries, start - first)]
