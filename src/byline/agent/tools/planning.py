"""What is to be done: in this turn, and at set times."""

from typing import Annotated

from msgspec import Meta

from byline.agent import schedules, transcript
from byline.agent.entries import ModelChoice
from byline.agent.tools.base import Action, ToolContext, ToolOutput, Words
from byline.store.sessions import schedules as stored


class Plan(Action):
    """Show the user your plan for work of several steps. Call it again as you finish them."""

    steps: Annotated[list[Words], Meta(min_length=1)]
    done: Annotated[int, Meta(ge=0, description="How many of them are finished")] = 0

    async def execute(self, context: ToolContext) -> ToolOutput:
        lines = (
            f"- [{'x' if number < self.done else ' '}] {' '.join(step.split())}"
            for number, step in enumerate(self.steps)
        )
        return ToolOutput("\n".join(lines))


class Schedule(Action):
    """Have a task done later, in a new session, if the user approves. Give `cron` or `at`, in the
    user's time zone."""

    task: Words
    cron: Annotated[str, Meta(description="Five fields")] = ""
    at: Annotated[str, Meta(description="2026-01-31T09:30, 09:30, or a delay such as 2h")] = ""

    async def authorize(self, context: ToolContext) -> None:
        when = schedules.in_words(self._made(context))
        await context.require("schedule", self.task, f"Do this {when}, unattended?\n{self.task}")

    async def execute(self, context: ToolContext) -> ToolOutput:
        stored.add_schedule(context.runtime.database, made := self._made(context))
        when = schedules.in_words(made)
        return ToolOutput(f"Schedule {made.id} will run {when}, if `byline serve` is running.")

    def _made(self, context: ToolContext) -> stored.Schedule:
        runtime, chosen = context.runtime, transcript.last(ModelChoice, context.session.entries)
        wanted = schedules.ScheduleRequest(
            self.task,
            str(runtime.workspace),
            self.cron or None,
            self.at or None,
            model=chosen.model if chosen else None,
            private=runtime.private,
        )
        return schedules.make(wanted, runtime.settings, made_by=runtime.session)
