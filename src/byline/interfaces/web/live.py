"""Keeping a conversation's page up to date.

The stream does not carry events but pieces of the page, each sent again whenever it has changed.
So the browser holds no state that could go wrong, and to resume is merely to connect again.
"""

import asyncio
from collections import deque
from contextlib import suppress

import msgspec
from aiohttp import web

from byline.core.errors import NotFound
from byline.interfaces.web import thread
from byline.interfaces.web.pages import HOST, render, session_of, whole_number
from byline.interfaces.web.reading import Reader
from byline.server import events
from byline.server.event_bus import EventBus, Subscriber

routes = web.RouteTableDef()

_QUIET_SECONDS = 1  # Another process may be running the session, and it sends no events.
_LEAST_PAUSE = 0.06
_MOST_NOTICES = 5


class Draft:
    """What is happening that is not yet in the transcript."""

    def __init__(self, session: str) -> None:
        self._session = session
        self.notices: deque[events.NoticeEvent] = deque()
        self._stale: list[events.NoticeEvent] = []  # They stay up until the next turn begins.
        self._clear()

    def take(self, number: int | None, event: events.SessionEvent) -> None:
        if event.session != self._session:
            return
        if isinstance(event, events.NoticeEvent):
            self._stale = [it for it in self._stale if it != event]
            self.notices = deque(
                [*(it for it in self.notices if it != event), event], _MOST_NOTICES
            )
        elif isinstance(event, events.CallingEvent):
            self._clear()
            self.model: str | None = event.receipt.model
        elif isinstance(event, events.TextEvent):
            self.text += event.text
            self.progress: events.ProgressEvent | None = None
        elif isinstance(event, events.ThinkingEvent):
            self.thinking += event.text
        elif isinstance(event, events.ProgressEvent):
            self.progress = event
        elif number or isinstance(event, events.StatusEvent):
            self._clear()
            if isinstance(event, events.StatusEvent) and event.running:
                self.notices = deque(it for it in self.notices if it not in self._stale)
            elif isinstance(event, events.StatusEvent):
                self._stale = [*self.notices]

    def _clear(self) -> None:
        self.text, self.thinking, self.model, self.progress = "", "", None, None


def surroundings(reader: Reader, draft: Draft, bus: EventBus | None) -> dict[str, str]:
    """The pieces of the page other than its items."""
    standing, is_subagent = reader.standing(), bool(reader.info.parent)
    questions = [approval for approval, _ in bus.questions.values()] if bus else []
    return {
        "draft": render("draft.html", draft=draft, waiting=reader.waiting()),
        "dock": render(
            "dock.html", questions=questions, standing=standing, is_subagent=is_subagent
        ),
    }


@routes.get("/c/{id}/live")
async def live(request: web.Request) -> web.StreamResponse:
    manager, info = request.app[HOST], session_of(request)
    start = whole_number(request, "from") or 0
    reader, draft, bus = Reader(manager, info), Draft(info.id), manager.runner_of(info).bus
    subscriber = Subscriber(info.id, attends=not info.parent)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    sent: dict[str, str] = {}
    with bus.subscribed(subscriber), suppress(ConnectionError, NotFound):
        await response.prepare(request)
        while not subscriber.is_lost:
            # With nothing awaited in between, a reply is in the draft or an item, and never both.
            subscriber.woken.clear()
            while subscriber.queue:
                draft.take(*subscriber.queue.popleft())
            reader.refresh()
            if not sent and not manager.services.is_held(reader.info):
                draft.take(None, events.StatusEvent(info.id, running=False))
            pieces = reader.html(min(start, len(reader.entries)), len(reader.entries))
            pieces |= surroundings(reader, draft, None if info.parent else bus)
            changed = [html for key, html in pieces.items() if sent.get(key) != html]
            sent, start = pieces, max(start, thread.unsettled(reader.entries))
            update = msgspec.json.encode({"from": start, "pieces": changed})
            await response.write(b"data: %b\n\n" % update if changed else b":\n\n")
            await asyncio.sleep(_LEAST_PAUSE + len(draft.text) / 100_000)
            with suppress(TimeoutError):
                await asyncio.wait_for(subscriber.woken.wait(), _QUIET_SECONDS)
    return response
