"""Experiments, feedback, consent, and what is recorded for training."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Text, text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("copies", "experiment", "arm", "conversation"):
        op.add_column("ledger", Column(name, Text))
    for name in ("tool_calls", "invalid_tool_calls"):
        op.add_column("ledger", Column(name, BigInteger))
    op.create_index("ledger_copies", "ledger", ["copies"], sqlite_where=text("copies IS NOT NULL"))
    op.create_index(
        "ledger_trial",
        "ledger",
        ["experiment", "conversation"],
        sqlite_where=text("experiment IS NOT NULL"),
    )
    op.add_column("sessions", Column("rollout", Text))
    op.create_table(
        "feedback",
        Column("receipt", Text, primary_key=True),
        Column("rival", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("value", Double, nullable=False),
        Column("time", Text, nullable=False),
    )
    op.create_index("feedback_rival", "feedback", ["rival"])
    op.create_table(
        "alternatives",
        Column("receipt", Text, primary_key=True),
        Column("reply", Text, nullable=False),
    )
    op.create_table(
        "consents",
        Column("subject", Text, primary_key=True),
        Column("time", Text, primary_key=True),
        Column("granted", Boolean, nullable=False),
    )
    op.create_table(
        "pointers",
        Column("subject", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("version", Text),
        Column("since", Text, nullable=False),
    )
    op.create_table(
        "turns",
        Column("receipt", Text, primary_key=True),
        Column("time", Text, nullable=False),
        Column("subjects", Text, nullable=False),
        Column("gist", Text, nullable=False),
        Column("place", Text, nullable=False),
        Column("parent", Text),
        Column("heir", Text),
        Column("prompt", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("turns_gist", "turns", ["gist", "time"])
    op.create_index("turns_place", "turns", ["place", "time"])
    op.create_table(
        "prompts", Column("digest", Text, primary_key=True), Column("body", Text, nullable=False)
    )
    op.create_table(
        "echoes", Column("digest", Text, primary_key=True), Column("receipt", Text, nullable=False)
    )
    op.create_index("echoes_receipt", "echoes", ["receipt"])
    op.create_table(
        "samples", Column("receipt", Text, primary_key=True), Column("body", Text, nullable=False)
    )
