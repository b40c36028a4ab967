"""Messages that wait for the agent's next step, and can be withdrawn until then."""

import hashlib

from byline.agent.entries import UserMessage, decode
from byline.core.errors import NotFound
from byline.server.schemas import QueuedMessage
from byline.store import Database
from byline.store.sessions.transcripts import posted_by_id, take_back


def queued_messages(database: Database, session: str) -> list[QueuedMessage]:
    """The oldest first."""
    return [
        QueuedMessage(_id_of(number, stored), entry.words, entry.attached)
        for number, stored in posted_by_id(database, session).items()
        if isinstance(entry := decode(stored), UserMessage)
    ]


def withdraw(database: Database, session: str, message: str) -> None:
    """If it returns, no model is ever sent the message."""
    for number, stored in posted_by_id(database, session).items():
        is_it = _id_of(number, stored) == message and isinstance(decode(stored), UserMessage)
        if is_it and take_back(database, session, number, stored):
            return
    raise NotFound("That message no longer waits. The agent has read it, or it was withdrawn.")


def _id_of(number: int, stored: str) -> str:
    """Rows' numbers are used again, and an old id must not withdraw a different message."""
    return hashlib.sha256(f"{number} {stored}".encode()).hexdigest()[:16]
