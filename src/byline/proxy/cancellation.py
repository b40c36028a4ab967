"""The means to cut a call short: for its client, a time limit, a kill switch or a shutdown."""

import asyncio
import math
import time
from typing import Self

from byline.core.conversation import Failure, ModelError
from byline.llm.routing import Choice
from byline.llm.routing.switches import switched_off


class Abandoned(Exception):
    """Nobody wants the answer any more."""


class CancelScope:
    """Cancels a call, but only inside `cancellable`, so never while it writes a receipt."""

    _choice: Choice  # Of the latest `cancellable`.

    def __init__(self) -> None:
        self.abandoned = False
        self.by_shutdown = False
        self._task: asyncio.Task[object] | None = None
        self._cause: Failure | None = None
        self._deadline = math.inf
        self._awaiting = ("", 0.0)
        self._end, self._total = math.inf, 0.0

    def cancellable(self, choice: Choice) -> Self:
        """For a `with` block that works on `choice`."""
        self._choice = choice
        return self

    def __enter__(self) -> None:
        if self.abandoned:
            raise Abandoned
        self._task, self._cause = asyncio.current_task(), None

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        was_cut = self._task is None
        self._task, self._deadline, self._end = None, math.inf, math.inf
        if kind is asyncio.CancelledError and was_cut and (task := asyncio.current_task()):
            task.uncancel()
            if cause := self._cause:
                raise ModelError(cause.kind, cause.message) from None
            raise Abandoned from None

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
        elif self._task and (cause := switched_off(self._choice, switches)):
            self._cut(cause)

    def _cut(self, cause: Failure | None) -> None:
        if task := self._task:
            self._task, self._cause = None, cause
            task.cancel()
