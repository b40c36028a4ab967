"""What the user has allowed for a whole session, or for good."""

from collections.abc import Collection

from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select

from byline.core.conversation import timestamp
from byline.store.db.database import Database
from byline.store.db.tables import grants


class Grant(Struct, frozen=True):
    """A lasting approval."""

    kind: str
    subject: str
    session: str | None  # None for all of them.
    time: str


def is_granted(database: Database, kind: str, subject: str, session: str, since: str = "") -> bool:
    query = select(grants.c.time).filter_by(kind=kind, subject=subject)
    query = query.where(grants.c.session.in_(("", session)), grants.c.time > since)
    with database.read() as connection:
        return connection.scalar(query) is not None


def grant(database: Database, kind: str, subject: str, session: str | None) -> None:
    with database.write() as connection:
        add_grant(connection, kind, subject, session)


def add_grant(connection: Connection, kind: str, subject: str, session: str | None) -> None:
    key = {"kind": kind, "subject": subject, "session": session or ""}
    connection.execute(delete(grants).filter_by(**key))
    connection.execute(insert(grants).values(time=timestamp(), **key))


def list_grants(database: Database) -> list[Grant]:
    with database.read() as connection:
        rows = connection.execute(select(grants).order_by(grants.c.time))
        return [Grant(row.kind, row.subject, row.session or None, row.time) for row in rows]


def revoke(database: Database, subject: str, **only: str) -> bool:
    with database.write_guards() as connection:
        matching = func.lower(grants.c.subject) == subject.lower()
        return bool(connection.execute(delete(grants).where(matching).filter_by(**only)).rowcount)


def revoke_kinds(database: Database, kinds: Collection[str], session: str) -> None:
    with database.write() as connection:
        connection.execute(
            delete(grants).where(grants.c.kind.in_(kinds)).filter_by(session=session)
        )
