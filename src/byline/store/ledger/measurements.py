"""Replies' token counts, which are kept beside their receipts and hold no text."""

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


def add_measurement(database: Database, receipt: str, measurement: Measurement) -> None:
    with Driver(database) as driver, driver.transaction(f"measurement {receipt}"):
        driver.run(_ADD, msgspec.json.encode(measurement).decode(), receipt)
