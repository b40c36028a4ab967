"""The means to cut a call short: for its client, a time limit, a kill switch or a shutdown."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from byline.core.conversation import Failure, ModelError
from byline.llm.routing.permits import killed


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class CancelScope:
    """Cancels a call, but only inside `cancellable`, so never while it writes a receipt."""

    def __init__(self) -> None:
        self.abandoned = False
        self.by_shutdown = False
        self._task: asyncio.Task[object] | None = None
        self._cause: Failure | None = None
        self._name = ""
        self._covers: frozenset[str] = frozenset()
        self._deadline = math.inf
        self._awaiting = ("", 0.0)
        self._end, self._total = math.inf, 0.0

    @contextmanager
    def cancellable(self, name: str, covers: frozenset[str]) -> Iterator[None]:
        if self.abandoned:
            raise Abandoned
        self._task = task = asyncio.current_task()
        self._name, self._covers, self._cause = name, covers, None
        try:
            yield
        except asyncio.CancelledError:
            if self._task is not None or task is None:
                raise  # Not ours.
            task.uncancel()
            if cause := self._cause:
                raise ModelError(cause.kind, cause.message) from None
            raise Abandoned from None
        finally:
            self._task, self._deadline, self._end = None, math.inf, math.inf

    def limit_total(self, seconds: float) -> None:
        self._end, self._total = time.monotonic() + seconds, seconds

    def set_deadline(self, what: str, seconds: float) -> None:
        self._deadline, self._awaiting = time.monotonic() + seconds, (what, seconds)

    def clear_deadline(self) -> None:
        self._deadline = math.inf

    def abandon(self, by_shutdown: bool = False) -> None:
        self.by_shutdown |= by_shutdown and not self.abandoned
        self.abandoned = True
        self._cut(None)

    def check(self, switches: dict[str, str], now: float) -> None:
        if now > self._deadline:
            what, seconds = self._awaiting
            self._cut(Failure("timeout", f"{what} for {seconds:g} s"))
        elif now > self._end:
            said = f"the reply had not ended after {self._total:g} s (timeouts.total)"
            self._cut(Failure("timeout", said))
        elif switches and (cause := killed(self._name, self._covers, switches)):
            self._cut(cause)

    def _cut(self, cause: Failure | None) -> None:
        if task := self._task:
            self._task, self._cause = None, cause
            task.cancel()
