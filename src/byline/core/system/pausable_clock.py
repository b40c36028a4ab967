"""A clock for time limits that must not count the wait for the user."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class PausableClock:
    """Monotonic seconds, which stand still during any pause. Pauses may overlap."""

    def __init__(self) -> None:
        self._pauses = 0
        self._stopped_at = self._paused_seconds = 0.0

    def __call__(self) -> float:
        return (self._stopped_at if self._pauses else time.monotonic()) - self._paused_seconds

    @property
    def is_paused(self) -> bool:
        return self._pauses > 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        if not self._pauses:
            self._stopped_at = time.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._paused_seconds += time.monotonic() - self._stopped_at
