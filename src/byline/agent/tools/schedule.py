"""Having a task done later."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta

from byline.agent import schedules, transcript
from byline.agent.approvals import Deed
from byline.agent.entries import AssistantMessage, Entry, ModelChoice
from byline.agent.tools.base import BaseTool, ToolContext, ToolOutput, Toolset, Words
from byline.core.conversation import timestamp
from byline.core.errors import BylineError
from byline.store.sessions.schedules import Schedule, add_schedule

_LATE = timedelta(minutes=1)


class RunUnattended(Deed, frozen=True):
    """A task that is to run at set times, with nobody there."""

    kind = "schedule"

    task: str
    when: str
    workspace: str
    model: str | None
    private: bool

    def subject(self) -> str:
        return self.task

    def question(self) -> str:
        return f"Do this {self.when}, unattended?\n{self.task}"


class AddSchedule(BaseTool):
    """Have a task done later, in a new session, if the user approves. Give `cron` or `at`, in the
    user's time zone."""

    tool_name = "schedule"
    for_subagents = False

    task: Words
    cron: Annotated[str, Meta(description="Five fields")] = ""
    at: Annotated[str, Meta(description="2026-01-31T09:30, 09:30, or a delay such as 2h")] = ""

    def summary(self) -> str:
        return self.task

    async def authorize(self, context: ToolContext) -> None:
        made = self._schedule(context)
        when = schedules.in_words(made)
        if made.next and made.next < timestamp(datetime.now(UTC) - _LATE):
            raise BylineError(f"The user answered too late for this to run {when}. Ask them when.")
        await context.require(
            RunUnattended(made.task, when, made.workspace, made.model, made.private)
        )

    async def execute(self, context: ToolContext) -> ToolOutput:
        await context.runtime.store.write(add_schedule, made := self._schedule(context))
        when = schedules.in_words(made)
        return ToolOutput(f"Schedule {made.id} will run {when}, if `byline serve` is running.")

    def _schedule(self, context: ToolContext) -> Schedule:
        runtime, chosen = context.runtime, transcript.last(ModelChoice, context.session.entries)
        wanted = schedules.ScheduleRequest(
            self.task,
            str(runtime.workspace),
            self.cron or None,
            self.at or None,
            model=chosen.model if chosen else None,
            private=runtime.private,
        )
        return schedules.make(wanted, runtime.settings, runtime.session, context.now)


class ScheduleTools(Toolset):
    """The tool for schedules."""

    tools = (AddSchedule,)


def end_of_last_proposal(entries: Sequence[Entry]) -> int:
    """How much of a transcript could have gone into the words of a schedule that it made."""
    for position in reversed(range(len(entries))):
        entry = entries[position]
        calls = entry.message.calls if isinstance(entry, AssistantMessage) else ()
        if any(call.name == AddSchedule.tool_name for call in calls):
            return position + 1
    return 0
