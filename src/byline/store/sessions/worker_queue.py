"""What a worker and the daemon tell each other during a turn. Temporal is told none of it."""

from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from byline.store.db.database import Database
from byline.store.db.locks import of_session
from byline.store.db.tables import mail

Topic = Literal["events", "stop", "leader"]


def send(database: Database, session: str, topic: Topic, body: str = "") -> None:
    with database.write(of_session(session)) as connection:
        connection.execute(insert(mail).values(session=session, topic=topic, body=body))


def read(database: Database, session: str, topic: Topic, after: int = 0) -> dict[int, str]:
    """The bodies of the messages that are waiting, by their ids and in order."""
    query = select(mail.c.id, mail.c.body).filter_by(session=session, topic=topic)
    query = query.where(mail.c.id > after)
    with database.read() as connection:
        return {row.id: row.body for row in connection.execute(query.order_by(mail.c.id))}


def discard(database: Database, session: str, up_to: int) -> None:
    """Its events, as far as that id."""
    with database.write(of_session(session)) as connection:
        events = delete(mail).filter_by(session=session, topic="events")
        connection.execute(events.where(mail.c.id <= up_to))


def clear(connection: Connection, session: str, *topics: Topic) -> None:
    connection.execute(delete(mail).where(mail.c.session == session, mail.c.topic.in_(topics)))
