"""Finding answers in the ledger, for an export."""

from collections.abc import Iterator

from byline.store.db.driver import Driver

_LEFT_OUT = """
SELECT o.receipt, o.model, o.copies IS NOT NULL OR o.purpose = 'summary' AND o.token IS NULL,
o.token IS NULL
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
WHERE o.entry = 'opened' AND c.status = 'ok'
AND coalesce(o.purpose, '') NOT IN ('transcription', 'synthesis') AND (
    o.copies IS NOT NULL
    OR o.token IS NOT NULL AND NOT EXISTS (SELECT 1 FROM turns t WHERE t.receipt = o.receipt)
    OR o.token IS NULL
    AND (o.session IS NOT NULL OR coalesce(o.purpose, '') NOT IN ('check', 'probe'))
    AND (o.purpose = 'summary' OR NOT EXISTS (SELECT 1 FROM sessions s WHERE s.id = o.session))
)"""
_CALL = """
SELECT session, token, position, copies FROM ledger WHERE receipt = ? AND entry = 'opened'
"""


def answers_in_no_thread(driver: Driver) -> Iterator[tuple[str, str, bool, bool]]:
    """Each one's receipt and model, whether it is a copy or a summary, and if it is the agent's."""
    return driver.stream(_LEFT_OUT)


def place_of_call(
    driver: Driver, receipt: str
) -> list[tuple[str, str | None, int | None, str | None]]:
    """Its session, token and position, and the call that it copies. Empty if there is none."""
    return driver.run(_CALL, receipt)


def callers(driver: Driver, receipts: list[str]) -> list[tuple[str | None, str | None, str | None]]:
    """Each one's token, session and parent session."""
    query = (
        "SELECT token, session, parent_session FROM ledger WHERE entry = 'opened' AND receipt IN"
    )
    return driver.run_in(query, receipts)
