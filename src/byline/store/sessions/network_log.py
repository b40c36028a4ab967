"""The log of the network gate."""

import asyncio
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import insert, select

from byline.core.conversation import timestamp
from byline.store.db.async_store import AsyncStore
from byline.store.db.database import Database
from byline.store.db.locks import of_session
from byline.store.db.tables import visits


def log_visit(database: Database, session: str, visit: Struct) -> None:
    with database.write(of_session(session)) as connection:
        connection.execute(
            insert(visits), {"time": timestamp(), "session": session} | asdict(visit)
        )


def log_in_background(
    store: AsyncStore, session: str, visit: Struct, warn: Callable[[str], None]
) -> None:
    """The connection does not wait for the write, so a failure can only be reported."""

    def check(written: asyncio.Future[None]) -> None:
        if not written.cancelled() and (error := written.exception()):
            warn(f"A connection is missing from the network log. {error}")

    store.submit(log_visit, session, visit).add_done_callback(check)


def list_visits(database: Database, session: str | None) -> list[dict[str, Any]]:
    query = select(*(column for column in visits.c if column.name != "id")).order_by(visits.c.id)
    with database.read() as connection:
        rows = connection.execute(query.where(visits.c.session == session) if session else query)
        return [dict(row) for row in rows.mappings()]
