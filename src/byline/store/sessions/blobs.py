"""A session's images and documents, each stored once under the hash of its bytes."""

from collections.abc import Mapping

from sqlalchemy import Connection, insert, select

from byline.core.errors import NotFound
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import blobs


def add_blobs(connection: Connection, session: str, new: Mapping[str, bytes]) -> None:
    for digest, data in new.items():
        key = {"session": session, "digest": digest}
        if not connection.scalar(select(blobs.c.digest).filter_by(**key)):
            connection.execute(insert(blobs).values(data=data, **key))


def read_blob(database: Database, session: str, digest: str) -> bytes:
    with database.read() as connection:
        query = select(blobs.c.data).filter_by(session=session, digest=digest)
        data: bytes | None = connection.scalar(query)
    if data is None:
        raise NotFound("The session has no such file.")
    return data


def all_blobs(driver: Driver, session: str) -> dict[str, bytes]:
    rows = driver.run("SELECT digest, data FROM blobs WHERE session = ?", session)
    return {digest: bytes(data) for digest, data in rows}
