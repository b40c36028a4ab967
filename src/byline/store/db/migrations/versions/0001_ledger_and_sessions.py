"""The ledger, and sessions with their transcripts."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "writers",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("process", Text, nullable=False, unique=True),
        Column("length", BigInteger, nullable=False),
        Column("head", Text, nullable=False),
        Column("retired", Boolean, nullable=False),
    )
    op.create_table(
        "ledger",
        Column("writer", Integer, ForeignKey("writers.id"), primary_key=True),
        Column("seq", BigInteger, primary_key=True),
        Column("receipt", Text, nullable=False),
        Column("entry", Text, nullable=False),
        Column("time", Text, nullable=False),
        Column("session", Text),
        Column("parent_session", Text),
        Column("requested", Text),
        Column("lane", Text),
        Column("model", Text),
        Column("reason", Text),
        Column("changes", Text),
        Column("status", Text),
        Column("reported", Text),
        Column("input", BigInteger),
        Column("cache_read", BigInteger),
        Column("cache_write", BigInteger),
        Column("output", BigInteger),
        Column("cost", Double),
        Column("first_token_ms", BigInteger),
        Column("duration_ms", BigInteger),
        Column("error_kind", Text),
        Column("error", Text),
        Column("hash", Text, nullable=False),
    )
    op.create_table(
        "sessions",
        Column("id", Text, primary_key=True),
        Column("workspace", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("created", Text, nullable=False),
        Column("updated", Text, nullable=False),
        Column("length", BigInteger, nullable=False),
        Column("holder", Text),
    )
    op.create_table(
        "transcript",
        Column("session", Text, ForeignKey("sessions.id"), primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("time", Text, nullable=False),
        Column("entry", Text, nullable=False),
        Column("receipt", Text),
    )
    op.create_index("ledger_receipt", "ledger", ["receipt", "entry"], unique=True)
    op.create_index("ledger_session", "ledger", ["session"])
    op.create_index("ledger_time", "ledger", ["time"])
