"""A session that this process holds: its transcript, and the way to add to it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from byline.agent import blobs
from byline.agent.entries import Entry, SystemPrompt, decode, encode, receipt_of
from byline.agent.projections import Transcript
from byline.core.system.liveness import Liveness
from byline.core.system.tasks import uninterrupted
from byline.store import Database, StoreError
from byline.store.db.async_store import AsyncStore
from byline.store.db.driver import Driver
from byline.store.sessions.blobs import all_blobs
from byline.store.sessions.transcripts import (
    Also,
    InboxChanged,
    Lease,
    Row,
    posted,
    read_transcript,
    timed_entries,
)

OnAppend = Callable[["Session", int], None]  # With the position of the first new entry.


class Session:
    """A transcript in memory, which only this process may add to for now."""

    def __init__(
        self, store: AsyncStore, lease: Lease, entries: Transcript, on_append: OnAppend | None
    ) -> None:
        self.id, self.store, self.entries = lease.session, store, entries
        self._lease, self._on_append = lease, on_append

    async def append(self, *entries: Entry, also: Also | None = None) -> None:
        """All of them or none, and `also` in the same transaction."""
        position = len(self.entries)
        written = self.store.submit(lambda _: self._lease.append(position, rows(entries), also))
        try:
            await uninterrupted(written)
        finally:  # Even if we were cancelled, what is in memory must match the store.
            if not written.exception():
                self.entries += entries
                if self._on_append:
                    self._on_append(self, position)

    async def read_inbox(self) -> bool:
        """Appends what was left for the session. Never between a call and its result."""
        while True:
            waiting, taking = await self.store.read(posted, self.id)
            with suppress(InboxChanged):
                if entries := [decode(it) for it in waiting]:
                    await self.append(*entries, also=taking)
                if any(type(it) is SystemPrompt for it in entries):
                    # A deletion posts one when it has erased what this session quoted.
                    self.entries = Transcript(await self.store.read(load_with_files, self.id))
                return bool(entries)


@asynccontextmanager
async def hold(
    store: AsyncStore,
    liveness: Liveness,
    session: str,
    on_append: OnAppend | None = None,
    known: Transcript | None = None,
) -> AsyncIterator[Session]:
    """Raises `Conflict` if a living process has it.

    `known` is the transcript from an earlier hold. It is read again only if it has grown since.
    """
    taken: asyncio.Future[Lease] = store.submit(Lease, liveness, session)
    try:
        lease = await uninterrupted(taken)
        if known is None or len(known) != lease.length_when_taken:
            known = Transcript(await store.read(load_with_files, session))
        yield Session(store, lease, known, on_append)
    finally:
        if not taken.exception():
            with suppress(StoreError):  # On a full disk; the lease ends with this process anyway.
                await store.write(lambda _: taken.result().release())


def rows(entries: Sequence[Entry]) -> list[Row]:
    return [Row(encode(it), receipt_of(it), files) for it, files in map(blobs.detach, entries)]


def load_entries(
    database: Database, session: str, start: int = 0, end: int | None = None
) -> list[Entry]:
    """Images and documents are only named, by their hashes."""
    return _decode_all(session, (it.entry for it in read_transcript(database, session, start, end)))


def load_timed(database: Database, session: str) -> tuple[list[str], list[Entry]]:
    """When each entry was written, and the entries."""
    stored = read_transcript(database, session)
    return [it.time for it in stored], _decode_all(session, (it.entry for it in stored))


def load_with_files(database: Database, session: str) -> list[Entry]:
    """As a model is sent them."""
    return database.query(timed_with_files, session)[1]


def timed_with_files(driver: Driver, session: str) -> tuple[list[str], list[Entry]]:
    """When each entry was written, and the entries with their files."""
    stored, files = timed_entries(driver, session), all_blobs(driver, session)
    entries = _decode_all(session, (entry for _, entry in stored))
    try:
        return [time for time, _ in stored], [blobs.attach(it, files) for it in entries]
    except KeyError as error:
        raise StoreError(f"Session {session} has lost the file {error.args[0]}.") from None


def _decode_all(session: str, stored: Iterable[str]) -> list[Entry]:
    try:
        return [decode(entry) for entry in stored]
    except ValueError as error:
        raise StoreError(f"Session {session} has an entry that cannot be read: {error}") from None
