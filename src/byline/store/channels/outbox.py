"""Messages for a channel, in order. Those that were tried are the record of what it was sent."""

import secrets
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, Row, func, insert, select, update

from byline.core.conversation import timestamp
from byline.store.db.database import Database
from byline.store.db.tables import channel_outbox, channels, sessions

# "ready" stands in for what is private, and "closed" says what became of a question.
MessageKind = Literal["result", "failure", "approval", "file", "ready", "closed", "notice", "test"]
MessageState = Literal["waiting", "asked", "sent", "dropped"]  # "asked" is sent, and still open.

_ROW = channel_outbox.c
_WITHOUT_DATA = [column for column in _ROW if column.name != "data"]


class NewOutboxMessage(Struct, frozen=True):
    """One message, or one part of a long one."""

    kind: MessageKind
    text: str
    title: str = ""
    session: str | None = None
    position: int | None = None  # If it holds any of the session: its transcript's length then.
    notification: int | None = None
    approval: str | None = None
    answers: str | None = None  # On a question's last part, with spaces between them.
    reply_to: str | None = None
    path: str | None = None  # These three are a file's.
    digest: str | None = None
    data: bytes | None = None  # Cleared once it is sent.


class OutboxMessage(NewOutboxMessage, frozen=True, kw_only=True):
    """One in the outbox."""

    id: int
    channel: str
    service: str
    chat: str
    key: str  # The same for each try.
    time: str
    state: MessageState
    attempts: int
    due: str | None
    tried: str | None  # When it first may have left.
    message: str | None  # The service's id for it.
    problem: str | None


def add(connection: Connection, channel: str, messages: Iterable[NewOutboxMessage]) -> list[str]:
    """For the chat that is paired now. Returns their keys."""
    to = connection.execute(select(*channels.c["service", "chat"]).filter_by(name=channel)).first()
    if not to:
        return []
    shared = {"channel": channel, "service": to.service, "chat": to.chat or "", "time": timestamp()}
    rows = [
        asdict(it) | shared | {"key": f"msg_{secrets.token_hex(12)}", "state": "waiting"}
        for it in messages
        # Its session may have been deleted while it was being prepared.
        if not it.session or connection.scalar(select(sessions.c.id).filter_by(id=it.session))
    ]
    for row in rows:
        connection.execute(insert(channel_outbox).values(attempts=0, **row))
    return [row["key"] for row in rows]


def find(
    database: Database, /, channel: str, limit: int = 100, **only: object
) -> list[OutboxMessage]:
    """The oldest first, without their files."""
    query = select(*_WITHOUT_DATA).filter_by(channel=channel, **only).order_by(_ROW.id)
    with database.read() as connection:
        return [_message(row) for row in connection.execute(query.limit(limit))]


def tried(database: Database, channel: str, limit: int) -> list[OutboxMessage]:
    """The newest first."""
    query = select(*_WITHOUT_DATA).where(_ROW.channel == channel, _ROW.tried.is_not(None))
    with database.read() as connection:
        rows = connection.execute(query.order_by(_ROW.id.desc()).limit(limit))
        return [_message(row) for row in rows]


def count_waiting(database: Database, channel: str) -> int:
    query = select(func.count()).where(_ROW.channel == channel, _ROW.state == "waiting")
    with database.read() as connection:
        return connection.scalar(query) or 0


def file_of(database: Database, number: int) -> bytes | None:
    with database.read() as connection:
        data: bytes | None = connection.scalar(select(_ROW.data).filter_by(id=number))
    return data


def set_fields(connection: Connection, number: int, **fields: object) -> None:
    connection.execute(update(channel_outbox).filter_by(id=number).values(**fields))


def begin_attempt(database: Database, message: OutboxMessage) -> bool:
    """Committed before it leaves. False if it has been dropped or deleted meanwhile."""
    waiting = update(channel_outbox).filter_by(id=message.id, state="waiting")
    begun = waiting.values(attempts=message.attempts + 1, tried=message.tried or timestamp())
    with database.write() as connection:
        return bool(connection.execute(begun).rowcount)


def mark_sent(database: Database, message: OutboxMessage, service_id: str) -> None:
    state = "asked" if message.answers else "sent"
    waiting = update(channel_outbox).filter_by(id=message.id, state="waiting")
    healthy = update(channels).filter_by(name=message.channel)
    with database.write() as connection:
        connection.execute(waiting.values(state=state, message=service_id, data=None, problem=None))
        connection.execute(healthy.values(send_problem=None, delivered=timestamp()))


def close_question(connection: Connection, question: OutboxMessage) -> bool:
    """False if it was closed already."""
    asked = update(channel_outbox).filter_by(id=question.id, state="asked")
    return bool(connection.execute(asked.values(state="sent")).rowcount)


def retry_now(connection: Connection, channel: str) -> None:
    waiting = update(channel_outbox).filter_by(channel=channel, state="waiting")
    connection.execute(waiting.values(due=None))


def drop(connection: Connection, message: OutboxMessage, why: str, whole: bool) -> bool:
    """With `whole`, the parts and the files that follow it go too. False if none was waiting."""
    same = _ROW.id == message.id
    if whole and message.notification:
        same = _ROW.notification == message.notification
    return _drop(connection, message.channel, why, same)


def abandon(connection: Connection, channel: str) -> None:
    """When its chat changes. The service's ids may then be used again, for other messages."""
    _drop(connection, channel, "The channel was removed, or paired again.")
    own = update(channel_outbox).filter_by(channel=channel)
    connection.execute(own.filter_by(state="asked").values(state="sent"))
    connection.execute(own.values(message=None, answers=None, chat=""))


def _drop(connection: Connection, channel: str, why: str, *only: ColumnElement[bool]) -> bool:
    waiting = update(channel_outbox).filter_by(channel=channel, state="waiting").where(*only)
    connection.execute(waiting.where(_ROW.tried.is_(None)).values(text="", title=""))
    return bool(
        connection.execute(waiting.values(state="dropped", problem=why, data=None)).rowcount
    )


def _message(row: Row[Any]) -> OutboxMessage:
    return OutboxMessage(**row._asdict())
