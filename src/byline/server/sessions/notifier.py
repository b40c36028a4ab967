"""What a turn puts in the inbox. Each method runs within its caller's transaction."""

from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from byline.agent import transcript, unattended
from byline.agent.entries import Entry, UserMessage
from byline.core.conversation.approval import Approval, Origin
from byline.store.sessions.notifications import notify


class Notifier:
    """Tells of a turn's end and its questions, unless the user is there to see them."""

    def __init__(
        self, session: str, entries: Sequence[Entry], is_watched: Callable[[], bool]
    ) -> None:
        self._session, self._is_watched = session, is_watched
        self._origin = _origin(entries)
        is_in_background = unattended.is_in_background(unattended.request_of(entries))
        self._tells_always = is_in_background or self._origin == "channel"

    @property
    def is_needed(self) -> bool:
        return self._tells_always or not self._is_watched()

    def asked(self, connection: Connection, approval: Approval) -> None:
        """A question is added once, however often this is called."""
        if self.is_needed:
            text = approval.question
            notify(connection, self._session, "approval", text, self._origin, approval.id)

    def ended(self, connection: Connection, entries: Sequence[Entry]) -> None:
        answer, halted = transcript.answer(entries)
        if not self.is_needed or unattended.has_nothing_to_report(entries):
            return
        if not halted:
            notify(connection, self._session, "result", answer, self._origin)
        elif not halted.by_user:
            notify(connection, self._session, "failure", halted.reason, self._origin)


def _origin(entries: Sequence[Entry]) -> Origin | None:
    """Whoever steers a turn from a channel expects its answer there too."""
    since_request = entries[transcript.request_position(entries) :]
    origins = [it.origin for it in since_request if type(it) is UserMessage]
    return "channel" if "channel" in origins else next(iter(origins), None)
