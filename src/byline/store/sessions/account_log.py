"""What was sent to connectors, mail servers, calendars and stores."""

from typing import Any, Literal

import msgspec
from msgspec import Struct
from sqlalchemy import insert, select

from byline.core.conversation import timestamp
from byline.store.db.database import Database
from byline.store.db.locks import of_session
from byline.store.db.tables import account_log

AccountKind = Literal["connector", "mail", "calendar", "store", "channel"]


class SentToAccount(Struct, frozen=True):
    """One request, with what it told the server."""

    time: str
    session: str  # Empty for the user's own commands and pages.
    action: str
    sent: Any


def log_sent(
    database: Database, session: str, kind: AccountKind, account: str, action: str, sent: Any
) -> None:
    row = {"session": session, "kind": kind, "account": account, "action": action}
    text = msgspec.json.encode(sent).decode()
    with database.write(of_session(session)) as connection:
        connection.execute(insert(account_log).values(time=timestamp(), sent=text, **row))


def sent_to(
    database: Database, kind: AccountKind, account: str, limit: int | None = None
) -> list[SentToAccount]:
    """The newest first."""
    query = select(account_log).filter_by(kind=kind, account=account)
    with database.read() as connection:
        rows = connection.execute(query.order_by(account_log.c.id.desc()).limit(limit))
        return [
            SentToAccount(it.time, it.session, it.action, msgspec.json.decode(it.sent))
            for it in rows
        ]
