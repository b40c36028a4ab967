"""A time to delete by, which does not follow the clock when that jumps ahead.

It advances with the machine's uptime, which cannot be set. A clock that is further on, because it
is wrong or because the machine was off, is believed only after a day of uptime.
"""

import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec import Struct

from byline.core.system.files import write_private

TRIAL_SECONDS = 86_400
# Hosts that share a store may differ by this much. A later time is from a clock that was ahead.
SKEW_SECONDS = 60


class SteadyClock(Struct, frozen=True):
    """The contents of clock.json. Times are seconds since 1970."""

    believed: float
    on_trial: float  # What the clock would say if it had not jumped ahead since the trial began.
    tried_for: float
    uptime: float

    def bounds(self, now: float) -> tuple[float, float]:
        """The earliest and the latest that the true time is taken to be."""
        readings = (self.believed, self.on_trial, now)
        return min(readings), max(readings)


def started(now: float, uptime: float, last_active: float | None) -> SteadyClock:
    """With no earlier reading, only the time of Byline's last activity is known to have come."""
    believed = now if last_active is None else min(now, last_active)
    return SteadyClock(believed, now, 0, uptime)


def advanced(clock: SteadyClock, now: float, uptime: float) -> SteadyClock:
    # After a restart, at least the whole of the new uptime has passed.
    passed = uptime - clock.uptime if uptime >= clock.uptime else uptime
    on_trial = min(now, clock.on_trial + passed)
    if clock.tried_for + passed >= TRIAL_SECONDS:
        return SteadyClock(on_trial, now, 0, uptime)
    return SteadyClock(clock.believed + passed, on_trial, clock.tried_for + passed, uptime)


def read_clock(path: Path, last_active: float | None) -> SteadyClock:
    """Reads the clock, and keeps in `path` what the next reading needs."""
    now = time.time()
    try:
        clock = advanced(msgspec.json.decode(path.read_bytes(), type=SteadyClock), now, uptime())
    except (OSError, msgspec.DecodeError):
        clock = started(now, uptime(), last_active)
    with suppress(OSError):  # A full disk is no reason to keep what has expired.
        write_private(path, msgspec.json.encode(clock))
    return clock


def latest_plausible() -> datetime:
    return datetime.now(UTC) + timedelta(seconds=SKEW_SECONDS)


def uptime() -> float:
    """With the time asleep, which the monotonic clock leaves out on Linux."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.clock_gettime(time.CLOCK_MONOTONIC)
