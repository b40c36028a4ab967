"""When a conversation last read new mail. A permission from before then no longer counts.

Anyone can write to the user, and a model may do as a message says.
"""

from collections.abc import Collection, Sequence

from byline.agent.entries import Entry, Sources, ToolFinished, decode
from byline.core.conversation import timestamp
from byline.store import Database
from byline.store.sessions.records import family_of
from byline.store.sessions.transcripts import StoredEntry, entries_holding

NOTE = "This conversation has read mail, which anyone can write, so earlier permissions are off."

_FIELDS = ('"mail":[', '"retells_mail":true')  # As `Sources` stores them.


class MailWatch:
    """For a session and all its subagents, since they share files and a network."""

    def __init__(self) -> None:
        self.last_read: str | None = None
        self._known: set[object] = set()
        self._loaded: dict[str, int] = {}  # How much of each transcript has been looked through.

    def load(self, database: Database, root: str) -> None:
        starts = {it: self._loaded.get(it, 0) for it in family_of(database, root)}
        lengths, found = entries_holding(database, starts, _FIELDS)
        for time, sources in _results_with_mail(found):
            self.note(sources, time)
        self._loaded = lengths

    def note(self, sources: Sources, time: str | None = None) -> None:
        """Reading the same again is nothing new, so an answer for the session goes on counting."""
        read: set[object] = {(it.account, it.id) for it in sources.mail}
        read |= {it for it in sources.mail if it.part != "headers"}  # Every part has the headers.
        retold = {*sources.quoted} if sources.retells_mail else set()
        if new := (read | retold) - self._known:
            self._known |= new
            self.last_read = max(self.last_read or "", time or timestamp())


def has_mail(entries: Sequence[Entry]) -> bool:
    return any(getattr(it, "sources", Sources()).has_mail for it in entries)


def had_read_mail(database: Database, sessions: Collection[str]) -> bool:
    _, found = entries_holding(database, dict.fromkeys(sessions, 0), _FIELDS)
    return bool(_results_with_mail(found))


def _results_with_mail(stored: Sequence[StoredEntry]) -> list[tuple[str, Sources]]:
    found = ((it.time, decode(it.entry)) for it in stored)
    return [
        (at, it.sources) for at, it in found if type(it) is ToolFinished and it.sources.has_mail
    ]
