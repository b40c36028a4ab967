"""Taking sessions' content out of the store. Their receipts stay."""

from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select, update

from byline.llm.training_policy.consent import of_session
from byline.store.channels.erasure import forget_sessions
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.locks import lock, of_content
from byline.store.db.tables import (
    account_log,
    alternatives,
    approvals,
    blobs,
    consents,
    grants,
    idempotency_keys,
    inbox,
    ledger,
    mail,
    measurements,
    notifications,
    pointers,
    samples,
    schedules,
    sessions,
    transcript,
    visits,
)
from byline.store.sessions import exposure_index, search_index
from byline.store.sessions.transcripts import entries_of_type


def rewrite(database: Database, holding: str, change: Callable[[str], str], repost: str) -> None:
    """The one exception to transcripts' only growing.

    Each changed session is told of it in the same transaction: its last entry with the tag `repost`
    goes to its inbox.
    """
    changed = set()
    found = select(transcript).where(transcript.c.entry.contains(holding, autoescape=True))
    with database.write() as connection:
        for row in connection.execute(found).all():
            if (entry := change(row.entry)) != row.entry:
                same = update(transcript).filter_by(session=row.session, position=row.position)
                connection.execute(same.values(entry=entry))
                changed.add(row.session)
        _erase_derived(database, connection, changed)
        for row in connection.execute(select(inbox)).all():
            connection.execute(update(inbox).filter_by(id=row.id).values(entry=change(row.entry)))
        for session in changed:
            _, tagged = entries_of_type(Driver.within(database, connection), session, repost)
            waiting = connection.scalars(select(inbox.c.entry).filter_by(session=session)).all()
            if tagged and tagged[-1] not in waiting:
                connection.execute(insert(inbox).values(session=session, entry=tagged[-1]))


def erase(database: Database, family: Collection[str]) -> None:
    receipts, subjects = _receipts_of(family), [*map(of_session, family)]
    with database.write() as connection:
        for session in family:
            lock(connection, of_content(session))
        _erase_derived(database, connection, family)
        for table in (consents, pointers):
            connection.execute(delete(table).where(table.c.subject.in_(subjects)))
        # A provider's error can quote the conversation, and so it is outside the hash.
        connection.execute(update(ledger).where(ledger.c.receipt.in_(receipts)).values(error=None))
        for table in (transcript, blobs, inbox, mail, grants, visits, account_log, notifications):
            connection.execute(delete(table).where(table.c.session.in_(family)))
        forget_sessions(connection, family)
        # A key that is being served may be that of this very deletion.
        served = delete(idempotency_keys).where(idempotency_keys.c.process.is_(None))
        connection.execute(served.where(idempotency_keys.c.session.in_(family)))
        connection.execute(delete(approvals).where(approvals.c.root.in_(family)))
        connection.execute(delete(schedules).where(schedules.c.made_by.in_(family)))
        ran = update(schedules).where(schedules.c.last_session.in_(family))
        connection.execute(ran.values(last_session=None))
        connection.execute(delete(sessions).where(sessions.c.id.in_(family)))
    database.kind.flush()


def _erase_derived(database: Database, connection: Connection, among: Collection[str]) -> None:
    """What was made from these sessions' text, and so may hold it."""
    exposure_index.forget(connection, among)
    search_index.forget(Driver.within(database, connection), among)
    for table in (alternatives, samples, measurements):
        connection.execute(delete(table).where(table.c.receipt.in_(_receipts_of(among))))


def _receipts_of(among: Collection[str]) -> Select[Any]:
    return select(ledger.c.receipt).where(ledger.c.session.in_(among), ledger.c.token.is_(None))
