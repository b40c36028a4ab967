"""The user's inbox: what happened while they were not looking."""

from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, insert, select

from byline.core.conversation import timestamp
from byline.core.conversation.approval import Origin
from byline.store.db.database import Database
from byline.store.db.locks import lock
from byline.store.db.tables import notifications, sessions

NotificationKind = Literal["result", "failure", "approval", "warning"]


class NewNotification(Struct, frozen=True, kw_only=True):
    """The end of a turn, a question within one, or a warning about what a lane serves."""

    kind: NotificationKind
    session: str  # Never a subagent. Empty for a warning.
    position: int  # The length of its transcript then.
    approval: str | None = None
    origin: Origin | None = None  # Of the turn's message.
    private: bool  # If so, `title` and `text` must not leave this machine.
    title: str
    text: str  # The whole answer, the reason or the question.


class Notification(NewNotification, frozen=True, kw_only=True):
    """One in the inbox."""

    id: int
    time: str
    read: str | None = None  # When.


def add_notification(connection: Connection, new: NewNotification) -> None:
    """In the transaction that ends the turn or asks the question, so that no crash loses it."""
    lock(connection, "notifications")  # Readers keep their place by id, so ids commit in order.
    connection.execute(insert(notifications).values(time=timestamp(), **asdict(new)))


def notify(
    connection: Connection,
    session: str,
    kind: NotificationKind,
    text: str,
    origin: Origin | None,
    approval: str | None = None,
) -> None:
    """Adds one about a session as it now stands. A question that is there already is left."""
    known = select(notifications.c.id).filter_by(session=session, approval=approval)
    if approval and connection.scalar(known):
        return
    if row := connection.execute(select(sessions).filter_by(id=session)).first():
        new = NewNotification(
            kind=kind,
            session=session,
            position=row.length,
            approval=approval,
            origin=origin,
            private=row.private,
            title=row.title,
            text=text,
        )
        add_notification(connection, new)


def notifications_after(database: Database, after: int, limit: int = 100) -> list[Notification]:
    """The oldest first."""
    query = select(notifications).where(notifications.c.id > after).order_by(notifications.c.id)
    with database.read() as connection:
        rows = connection.execute(query.limit(limit))
        return [msgspec.convert(row, Notification, from_attributes=True) for row in rows]
