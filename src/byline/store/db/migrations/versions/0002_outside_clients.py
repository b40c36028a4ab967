"""Outside clients: their tokens, the reasoning kept for them, and captured calls."""

from alembic import op
from sqlalchemy import Boolean, Column, Index, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("ledger", Column("token", Text))
    op.create_table(
        "tokens",
        Column("hash", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("first_party", Boolean, nullable=False),
        Column("created", Text, nullable=False),
        Column("revoked", Text),
    )
    op.create_table(
        "custody",
        Column("handle", Text, primary_key=True),
        Column("token", Text, nullable=False),
        Column("place", Text, nullable=False),
        Column("gist", Text),
        Column("time", Text, nullable=False),
        Column("kept", Text, nullable=False),
        Index("custody_place", "place"),
        Index("custody_gist", "gist"),
        Index("custody_time", "time"),
    )
    op.create_table(
        "seals",
        Column("digest", Text, primary_key=True),
        Column("issuer", Text, primary_key=True),
    )
    op.create_table(
        "captures",
        Column("receipt", Text, primary_key=True),
        Column("time", Text, nullable=False),
        Column("request", Text, nullable=False),
        Column("reply", Text),
        Index("captures_time", "time"),
    )
