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
from byline.server.event_bus import Feed, Follower

routes = web.RouteTableDef()

_QUIET_SECONDS = 1  # Another process may be running the session, and it sends no events.
_LEAST_PAUSE = 0.06
_MOST_NOTICES = 5


class Draft:
    """What is happening that is not yet in the transcript."""

    def __init__(self, session: str) -> None:
        self._session = session
        self.notices: deque[events.Notice] = deque()
        self._stale: list[events.Notice] = []  # They stay up until the next turn begins.
        self._clear()

    def take(self, number: int | None, event: events.Event) -> None:
        if event.session != self._session:
            return
        if isinstance(event, events.Notice):
            self._stale = [it for it in self._stale if it != event]
            self.notices = deque(
                [*(it for it in self.notices if it != event), event], _MOST_NOTICES
            )
        elif isinstance(event, events.Calling):
            self._clear()
            self.model: str | None = event.receipt.model
        elif isinstance(event, events.Text):
            self.text += event.text
            self.progress: events.Progress | None = None
        elif isinstance(event, events.Thinking):
            self.thinking += event.text
        elif isinstance(event, events.Progress):
            self.progress = event
        elif number or isinstance(event, events.Status):
            self._clear()
            if isinstance(event, events.Status) and event.running:
                self.notices = deque(it for it in self.notices if it not in self._stale)
            elif isinstance(event, events.Status):
                self._stale = [*self.notices]

    def _clear(self) -> None:
        self.text, self.thinking, self.model, self.progress = "", "", None, None


def surroundings(reader: Reader, draft: Draft, feed: Feed | None) -> dict[str, str]:
    """The pieces of the page other than its items."""
    standing, is_subagent = reader.standing(), bool(reader.info.parent)
    questions = [approval for approval, _ in feed.questions.values()] if feed else []
    return {
        "draft": render("draft.html", draft=draft, waiting=reader.waiting()),
        "dock": render(
            "dock.html", questions=questions, standing=standing, is_subagent=is_subagent
        ),
    }


@routes.get("/c/{id}/live")
async def live(request: web.Request) -> web.StreamResponse:
    host, info = request.app[HOST], session_of(request)
    start = whole_number(request, "from") or 0
    reader, draft, feed = Reader(host, info), Draft(info.id), host.room_of(info).feed
    follower = Follower(info.id, attends=not info.parent)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    sent: dict[str, str] = {}
    with feed.followed_by(follower), suppress(ConnectionError, NotFound):
        await response.prepare(request)
        while not follower.is_lost:
            # With nothing awaited in between, a reply is in the draft or an item, and never both.
            follower.woken.clear()
            while follower.queue:
                draft.take(*follower.queue.popleft())
            reader.refresh()
            if not sent and not host.facilities.is_held(reader.info):
                draft.take(None, events.Status(info.id, running=False))
            pieces = reader.html(min(start, len(reader.entries)), len(reader.entries))
            pieces |= surroundings(reader, draft, None if info.parent else feed)
            changed = [html for key, html in pieces.items() if sent.get(key) != html]
            sent, start = pieces, max(start, thread.unsettled(reader.entries))
            update = msgspec.json.encode({"from": start, "pieces": changed})
            await response.write(b"data: %b\n\n" % update if changed else b":\n\n")
            await asyncio.sleep(_LEAST_PAUSE + len(draft.text) / 100_000)
            with suppress(TimeoutError):
                await asyncio.wait_for(follower.woken.wait(), _QUIET_SECONDS)
    return response
