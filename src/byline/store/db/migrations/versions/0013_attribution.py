"""Evidence of what a lane serves, and what the user has been told of it."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Text,
    false,
    text,
)

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    present = text("model IS NOT NULL")
    op.create_index(
        "ledger_model", "ledger", ["model", "time"], sqlite_where=present, postgresql_where=present
    )
    amiss = text("(status != 'ok' OR verdict = 'mismatch')")
    op.create_index(
        "ledger_amiss", "ledger", ["receipt"], sqlite_where=amiss, postgresql_where=amiss
    )
    op.create_table(
        "measurements",
        Column("receipt", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("time", Text, nullable=False),
        Column("numbers", Text, nullable=False),
        Index("measurements_model", "model", "time"),
    )
    op.create_table(
        "lane_alerts",
        Column("model", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("time", Text, nullable=False),
    )
    op.create_table(
        "probes",
        Column("id", Text, primary_key=True),
        Column("time", Text, nullable=False),
        Column("model", Text, nullable=False),
        Column("schedule", Text),
        Column("outcome", Text, nullable=False),
        Column("result", Text, nullable=False),
    )
    _shard_spending()
    op.create_index("admissions_token", "admissions", ["token", "time"])
    op.add_column("schedules", Column("probe", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "search_sessions",
        Column("session", Text, primary_key=True),
        Column("length", BigInteger, nullable=False),
    )
    op.create_table(
        "search_segments",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("runs", Text, nullable=False),
        Column("messages", LargeBinary, nullable=False),
    )
    op.create_table(
        "search_words",
        Column("bucket", Integer, primary_key=True),
        Column("segment", Integer, primary_key=True),
        Column("words", LargeBinary, nullable=False),
        Index("search_words_segment", "segment"),
    )


def _shard_spending() -> None:
    op.execute("CREATE TABLE old_spending AS SELECT * FROM spending")
    op.drop_table("spending")
    counts = ("calls", "input", "cache_read", "cache_write", "output")
    op.create_table(
        "spending",
        *(Column(name, Text, primary_key=True) for name in ("day", "token", "model")),
        *(Column(name, BigInteger, nullable=False) for name in counts),
        Column("cost", Double, nullable=False),
        Column("unpriced", BigInteger, nullable=False),
        Column("guessed", Double, nullable=False),
        Column("shard", Integer, primary_key=True, server_default=text("0")),
        Index("spending_token", "token", "day"),
    )
    columns = ", ".join(("day", "token", "model", *counts, "cost", "unpriced", "guessed"))
    op.execute(f"INSERT INTO spending ({columns}) SELECT {columns} FROM old_spending")
    op.drop_table("old_spending")
