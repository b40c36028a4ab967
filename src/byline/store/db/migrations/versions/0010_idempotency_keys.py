"""The API's retry keys."""

from alembic import op
from sqlalchemy import Column, Index, Text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "idempotency_keys",
        Column("key", Text, primary_key=True),
        Column("fingerprint", Text, nullable=False),
        Column("created", Text, nullable=False),
        Column("process", Text),
        Column("session", Text),
        Column("reply", Text),
        Index("idempotency_keys_created", "created"),
    )
