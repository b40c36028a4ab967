"""Subagents, private paths, approvals, the network's log and schedules."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, LargeBinary, Text, false

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("ledger", Column("purpose", Text))
    op.add_column("ledger", Column("position", BigInteger))
    op.add_column("sessions", Column("parent", Text))
    op.add_column("sessions", Column("private", Boolean, nullable=False, server_default=false()))
    op.add_column("sessions", Column("sandbox", Text, nullable=False, server_default="auto"))
    op.add_column("sessions", Column("schedule", Text))
    op.add_column("sessions", Column("active", Text))
    op.create_index("sessions_parent", "sessions", ["parent"])
    op.create_table(
        "inbox",
        Column("id", Integer, primary_key=True),
        Column("session", Text, ForeignKey("sessions.id"), nullable=False),
        Column("entry", Text, nullable=False),
    )
    op.create_table(
        "marks",
        Column("path", LargeBinary, primary_key=True),
        Column("cause", Text, nullable=False),
        Column("time", Text, nullable=False),
        Column("inode", Text),
        Column("born", Text),
        Column("above", Text, nullable=False),
    )
    op.create_table(
        "grants",
        Column("kind", Text, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("session", Text, primary_key=True),
        Column("time", Text, nullable=False),
    )
    op.create_table(
        "visits",
        Column("id", Integer, primary_key=True),
        Column("time", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("host", Text, nullable=False),
        Column("port", Integer, nullable=False),
        Column("address", Text),
        Column("allowed", Boolean, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "schedules",
        Column("id", Text, primary_key=True),
        Column("task", Text, nullable=False),
        Column("workspace", Text, nullable=False),
        Column("model", Text),
        Column("private", Boolean, nullable=False),
        Column("cron", Text),
        Column("zone", Text, nullable=False),
        Column("next", Text),
        Column("made_by", Text),
        Column("last_session", Text),
    )
