"""A session that this process holds: its transcript, and the way to add to it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from byline.agent.entries import Entry, decode, encode, receipt_of
from byline.core.system.liveness import Liveness
from byline.store import Database, StoreError
from byline.store.sessions.transcripts import Also, Lease, Row, posted, read_transcript

OnAppend = Callable[["Session", int], None]  # With the position of the first new entry.


class Session:
    def __init__(self, lease: Lease, entries: list[Entry], on_append: OnAppend | None) -> None:
        self.id = lease.session
        self.database = lease.database
        self.entries = entries
        self._lease = lease
        self._on_append = on_append

    def append(self, *entries: Entry, also: Also | None = None) -> None:
        position = len(self.entries)
        self._lease.append(position, rows(entries), also)
        self.entries += entries
        if self._on_append:
            self._on_append(self, position)

    def take_post(self) -> bool:
        """Appends what was left in the inbox. Never between a call and its result."""
        waiting, taking = posted(self.database, self.id)
        if waiting:
            self.append(*map(decode, waiting), also=taking)
        return bool(waiting)


def rows(entries: Sequence[Entry]) -> list[Row]:
    return [(encode(entry), receipt_of(entry)) for entry in entries]


def load_entries(database: Database, session: str, start: int = 0) -> list[Entry]:
    try:
        return [decode(stored.entry) for stored in read_transcript(database, session, start)]
    except ValueError as error:
        raise StoreError(f"Session {session} has an entry that cannot be read: {error}") from None


@contextmanager
def hold(
    database: Database, liveness: Liveness, session: str, on_append: OnAppend | None = None
) -> Iterator[Session]:
    lease = Lease(database, liveness, session)
    try:
        yield Session(lease, load_entries(database, session), on_append)
    finally:
        with suppress(StoreError):  # On a full disk; the lease ends with this process anyway.
            lease.release()
