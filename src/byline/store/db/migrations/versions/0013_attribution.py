"""Evidence of what a lane serves, and what the user has been told of it."""

from alembic import op
from sqlalchemy import Boolean, Column, Index, Text, false, text

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    present = text("model IS NOT NULL")
    op.create_index(
        "ledger_model", "ledger", ["model", "time"], sqlite_where=present, postgresql_where=present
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
    op.add_column("schedules", Column("probe", Boolean, nullable=False, server_default=false()))
