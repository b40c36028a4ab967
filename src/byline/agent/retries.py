"""Whether a failed model call is made again, and after how long. No I/O."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from msgspec import Struct

from byline.agent import limits, transcript
from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    ContextOverflow,
    Entry,
    ModelChoice,
    RetryScheduled,
)
from byline.core.config import Limits, Settings
from byline.core.conversation import Failed, timestamp
from byline.core.errors import UsageError
from byline.core.hosts import is_loopback
from byline.core.text import duration
from byline.llm.routing import resolve

_FIRST_WAIT = 1.0
_SLOW_SECONDS = 300  # An attempt that timed out after so long is costly to repeat.


class Patience(Struct, frozen=True):
    """How long to keep trying, which depends on whether a person is waiting."""

    growth: float  # Each wait is so many times the one before,
    longest_backoff: float  # up to this.
    longest_wait: float  # That a provider may ask for.
    slow_timeouts: int  # How many of those are retried.
    waits_for_loopback: bool  # A person would rather be told to start their server.


WATCHED = Patience(2, 60, 120, slow_timeouts=0, waits_for_loopback=False)
UNATTENDED = Patience(5, 600, math.inf, slow_timeouts=1, waits_for_loopback=True)


class RetryPolicy(Struct, frozen=True):
    """Decides what follows a failed call."""

    settings: Settings
    allowed: Limits
    patience: Patience
    retries_malformed: bool = True

    def after(
        self, failed: Failed, entries: Sequence[Entry], dropped: bool, now: datetime, draw: float
    ) -> RetryScheduled | str:
        """The retry, or else the reason for ending the turn. `draw` is random, from 0 up to 1."""
        earlier = so_far(entries)
        attempt = len(earlier) + 1
        gave_up = f" Gave up after {attempt} attempts." if earlier else ""
        # Any of a route's models may recover, not only the one that failed last.
        hopeful = [it for it in (failed, *failed.others) if self._may_pass(it, earlier)]
        if not hopeful or not self.allowed.retries or failed.failure.kind == "context_overflow":
            return failed.failure.message + gave_up
        failure = min((it.failure for it in hopeful), key=lambda it: it.retry_after or 0)
        asked = failure.retry_after or 0
        gave_up = failure.message + gave_up
        if attempt > self.allowed.retries or asked > self.patience.longest_wait:
            return gave_up + _when_to_try_again(asked, now)

        # The jitter keeps subagents that failed together from all coming back together.
        wait = round(max(self._backoff(attempt) * (1 + draw) / 2, asked and asked + draw / 2), 3)
        retry = RetryScheduled(
            failure=failure.kind,
            reason=failure.message,
            attempt=attempt,
            attempts=self.allowed.retries + 1,
            wait=wait,
            until=timestamp(now + timedelta(seconds=wait)),
            receipt=failed.receipt.id if failed.receipt else None,
            was_sent=any(it.was_sent for it in (failed, *failed.others)),
            dropped=dropped,
            cost=cost_of(failed),
            seconds=seconds_of(failed) + wait,
        )
        turn = [*transcript.turn(entries), retry]
        if limits.seconds_left(turn, self.allowed) <= 0:
            too_late = "The turn has too little time left to wait (limits.seconds)."
            return f"{gave_up} {too_late}{_when_to_try_again(asked, now)}"
        if limit := limits.exceeded(turn, self.allowed):
            return f"{gave_up} {limit}"
        return retry

    def _backoff(self, attempt: int) -> float:
        growth, longest = self.patience.growth, self.patience.longest_backoff
        return min(_FIRST_WAIT * growth ** (attempt - 1), longest)

    def _may_pass(self, failed: Failed, earlier: Sequence[RetryScheduled]) -> bool:
        kind = failed.failure.kind
        alike = sum(retry.failure == kind for retry in earlier)
        match kind:
            case "rate_limit" | "throttled" | "overloaded" | "server" | "cut":
                return True
            case "malformed":  # Twice suggests a wrong base_url, which no wait will mend.
                return self.retries_malformed and not alike
            case "timeout":
                return _seconds(failed) < _SLOW_SECONDS or alike < self.patience.slow_timeouts
            case "unreachable":
                return self.patience.waits_for_loopback or not self._is_on_loopback(failed)
        return False

    def _is_on_loopback(self, failed: Failed) -> bool:
        if failed.receipt is None:
            return False
        try:
            host = urlsplit(resolve(failed.receipt.model, self.settings).lane.url).hostname or ""
            return is_loopback(host)
        except (
            UsageError,
            ValueError,
        ):  # A lane that only the proxy knows, or a malformed address.
            return False


def so_far(entries: Sequence[Entry]) -> list[RetryScheduled]:
    """The failed attempts at the call that is due, the latest first."""
    found = []
    for entry in reversed(transcript.turn(entries)):
        if isinstance(entry, AssistantMessage | Compaction | ContextOverflow | ModelChoice):
            break
        if isinstance(entry, RetryScheduled):
            found.append(entry)
    return found


def pending(entries: Sequence[Entry]) -> RetryScheduled | None:
    """The retry that the session is waiting for, or is making."""
    return transcript.last(RetryScheduled, entries[-1:])


def seconds_until(retry: RetryScheduled, now: datetime) -> float:
    """Never more than the whole wait, even if the clock has been put back."""
    return min(max((datetime.fromisoformat(retry.until) - now).total_seconds(), 0), retry.wait)


def change(retry: RetryScheduled) -> str:
    """What the next attempt's receipt says."""
    return f"retried the call (attempt {retry.attempt + 1}, after {retry.failure})"


def cost_of(failed: Failed) -> float:
    """With a guess at what a provider that broke off did not report."""
    tried = (failed, *failed.others)
    return sum((it.receipt.cost or 0) + it.unreported_cost for it in tried if it.receipt)


def seconds_of(failed: Failed) -> float:
    return sum(map(_seconds, (failed, *failed.others)))


def _seconds(failed: Failed) -> float:
    return (failed.receipt.duration_ms or 0) / 1000 if failed.receipt else 0


def _when_to_try_again(wait: float, now: datetime) -> str:
    if not wait:
        return ""
    then = (now + timedelta(seconds=wait)).astimezone()
    return f" Try again in {duration(wait)}, at {then:%Y-%m-%d %H:%M:%S %Z}."
