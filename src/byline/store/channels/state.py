"""Where each channel stands: its cursors, its pairing and its health."""

from collections.abc import Collection

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, delete, func, insert, select, update

from byline.core.system.liveness import Liveness
from byline.store.channels import inbox, outbox
from byline.store.db.database import Database
from byline.store.db.tables import channels, notifications


class ChannelState(Struct, frozen=True):
    """A channel's row."""

    name: str
    service: str = ""  # Its kind.
    holder: str | None = None  # The daemon that runs it.
    notified: int | None = None  # The last notification that it has dealt with.
    bot: str | None = None
    bot_name: str | None = None
    pairing_link: str | None = None
    cursor: str | None = None
    person: str | None = None
    person_name: str | None = None
    chat: str | None = None
    session: str | None = None  # The conversation that the chat continues.
    code: str | None = None  # A digest of the pairing code.
    code_expires: str | None = None
    code_tries: int | None = None  # How many are left.
    listening: bool | None = None
    receive_problem: str | None = None
    send_problem: str | None = None
    delivered: str | None = None  # When it last took a message.


def state_of(database: Database, name: str) -> ChannelState:
    with database.read() as connection:
        return state_in(connection, name)


def state_in(connection: Connection, name: str) -> ChannelState:
    row = connection.execute(select(channels).filter_by(name=name)).first()
    return msgspec.convert(row, ChannelState, from_attributes=True) if row else ChannelState(name)


def set_state(connection: Connection, name: str, **fields: object) -> None:
    connection.execute(update(channels).filter_by(name=name).values(**fields))


def change_state(database: Database, /, name: str, **fields: object) -> None:
    with database.write() as connection:
        set_state(connection, name, **fields)


def latest_notification(database: Database) -> int:
    with database.read() as connection:
        return latest_notification_in(connection)


def latest_notification_in(connection: Connection) -> int:
    return connection.scalar(select(func.max(notifications.c.id))) or 0


def register(database: Database, name: str, service: str, since: int | None = None) -> None:
    """A new channel is told only of notifications after `since`, or from now on."""
    with database.write() as connection:
        if (known := state_in(connection, name)).service != service:
            _remove(connection, name)
            connection.execute(insert(channels).values(name=name, service=service))
        if known.service != service or known.notified is None:
            start = latest_notification_in(connection) if since is None else since
            set_state(connection, name, notified=start)


def claim(database: Database, liveness: Liveness, name: str) -> bool:
    """False if another daemon that shares the store is running it."""
    with database.write() as connection:
        holder = state_in(connection, name).holder
        if holder and holder != liveness.name and liveness.is_alive(holder):
            return False
        set_state(connection, name, holder=liveness.name, listening=False)
    return True


def suspend_others(database: Database, configured: Collection[str]) -> None:
    """They keep their pairing, since an editor may have emptied config.toml for a moment."""
    with database.write() as connection:
        others = update(channels).where(channels.c.name.not_in(configured))
        connection.execute(others.values(notified=None))


def set_bot(database: Database, name: str, bot: str, bot_name: str, pairing_link: str) -> None:
    with database.write() as connection:
        if state_in(connection, name).bot not in (None, bot):
            unpair(connection, name)
            set_state(connection, name, cursor=None)
        set_state(connection, name, bot=bot, bot_name=bot_name, pairing_link=pairing_link)


def unpair(connection: Connection, name: str) -> None:
    """Nothing that was from or for the last person goes any further."""
    cleared = ("person", "person_name", "chat", "session", "code", "send_problem")
    set_state(connection, name, **dict.fromkeys(cleared))
    inbox.abandon(connection, name)
    outbox.abandon(connection, name)


def remove(database: Database, name: str) -> None:
    """The record of what it was sent stays."""
    with database.write() as connection:
        _remove(connection, name)


def _remove(connection: Connection, name: str) -> None:
    unpair(connection, name)
    connection.execute(delete(channels).filter_by(name=name))
