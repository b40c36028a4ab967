"""Taking deleted sessions out of the channels' tables."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select, update

from byline.core.conversation import timestamp
from byline.store.db.tables import account_log, channel_inbox, channel_outbox, channels

DELETED = "deleted"  # An action in the account log. Its `sent` is a number of messages.


def forget_sessions(connection: Connection, family: Collection[str]) -> None:
    """Only a count stays, so that `seen` can say that it no longer knows."""
    row = channel_outbox.c
    sent = select(row.channel).where(
        row.session.in_(family), row.position.is_not(None), row.tried.is_not(None)
    )
    received = select(channel_inbox.c.channel).where(channel_inbox.c.session.in_(family))
    for channel, count in Counter(connection.scalars(sent.union_all(received))).items():
        facts = {"kind": "channel", "account": channel, "action": DELETED, "sent": str(count)}
        connection.execute(insert(account_log).values(time=timestamp(), session="", **facts))
    for table in (channel_inbox, channel_outbox):
        connection.execute(delete(table).where(table.c.session.in_(family)))
    connection.execute(update(channels).where(channels.c.session.in_(family)).values(session=None))
