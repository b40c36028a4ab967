"""The user's inbox, and channels."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, LargeBinary, Text, false

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("schedules", Column("quiet", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "notifications",
        Column("id", Integer, primary_key=True),
        Column("time", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("position", BigInteger, nullable=False),
        Column("approval", Text),
        Column("origin", Text),
        Column("private", Boolean, nullable=False),
        Column("title", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("read", Text),
        Index("notifications_session", "session"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "channels",
        Column("name", Text, primary_key=True),
        Column("service", Text, nullable=False),
        Column("holder", Text),
        Column("notified", BigInteger),
        Column("bot", Text),
        Column("bot_name", Text),
        Column("pairing_link", Text),
        Column("cursor", Text),
        Column("person", Text),
        Column("person_name", Text),
        Column("chat", Text),
        Column("session", Text),
        Column("code", Text),
        Column("code_expires", Text),
        Column("code_tries", Integer),
        Column("listening", Boolean),
        Column("receive_problem", Text),
        Column("send_problem", Text),
        Column("delivered", Text),
    )
    op.create_table(
        "channel_inbox",
        Column("id", Integer, primary_key=True),
        Column("channel", Text, nullable=False),
        Column("key", Text, nullable=False),
        Column("message", Text),
        Column("handled", Text),
        Column("session", Text),
        Index("channel_inbox_key", "channel", "key", unique=True),
        Index("channel_inbox_handled", "channel", "handled"),
        Index("channel_inbox_session", "session"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "channel_outbox",
        Column("id", Integer, primary_key=True),
        Column("channel", Text, nullable=False),
        Column("service", Text, nullable=False),
        Column("chat", Text, nullable=False),
        Column("key", Text, nullable=False),
        Column("time", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("session", Text),
        Column("position", BigInteger),
        Column("notification", BigInteger),
        Column("approval", Text),
        Column("answers", Text),
        Column("reply_to", Text),
        Column("path", Text),
        Column("digest", Text),
        Column("data", LargeBinary),
        Column("state", Text, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", Text),
        Column("tried", Text),
        Column("message", Text),
        Column("problem", Text),
        Index("channel_outbox_state", "channel", "state"),
        Index("channel_outbox_session", "session"),
        sqlite_autoincrement=True,
    )
