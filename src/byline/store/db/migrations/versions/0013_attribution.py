"""Evidence of what a lane serves, and what the user has been told of it."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "measurements",
        Column("receipt", Text, primary_key=True),
        Column("numbers", Text, nullable=False),
    )
    op.create_table(
        "lane_alerts",
        Column("model", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("time", Text, nullable=False),
    )
