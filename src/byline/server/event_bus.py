"""Handing a session's events to those who follow it. No I/O."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from byline.server.events import (
    Appended,
    ApprovalEvent,
    CallingEvent,
    DecidedEvent,
    NoticeEvent,
    OutputEvent,
    SessionEvent,
    StatusEvent,
)

_MOST_BEHIND = 50_000
_MOST_OUTPUT = 20  # Events of a running command that a latecomer is shown.


@dataclass(eq=False)
class Subscriber:
    """One follower's queue. If it `attends`, someone is there to answer questions."""

    session: str
    attends: bool
    queue: deque[SessionEvent | Appended] = field(default_factory=deque)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_lost: bool = False  # It fell too far behind, and must come again.

    def put(self, item: SessionEvent | Appended) -> None:
        self.is_lost |= len(self.queue) > _MOST_BEHIND
        if not self.is_lost:
            self.queue.append(item)
        self.woken.set()


class EventBus:
    """The events of a session and all its subagents, with what a latecomer must still be told."""

    def __init__(self, root: str) -> None:
        self.subscribers: set[Subscriber] = set()
        self.is_running = False
        # During a turn, how much of each transcript has been published.
        self.lengths: dict[str, int] = {}
        self.last_news = 0  # The id of the workers' last message that has been published.
        # For each other daemon that has followers of the session, whether they attend it.
        self.elsewhere: list[bool] = []
        self._root = root
        self._unsettled: dict[str, list[SessionEvent]] = {}  # Since each one's last stored event.
        self._unread: deque[SessionEvent] = deque(maxlen=50)
        self._question: list[SessionEvent] = []

    @property
    def is_attended(self) -> bool:
        return any(it.attends for it in self.subscribers) or any(self.elsewhere)

    @property
    def is_watched(self) -> bool:
        """Whether anyone follows the session, even a script that can answer no question."""
        return self.is_watched_here or bool(self.elsewhere)

    @property
    def is_watched_here(self) -> bool:
        return any(it.session == self._root for it in [*self.subscribers])  # From any thread.

    def publish(self, item: SessionEvent | Appended) -> None:
        self._keep(item)
        for subscriber in self.subscribers:
            if subscriber.session in (item.session, self._root):
                subscriber.put(item)

    @contextmanager
    def subscribed(self, subscriber: Subscriber) -> Iterator[None]:
        """It is first brought up to date with what is not in a transcript."""
        unsettled = (event for events in self._unsettled.values() for event in events)
        for event in (*self._unread, *unsettled, *self._question):
            if subscriber.session in (event.session, self._root):
                subscriber.put(event)
        self._unread.clear()
        self.subscribers.add(subscriber)
        try:
            yield
        finally:
            self.subscribers.remove(subscriber)

    def _keep(self, item: SessionEvent | Appended) -> None:
        match item:
            case Appended():
                if self.is_running:
                    self.lengths[item.session] = item.length
                if item.events:
                    self._unsettled.pop(item.session, None)
            case StatusEvent():
                self.is_running = item.running
                self._unsettled.clear()
                self.lengths.clear()
                self.elsewhere = []
            case NoticeEvent():
                if not self.subscribers:
                    self._unread.append(item)
            case ApprovalEvent():
                self._question = [item]
            case DecidedEvent():
                self._question = []
            case OutputEvent():
                kept = self._unsettled.setdefault(item.session, [])
                kept.append(item)
                if len(kept) > _MOST_OUTPUT and isinstance(kept[-_MOST_OUTPUT], OutputEvent):
                    del kept[-_MOST_OUTPUT]
            case CallingEvent():
                self._unsettled[item.session] = [item]
            case _:
                self._unsettled.setdefault(item.session, []).append(item)
