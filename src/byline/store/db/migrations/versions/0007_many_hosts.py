"""The agent's own tokens, and what workers and the daemon tell each other."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, Text, false

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("tokens", Column("agent", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "mail",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("session", Text, nullable=False),
        Column("topic", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_index("mail_session", "mail", ["session"])
