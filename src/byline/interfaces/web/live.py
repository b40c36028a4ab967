"""Keeping a conversation's page up to date.

The stream does not carry events but pieces of the page, each sent again whenever it has changed.
So the browser holds no state that could go wrong, and to resume is merely to connect again.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Sequence

from byline.core.conversation.approval import Approval
from byline.interfaces.web import markup, thread
from byline.interfaces.web.pages import render
from byline.interfaces.web.reading import SessionReader, SessionState
from byline.server import events
from byline.server.sessions.manager import SessionManager

DELETED = "This conversation has been deleted."
_LEAST_PAUSE = 0.06
_MOST_NOTICES = 5
_LONGEST_OUTPUT, _OUTPUT_LINES = 4000, 10


class Draft:
    """What is happening that is not yet in the transcript."""

    def __init__(self, session: str) -> None:
        self._session = session
        self.text = self.thinking = self._output = ""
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
        elif isinstance(event, events.OutputEvent):
            self._output = (self._output + event.text)[-_LONGEST_OUTPUT:]
        elif isinstance(event, events.ProgressEvent):
            self.progress = event
        elif number or isinstance(event, events.StatusEvent):
            self._clear()
            if isinstance(event, events.StatusEvent) and event.running:
                self.notices = deque(it for it in self.notices if it not in self._stale)
            elif isinstance(event, events.StatusEvent):
                self._stale = [*self.notices]

    @property
    def latest_output(self) -> str:
        return markup.screen_end(self._output, _OUTPUT_LINES)

    def _clear(self) -> None:
        self._output = ""
        self.text, self.thinking, self.model, self.progress = "", "", None, None


def surroundings(
    reader: SessionReader, draft: Draft, state: SessionState, questions: Sequence[Approval]
) -> dict[str, str]:
    """The pieces of the page other than its items."""
    is_subagent = bool(reader.info.parent)
    return {
        "draft": render(
            "draft.html", draft=draft, waiting=reader.waiting(), retry=reader.retry_wait()
        ),
        "dock": render("dock.html", questions=questions, state=state, is_subagent=is_subagent),
    }


async def updates(
    manager: SessionManager, session: str, start: int
) -> AsyncGenerator[tuple[int, list[str]], None]:
    """The pieces that have changed, if any, with the position from which to resume."""
    info = await manager.find(session)
    reader, draft = await manager.store.reading(SessionReader, manager, info, 0), Draft(info.id)
    sent: dict[str, str] = {}

    def pieces_up_to(end: int) -> dict[str, str]:
        # No further than the events have got, so a reply is in the draft or an item, never both.
        reader.refresh(end)
        questions = reader.questions()
        items = reader.html(min(start, len(reader.entries)), len(reader.entries))
        return items | surroundings(reader, draft, reader.state(), questions)

    async with manager.subscribe(info, None, attends=True) as subscription:
        while not subscription.is_lost:
            for number, event in await subscription.next():
                if sent or event != events.StatusEvent(info.id, running=True):
                    draft.take(number, event)  # A first "running" begins no new turn.
            pieces = await manager.store.reading(pieces_up_to, subscription.position)
            changed = [html for key, html in pieces.items() if sent.get(key) != html]
            sent, start = pieces, max(start, thread.unsettled(reader.entries))
            yield start, changed
            await asyncio.sleep(_LEAST_PAUSE + len(draft.text) / 100_000)
