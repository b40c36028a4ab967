"""Handing a session's events to those who follow it, and its questions to those who can answer."""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from byline.core.conversation.approval import Answer, Approval
from byline.core.errors import UsageError
from byline.server.events import (
    ApprovalEvent,
    CallingEvent,
    DecidedEvent,
    NoticeEvent,
    SessionEvent,
    StatusEvent,
)

_GRACE_SECONDS = 10  # For a page that is being reloaded.
_MOST_BEHIND = 50_000


@dataclass(eq=False)
class Subscriber:
    session: str
    attends: bool
    queue: deque[tuple[int | None, SessionEvent]] = field(default_factory=deque)
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    is_lost: bool = False  # It fell too far behind, and must come again.
    has_read: int = 0  # So far in the transcript itself, which a worker's news can lag behind.

    def put(self, number: int | None, event: SessionEvent) -> None:
        if number and event.session == self.session and number <= self.has_read:
            return
        self.is_lost |= len(self.queue) > _MOST_BEHIND
        if not self.is_lost:
            self.queue.append((number if event.session == self.session else None, event))
        self.woken.set()


class EventBus:
    """For a session and all its subagents."""

    def __init__(self, session: str) -> None:
        self.subscribers: set[Subscriber] = set()
        self.questions: dict[str, tuple[Approval, asyncio.Future[Answer]]] = {}
        self._session = session
        self._unsettled: dict[
            str, list[SessionEvent]
        ] = {}  # Since each session's last lasting event.
        self._unread: deque[SessionEvent] = deque(maxlen=50)
        self._patience = 0

    def publish(self, event: SessionEvent, number: int | None = None) -> None:
        if isinstance(event, StatusEvent):
            self._unsettled.clear()
            self._patience *= event.running
        elif isinstance(event, NoticeEvent):
            self._unread.extend([] if self.subscribers else [event])
        elif number is not None or isinstance(event, CallingEvent):
            self._unsettled[event.session] = [] if number else [event]
        elif not isinstance(event, ApprovalEvent | DecidedEvent):
            self._unsettled.setdefault(event.session, []).append(event)
        for subscriber in self.subscribers:
            if subscriber.session in (event.session, self._session):
                subscriber.put(number, event)

    @contextmanager
    def subscribed(self, subscriber: Subscriber) -> Iterator[None]:
        """It is first brought up to date with what is not in a transcript."""
        unsettled = (event for events in self._unsettled.values() for event in events)
        questions = (ApprovalEvent(self._session, it) for it, _ in self.questions.values())
        for event in (*self._unread, *unsettled, *questions):
            if subscriber.session in (event.session, self._session):
                subscriber.put(None, event)
        self._unread.clear()
        self.subscribers.add(subscriber)
        try:
            yield
        finally:
            self.subscribers.remove(subscriber)

    def expect_company(self, seconds: int = _GRACE_SECONDS) -> None:
        """Until this turn ends, a question waits so long for someone to come."""
        self._patience = seconds

    async def ask(self, approval: Approval) -> Answer | None:
        if not self._is_attended() and not self._patience:
            refused = f"Nobody was there to approve {approval.kind} {approval.subject[:100]}."
            self.publish(NoticeEvent(self._session, refused, is_warning=True))
            return None
        decision: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self.questions[approval.id] = approval, decision
        self.publish(ApprovalEvent(self._session, approval))
        answer: Answer | None = None
        try:
            away = 0
            while not decision.done() and away < (self._patience or _GRACE_SECONDS):
                await asyncio.wait([decision], timeout=1)
                away = 0 if self._is_attended() else away + 1
            answer = decision.result() if decision.done() else None
            return answer
        finally:
            del self.questions[approval.id]
            self.publish(DecidedEvent(self._session, approval.id, answer or "no"))

    def decide(self, approval: str, answer: Answer) -> None:
        asked, decision = self.questions[approval]
        if answer not in asked.answers:
            raise UsageError(f"The answer must be one of: {', '.join(asked.answers)}.")
        if not decision.done():
            decision.set_result(answer)

    def _is_attended(self) -> bool:
        return any(it.attends and it.session == self._session for it in self.subscribers)
