"""What a worker and the daemon tell each other during a turn. Temporal is told none of it."""

from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from byline.store.db.database import Database
from byline.store.db.locks import of_session
from byline.store.db.tables import mail

Topic = Literal["events", "stop"]


def send(database: Database, session: str, topic: Topic, body: str = "") -> None:
    with database.write(of_session(session)) as connection:
        connection.execute(insert(mail).values(session=session, topic=topic, body=body))


def read(database: Database, session: str, topic: Topic) -> dict[int, str]:
    """The bodies of the messages that are waiting, by their ids and in order."""
    query = select(mail.c.id, mail.c.body).filter_by(session=session, topic=topic)
    with database.read() as connection:
        return {row.id: row.body for row in connection.execute(query.order_by(mail.c.id))}


def discard(database: Database, ids: list[int]) -> None:
    with database.read() as connection:
        owners = connection.scalars(select(mail.c.session).where(mail.c.id.in_(ids)).distinct())
        locks = [*map(of_session, owners)]
    if locks:
        with database.write(*locks) as connection:
            connection.execute(delete(mail).where(mail.c.id.in_(ids)))


def clear(connection: Connection, session: str) -> None:
    connection.execute(delete(mail).filter_by(session=session))
