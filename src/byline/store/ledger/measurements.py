"""Replies' token counts, which are kept beside their receipts and hold no text."""

from typing import NamedTuple

import msgspec

from byline.llm.fingerprints.counts import Measurement
from byline.store.db.database import Database
from byline.store.db.driver import Driver

# Its session may have been deleted while it was being counted.
_ADD = """
INSERT INTO measurements (receipt, model, time, numbers)
SELECT receipt, model, time, ? FROM ledger WHERE receipt = ? AND entry = 'opened'
AND (token IS NOT NULL OR session IS NULL OR session IN (SELECT id FROM sessions))
ON CONFLICT DO NOTHING
"""
_LATEST_ANSWERS = """
SELECT o.receipt, t.entry, coalesce(c.changes, o.changes), c.output, m.receipt
FROM ledger o JOIN ledger c ON c.receipt = o.receipt AND c.entry = 'closed'
JOIN transcript t ON t.session = o.session AND t.receipt = o.receipt
LEFT JOIN measurements m ON m.receipt = o.receipt
WHERE o.model = ? AND c.status = 'ok' AND c.verdict IS NOT NULL AND c.family IS NULL
AND o.session = coalesce(?, o.session)
ORDER BY o.time DESC LIMIT ?
"""


class StoredAnswer(NamedTuple):
    """A reply as a transcript holds it, with what its receipt says."""

    receipt: str
    entry: str
    changes: str | None
    billed: int | None


def unmeasured_answers(
    driver: Driver, model: str, session: str | None, latest: int
) -> list[StoredAnswer]:
    """Among a model's `latest` replies that no signal names, in one session or in all."""
    rows = driver.run(_LATEST_ANSWERS, model, session, latest)
    return [StoredAnswer(*row[:-1]) for row in rows if not row[-1]]


def add_measurement(database: Database, receipt: str, measurement: Measurement) -> None:
    with Driver(database) as driver, driver.transaction(f"measurement {receipt}"):
        driver.run(_ADD, msgspec.json.encode(measurement).decode(), receipt)
