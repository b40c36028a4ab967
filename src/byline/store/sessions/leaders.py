"""Where daemons share a store: which one leads a turn, and whose users follow it.

These are rows of the workers' queue. Each change is made under the session's lock.
"""

from sqlalchemy import Connection, delete, insert, select

from byline.core.errors import Conflict
from byline.core.system.liveness import Liveness, process_id
from byline.store.db.database import Database
from byline.store.db.locks import of_session
from byline.store.db.tables import inbox, mail, sessions
from byline.store.sessions import worker_queue


class TurnEnded(Exception):
    """The turn that something was meant for has ended, so nothing was written."""


class Steered(Exception):
    """Steering has just come, so the turn was not ended."""


def leader_of(database: Database, session: str) -> str | None:
    """The daemon that leads its turn, which may have died."""
    with database.read() as connection:
        return _leader(connection, session)


def refuse_if_led(database: Database, liveness: Liveness, session: str) -> None:
    _refuse_other(leader_of(database, session), liveness, session)


def claim(connection: Connection, liveness: Liveness, session: str) -> None:
    _refuse_other(_leader(connection, session), liveness, session)
    worker_queue.clear(connection, session, "leader")
    connection.execute(insert(mail).values(session=session, topic="leader", body=liveness.name))


def take_over(database: Database, liveness: Liveness, session: str) -> None:
    with database.write(of_session(session)) as connection:
        if connection.scalar(select(sessions.c.active).filter_by(id=session)) is None:
            raise Conflict(f"The turn of session {session} has ended.")
        claim(connection, liveness, session)


def require_turn(connection: Connection, session: str) -> None:
    if not _leader(connection, session):
        raise TurnEnded


def require_no_steering(connection: Connection, session: str) -> None:
    if connection.scalar(select(inbox.c.id).filter_by(session=session).limit(1)) is not None:
        raise Steered


def ask_to_stop(database: Database, session: str) -> None:
    with database.write(of_session(session)) as connection:
        if _leader(connection, session):
            connection.execute(insert(mail).values(session=session, topic="stop", body=""))


def set_audience(
    database: Database, liveness: Liveness, session: str, attends: bool | None
) -> None:
    """Whether this daemon's followers can answer questions. None if it has no followers."""
    of_any = mail.c.session == session, mail.c.topic.in_(("watching", "attending"))
    with database.write(of_session(session)) as connection:
        for name in set(connection.scalars(select(mail.c.body).where(*of_any))):
            if name == liveness.name or not liveness.is_alive(name):
                connection.execute(delete(mail).where(*of_any, mail.c.body == name))
        if attends is not None:
            topic = "attending" if attends else "watching"
            connection.execute(
                insert(mail).values(session=session, topic=topic, body=liveness.name)
            )


def audience_elsewhere(database: Database, liveness: Liveness, session: str) -> list[bool]:
    """For each other living daemon that has followers, whether they can answer questions."""
    query = select(mail.c.body, mail.c.topic).where(
        mail.c.session == session,
        mail.c.topic.in_(("watching", "attending")),
        mail.c.body != liveness.name,
    )
    with database.read() as connection:
        rows = connection.execute(query).all()
    return [topic == "attending" for name, topic in rows if liveness.is_alive(name)]


def _leader(connection: Connection, session: str) -> str | None:
    query = select(mail.c.body).filter_by(session=session, topic="leader")
    found: str | None = connection.scalar(query)
    return found


def _refuse_other(leader: str | None, liveness: Liveness, session: str) -> None:
    if leader and leader != liveness.name and liveness.is_alive(leader):
        raise Conflict(f"Session {session} has a turn under way, in daemon {process_id(leader)}.")
