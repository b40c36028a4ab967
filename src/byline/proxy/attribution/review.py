"""Pooling the evidence on the models that have lately answered, and warning of what is new."""

import asyncio
import pickle
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

from byline.core.config import Settings
from byline.core.conversation import Receipt
from byline.core.errors import BylineError
from byline.core.system import children
from byline.core.system.tasks import uninterrupted
from byline.llm.fingerprints import Rules
from byline.llm.fingerprints.lane_verdict import LaneVerdict, judge_lane
from byline.llm.fingerprints.timeline import TimedReply
from byline.proxy.logs import report
from byline.proxy.policy import Policy
from byline.store import Database
from byline.store.ledger.lane_alerts import alert
from byline.store.ledger.lane_verdicts import Judge, lane_verdicts

REVIEW_SECONDS = 10.0
_REST = 100  # Times as long as a review took: its thread shares the interpreter with calls.
_JUDGING = "byline.proxy.attribution.judging"
_JUDGING_SECONDS = 10


class LaneReviewer:
    """Reviews in a thread, some time after a reply, and once more when the proxy stops."""

    def __init__(self, database: Database, policy: Policy, rules: Rules) -> None:
        self._database, self._policy, self._rules = database, policy, rules
        self._models: set[str] = set()
        self._has_work = asyncio.Event()
        self._spent_apart = 0.0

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
            spent = await uninterrupted(self.review(self._judge_apart))

    async def review(self, judge: Judge = judge_lane) -> float:
        """Returns the seconds of CPU that it took. A proxy that is stopping can afford numpy."""
        self._has_work.clear()
        models, self._models = self._models, set()
        with suppress(BylineError):  # Calls report wrong settings, and a store that has failed.
            if models:
                return await asyncio.to_thread(self._review, models, self._policy.current(), judge)
        return 0.0

    def _review(self, models: set[str], settings: Settings, judge: Judge) -> float:
        started, self._spent_apart = time.thread_time(), 0.0
        for verdict in self._database.query(lane_verdicts, settings, self._rules, models, judge):
            for it in alert(self._database, verdict):
                report("lane_warning", model=verdict.model, kind=it.kind, text=it.text)
        return time.thread_time() - started + self._spent_apart

    def _judge_apart(
        self, model: str, calls: int, replies: Sequence[TimedReply], *more: Any
    ) -> LaneVerdict:
        """As `judge_lane`, in another process if there are counts, which take numpy to weigh."""
        evidence: tuple[Any, ...] = model, calls, replies, *more
        if any((found := it.observation.measurement) and found.counts for it in replies):
            with suppress(OSError, subprocess.SubprocessError):  # A warning is worth the memory.
                env = {"OPENBLAS_NUM_THREADS": "1"}
                answer = children.run(_JUDGING, pickle.dumps(evidence), env, _JUDGING_SECONDS)
                verdict, seconds = pickle.loads(answer)
                self._spent_apart += seconds
                return cast(LaneVerdict, verdict)
        return judge_lane(*evidence)
