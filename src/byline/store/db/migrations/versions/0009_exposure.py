"""Digests of private files, and the index for `byline seen`, which fills when it is first used."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Index, LargeBinary, Text, text

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    known = text("identity IS NOT NULL")
    op.create_table(
        "private_texts",
        Column("path", LargeBinary, primary_key=True),
        Column("stamp", Text, nullable=False),
        Column("identity", Text, nullable=False),
        Column("chosen", Boolean, nullable=False),
        Column("version", BigInteger, nullable=False),
        Column("needed", BigInteger, nullable=False),
        Column("digests", LargeBinary, nullable=False),
        Index("private_texts_version", "version"),
    )
    op.create_table(
        "indexed_sessions",
        Column("session", Text, primary_key=True),
        Column("length", BigInteger, nullable=False),
        Column("outline", Text, nullable=False),
        Column("quotations", Text),
    )
    op.create_table(
        "indexed_sources",
        Column("session", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("path", Text, nullable=False),
        Column("identity", Text),
        Column("barred", Text),
        Column("level", Text, nullable=False),
        Column("how", Text, nullable=False),
        Column("form", Text, nullable=False),
        Column("first_at", BigInteger, nullable=False),
        Column("last_at", BigInteger, nullable=False),
        Index("indexed_sources_path", "path"),
        Index("indexed_sources_identity", "identity", sqlite_where=known, postgresql_where=known),
    )
    op.create_table(
        "indexed_texts",
        Column("session", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("entries", Text, nullable=False),
        Column("digests", LargeBinary, nullable=False),
    )
    refused = text("status = 'refused'")
    op.create_index(
        "ledger_refused", "ledger", ["receipt"], sqlite_where=refused, postgresql_where=refused
    )
