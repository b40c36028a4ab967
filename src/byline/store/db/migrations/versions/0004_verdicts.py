"""What each reply's fingerprints said."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("verdict", "family", "host", "evidence"):
        op.add_column("ledger", Column(name, Text))
