"""The user's inbox, and channels."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Text, false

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
