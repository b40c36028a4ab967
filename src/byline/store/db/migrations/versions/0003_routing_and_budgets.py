"""Policies, kill switches, cooldowns, budgets and retention."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Text, text

revision = "0003"
down_revision = "0002"

_SUM_EARLIER_CALLS = """
INSERT INTO spending
SELECT substr(o.time, 1, 10), coalesce(o.token, ''), o.model, count(*), sum(c.input),
    sum(c.cache_read), sum(c.cache_write), sum(c.output), coalesce(sum(c.cost), 0),
    count(*) - count(c.cost), 0
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
WHERE o.entry = 'opened' AND c.status != 'refused'
GROUP BY 1, 2, 3
"""


def upgrade() -> None:
    op.add_column("ledger", Column("policy", Text))
    op.add_column("ledger", Column("rule", Integer))
    op.add_column("writers", Column("pruned", BigInteger))
    op.add_column("writers", Column("anchor", Text))
    op.drop_index("ledger_session")
    op.create_index("ledger_session_time", "ledger", ["session", "time"])
    op.create_index(
        "ledger_parent",
        "ledger",
        ["parent_session"],
        sqlite_where=text("parent_session IS NOT NULL"),
    )
    op.create_table(
        "policies",
        Column("version", Text, primary_key=True),
        Column("time", Text, nullable=False),
        Column("settings", Text, nullable=False),
    )
    op.create_table(
        "switches",
        Column("target", Text, primary_key=True),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "switch_log",
        Column("id", Integer, primary_key=True),
        Column("time", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("target", Text, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "cooldowns",
        Column("target", Text, primary_key=True),
        Column("until", Double, nullable=False),
        Column("cause", Text, nullable=False),
        Column("asked", Boolean, nullable=False),
    )
    op.create_table(
        "spending",
        Column("day", Text, primary_key=True),
        Column("token", Text, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("calls", BigInteger, nullable=False),
        Column("input", BigInteger, nullable=False),
        Column("cache_read", BigInteger, nullable=False),
        Column("cache_write", BigInteger, nullable=False),
        Column("output", BigInteger, nullable=False),
        Column("cost", Double, nullable=False),
        Column("unpriced", BigInteger, nullable=False),
        Column("guessed", Double, nullable=False),
    )
    op.create_table(
        "holds",
        Column("receipt", Text, primary_key=True),
        Column("token", Text, nullable=False),
        Column("amount", Double, nullable=False),
    )
    op.create_table(
        "admissions",
        Column("token", Text, nullable=False),
        Column("time", Double, nullable=False),
        Index("admissions_time", "time"),
    )
    op.execute(_SUM_EARLIER_CALLS)
