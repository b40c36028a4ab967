"""Asking the user while the browser is at work, and a clock that stands still meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager

from byline.agent.approvals import Approvals, Deed
from byline.core.system.pausable_clock import PausableClock


class Questions:
    """A page can act at any time, but the user is asked only while a call is under way."""

    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals
        self._calls = 0
        self.clock = PausableClock()

    @property
    def is_waiting(self) -> bool:
        return self.clock.is_paused

    @contextmanager
    def during_call(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1

    async def ask(self, deed: Deed) -> bool | None:
        """None if it is not the time to ask."""
        if not self._calls:
            return None
        with self.clock.paused():
            return (await self._approvals.ask_now(deed)).allows
