"""A turn as a workflow. It only calls `step`, and its history holds nothing but ids."""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

SILENCE = timedelta(seconds=10)  # After which a worker is given up for dead.
_LONGEST_STEP = timedelta(days=7)  # The agent has limits of its own.
_PERSIST = RetryPolicy(timedelta(seconds=0.2), maximum_interval=timedelta(seconds=5))
_ONCE = RetryPolicy(maximum_attempts=1)


@dataclass
class StepResult:
    """What a worker says after a step."""

    is_over: bool
    queue: str  # That worker's own.
    subagents: list[str] = field(default_factory=list)  # Those that the session is waiting for.


@workflow.defn(name="turn", sandboxed=False)
class TurnWorkflow:
    """Steps a session, and its subagents side by side, until the turn is over."""

    def __init__(self) -> None:
        self._queue: str | None = None

    @workflow.run
    async def run(self, session: str) -> None:
        while not (stepped := await self._step(session)).is_over:
            await asyncio.gather(*map(self.run, stepped.subagents))

    async def _step(self, session: str) -> StepResult:
        """A turn stays with its worker while that lives: its background processes are there."""
        while True:
            own = self._queue
            try:
                stepped: StepResult = await workflow.execute_activity(
                    "step",
                    session,
                    result_type=StepResult,
                    task_queue=own,
                    schedule_to_start_timeout=SILENCE if own else None,
                    start_to_close_timeout=_LONGEST_STEP,
                    heartbeat_timeout=SILENCE,
                    retry_policy=_ONCE if own else _PERSIST,
                )
            except ActivityError:
                if own is None:
                    raise
                self._queue = None
            else:
                self._queue = stepped.queue
                return stepped
