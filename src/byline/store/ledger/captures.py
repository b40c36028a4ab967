"""The bodies of outside clients' calls, which are stored only if the user asks."""

from collections.abc import Iterator

import msgspec
from sqlalchemy import select

from byline.core.conversation import Reply, timestamp
from byline.llm.providers.wire import dumps
from byline.store.db.database import Database
from byline.store.db.driver import Driver
from byline.store.db.tables import captures
from byline.store.ledger.retention import oldest_kept


def capture(driver: Driver, receipt: str, request: object, reply: Reply | None) -> None:
    statement = "INSERT INTO captures (receipt, time, request, reply) VALUES (?, ?, ?, ?)"
    driver.run(statement, receipt, timestamp(), dumps(request), reply and dumps(reply))


def captured_requests(database: Database) -> Iterator[tuple[str, object]]:
    with database.read() as connection:
        for receipt, request in connection.execute(select(captures.c.receipt, captures.c.request)):
            yield receipt, msgspec.json.decode(request)


def find_capture(database: Database, receipt: str, days: float) -> dict[str, object] | None:
    query = select(captures).where(
        captures.c.receipt == receipt, captures.c.time >= oldest_kept(days)
    )
    with database.read() as connection:
        if (row := connection.execute(query).first()) is None:
            return None
    bodies = {"request": row.request, "reply": row.reply or "null"}
    return {"receipt": receipt} | {name: msgspec.json.decode(body) for name, body in bodies.items()}
