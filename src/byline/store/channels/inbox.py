"""Messages from a channel, from before they are acknowledged until they are handled."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from byline.core.conversation import timestamp
from byline.store.db.database import Database
from byline.store.db.tables import channel_inbox

_ROW = channel_inbox.c


class Received(NamedTuple):
    """A message that has not been handled, as JSON."""

    id: int
    message: str


def add(connection: Connection, channel: str, key: str, message: str | None) -> None:
    """One that is delivered again is ignored. With no `message`, it is handled already."""
    if not connection.scalar(select(_ROW.id).filter_by(channel=channel, key=key)):
        row = {"message": message, "handled": None if message else timestamp()}
        connection.execute(insert(channel_inbox).values(channel=channel, key=key, **row))


def oldest(database: Database, channel: str) -> Received | None:
    query = select(_ROW.id, _ROW.message).filter_by(channel=channel, handled=None)
    with database.read() as connection:
        row = connection.execute(query.order_by(_ROW.id).limit(1)).first()
    return Received(*row) if row else None


def mark_handled(connection: Connection, number: int, session: str | None = None) -> bool:
    """False if it was so already. `session` is the one that now has its words."""
    waiting = update(channel_inbox).filter_by(id=number, handled=None)
    done = waiting.values(message=None, handled=timestamp(), session=session)
    return bool(connection.execute(done).rowcount)


def last_to_write(database: Database, session: str, before: str) -> str | None:
    """The channel from which the session had last heard."""
    query = select(_ROW.channel).where(_ROW.session == session, _ROW.handled <= before)
    with database.read() as connection:
        found: str | None = connection.scalar(query.order_by(_ROW.handled.desc()).limit(1))
    return found


def abandon(connection: Connection, channel: str) -> None:
    connection.execute(delete(channel_inbox).filter_by(channel=channel, handled=None))
