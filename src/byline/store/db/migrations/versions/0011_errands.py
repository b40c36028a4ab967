"""Orders, and what accounts were sent."""

from alembic import op
from sqlalchemy import BigInteger, Column, Index, Integer, Text

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "account_log",
        Column("id", Integer, primary_key=True),
        Column("time", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("account", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("sent", Text, nullable=False),
        Index("account_log_account", "kind", "account"),
    )
    op.create_table(
        "orders",
        Column("id", Text, primary_key=True),
        Column("created", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("store", Text, nullable=False),
        Column("checkout", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("currency", Text, nullable=False),
        Column("amount", BigInteger, nullable=False),
        Column("record", Text, nullable=False),
    )
