"""Pooling the evidence on the models that have lately answered, and warning of what is new."""

import asyncio
import time
from contextlib import suppress

from byline.core.config import Settings
from byline.core.conversation import Receipt
from byline.core.errors import BylineError
from byline.core.system.tasks import uninterrupted
from byline.llm.fingerprints import Rules
from byline.proxy.logs import report
from byline.proxy.policy import Policy
from byline.store import Database
from byline.store.ledger.lane_alerts import alert
from byline.store.ledger.lane_verdicts import lane_verdicts

REVIEW_SECONDS = 10.0
_REST = 100  # Times as long as a review took: its thread shares the interpreter with calls.


class LaneReviewer:
    """Reviews in a thread, some time after a reply, and once more when the proxy stops."""

    def __init__(self, database: Database, policy: Policy, rules: Rules) -> None:
        self._database, self._policy, self._rules = database, policy, rules
        self._models: set[str] = set()
        self._has_work = asyncio.Event()

    def observe(self, receipt: Receipt, *_: object) -> None:
        if receipt.family:
            self.note(receipt.model)

    def note(self, model: str) -> None:
        """There is new evidence on it."""
        self._models.add(model)
        self._has_work.set()

    async def run(self) -> None:
        spent = 0.0
        while True:
            await self._has_work.wait()
            await asyncio.sleep(max(REVIEW_SECONDS, spent * _REST))
            spent = await uninterrupted(self.review())

    async def review(self) -> float:
        """Returns the seconds of CPU that it took."""
        self._has_work.clear()
        models, self._models = self._models, set()
        with suppress(BylineError):  # Calls report wrong settings, and a store that has failed.
            if models:
                return await asyncio.to_thread(self._review, models, self._policy.current())
        return 0.0

    def _review(self, models: set[str], settings: Settings) -> float:
        started = time.thread_time()
        for verdict in self._database.query(lane_verdicts, settings, self._rules, models):
            for it in alert(self._database, verdict):
                report("lane_warning", model=verdict.model, kind=it.kind, text=it.text)
        return time.thread_time() - started
