"""Following a turn that another daemon leads, and telling that daemon who is looking."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress

from byline.core.errors import BylineError, Conflict
from byline.server.event_bus import EventBus
from byline.server.events import Appended, StatusEvent
from byline.server.services import Services
from byline.server.sessions.news import POLL_SECONDS, publish_news
from byline.server.sessions.questions import Questions
from byline.store import Database
from byline.store.sessions import leaders, worker_queue
from byline.store.sessions.records import find_session

_STOP_SECONDS = 30


class Follower:
    """Puts on this daemon's bus what the leader has on its own. Only replicas use it."""

    def __init__(
        self,
        services: Services,
        session: str,
        bus: EventBus,
        questions: Questions,
        changing: asyncio.Lock,
        is_leading: Callable[[], bool],
    ) -> None:
        """`changing` is held while a turn is begun here."""
        self._services, self._store, self._session = services, services.store, session
        self._bus, self._questions = bus, questions
        self._changing, self._is_leading = changing, is_leading
        self._told: bool | None = None  # What the store has of our audience.
        self._is_current = False  # Whether any unread news is in fact new.
        self._task: asyncio.Task[None] | None = None

    @property
    def is_following(self) -> bool:
        return self._questions.is_led_elsewhere

    async def start(self) -> None:
        """It goes on for as long as there is a subscriber here or a turn elsewhere."""
        if self._services.is_replica:
            async with self._changing:
                await self.catch_up()

    async def catch_up(self) -> bool:
        """Whether another daemon leads a turn. The caller holds `changing`."""
        if not self._services.is_replica:
            return False
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._keep_following())
        await self.tell_audience()
        if self._is_leading():
            return False
        is_led, length, messages = await self._store.read(self._look)
        self._bus.last_news = max(messages, default=self._bus.last_news)
        if not (is_led or self._is_current):
            messages = {}  # Of a turn that ended before anyone here was looking.
        self._is_current = True
        if (is_led or messages) and not self.is_following:
            self._questions.is_led_elsewhere = True
            self._bus.publish(StatusEvent(self._session, running=True))
        publish_news(self._bus, messages)
        if self.is_following:
            await self._questions.refresh()
            if not is_led:
                self._bus.publish(Appended(self._session, length, length))
                self._questions.is_led_elsewhere, self._questions.patience = False, 0
                self._bus.publish(StatusEvent(self._session, running=False))
        return is_led

    async def tell_audience(self) -> None:
        # Whoever steered from the page or a channel will find a question in the inbox.
        attends = any(it.attends for it in self._bus.subscribers) or (
            self.is_following and self._questions.patience == math.inf
        )
        audience = attends if attends or self._bus.is_watched_here else None
        if audience != self._told:
            liveness = self._services.liveness
            await self._store.write(leaders.set_audience, liveness, self._session, audience)
            self._told = audience

    async def stop_turn(self) -> bool:
        """False if no other daemon leads one."""
        await self.start()
        if not self.is_following:
            return False
        await self._store.write(leaders.ask_to_stop, self._session)
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                while await self._store.read(worker_queue.read, self._session, "stop"):
                    await asyncio.sleep(POLL_SECONDS)
        except TimeoutError:
            raise Conflict("The turn has been told to stop, but has not yet done so.") from None
        return True

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_following(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            async with self._changing:
                if not (self._bus.subscribers or self.is_following or self._told is not None):
                    self._is_current = False
                    return
                with suppress(BylineError):  # The store is away, or the session has been deleted.
                    await self.catch_up()

    def _look(self, database: Database) -> tuple[bool, int, dict[int, str]]:
        """In this order, so that all of a turn has been read by the time that it is seen to end."""
        leader = leaders.leader_of(database, self._session)
        messages = worker_queue.read(database, self._session, "events", self._bus.last_news)
        is_led = leader not in (None, self._services.liveness.name)
        return is_led, find_session(database, self._session).length, messages
