"""Having a task done later."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Annotated

from msgspec import Meta

from byline.agent import schedules, transcript
from byline.agent.approvals import Deed
from byline.agent.entries import AssistantMessage, Entry, ModelChoice, Sources
from byline.agent.exposure.sources import now_private
from byline.agent.proposals import Proposal
from byline.agent.runtime import SessionRuntime
from byline.agent.session import load_entries
from byline.agent.tools.base import BaseTool, ToolContext, ToolOutput, Toolset, Words
from byline.core.conversation import timestamp
from byline.core.errors import BylineError
from byline.store import Database
from byline.store.sessions.schedules import Schedule, add_schedule, list_schedules, remove_schedule

_LATE = timedelta(minutes=1)


class RunUnattended(Deed, frozen=True):
    """A task that is to run at set times, with nobody there."""

    kind = "schedule"

    task: str
    when: str
    workspace: str
    model: str | None
    private: bool
    quiet: bool = False

    def subject(self) -> str:
        return self.task

    def question(self) -> str:
        quietly = " You will be told only if it has something to report, or fails." * self.quiet
        return f"Do this {self.when}, unattended?{quietly}\n{self.task}"


class AddSchedule(BaseTool):
    """Have a task done later, in a new session, if the user approves. Give `cron` or `at`, in the
    user's time zone."""

    tool_name = "schedule"
    for_subagents = False

    task: Words
    cron: Annotated[str, Meta(description="Five fields")] = ""
    at: Annotated[str, Meta(description="2026-01-31T09:30, 09:30, or a delay such as 2h")] = ""
    quiet: Annotated[bool, Meta(description="Tell the user only if there is news")] = False

    def summary(self) -> str:
        return self.task

    async def authorize(self, context: ToolContext) -> None:
        made = self._schedule(context)
        when = schedules.in_words(made)
        if made.next and made.next < timestamp(datetime.now(UTC) - _LATE):
            raise BylineError(f"The user answered too late for this to run {when}. Ask them when.")
        await context.require(
            RunUnattended(made.task, when, made.workspace, made.model, made.private, made.quiet)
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
            quiet=self.quiet,
        )
        return schedules.make(wanted, runtime.settings, runtime.session, context.now)


class CancelSchedule(Deed, frozen=True):
    """The removal of a schedule that this session did not make."""

    kind = "unschedule"

    id: str
    task: str

    def subject(self) -> str:
        return self.id

    def question(self) -> str:
        return f"Cancel schedule {self.id}?\n{self.task}"


class Schedules(BaseTool):
    """List the scheduled tasks, or cancel one."""

    tool_name = "schedules"
    for_subagents = False

    cancel: Annotated[str, Meta(description="Its id")] = ""

    def summary(self) -> str:
        return f"cancel {self.cancel}" if self.cancel else ""

    async def proposal(self, context: ToolContext) -> Proposal | None:
        return await super().proposal(context) if self.cancel else None

    async def authorize(self, context: ToolContext) -> None:
        if not self.cancel:
            return
        shown = await context.runtime.store.read(_visible, context.runtime)
        found = next((it for it, _ in shown if it.id == self.cancel.lower()), None)
        if found is None:
            raise BylineError(f"There is no schedule {self.cancel[:40]!r}. List them first.")
        if found.made_by != context.runtime.session:
            await context.require(CancelSchedule(found.id, found.task))

    async def execute(self, context: ToolContext) -> ToolOutput:
        if self.cancel:
            await context.runtime.store.write(remove_schedule, self.cancel)
            return ToolOutput(f"Schedule {self.cancel} is cancelled.")
        shown = await context.runtime.store.read(_visible, context.runtime)
        lines = [
            f"{it.id}: {schedules.in_words(it)}, in {it.workspace or 'no folder'}: {it.task[:500]}"
            for it, _ in shown
        ]
        quoted = tuple((it.made_by, end) for it, end in shown if it.made_by)
        sources = Sources(quoted=quoted, via="a schedule's task")
        return ToolOutput("\n".join(lines) or "Nothing is scheduled.", sources=sources)


class ScheduleTools(Toolset):
    """The tools for schedules."""

    tools = (AddSchedule, Schedules)


def _visible(database: Database, runtime: SessionRuntime) -> list[tuple[Schedule, int]]:
    """Those still to run that this session may see, each with how much of its maker it retells."""
    shown, transcripts = [], cache(partial(load_entries, database))
    for schedule in list_schedules(database):
        maker = schedule.made_by
        is_private = schedule.private or (
            maker and now_private(maker, transcripts, runtime.privacy.chosen())
        )
        if schedule.next and (runtime.private or not is_private):
            shown.append((schedule, end_of_last_proposal(transcripts(maker)) if maker else 0))
    return shown


def end_of_last_proposal(entries: Sequence[Entry]) -> int:
    """How much of a transcript could have gone into the words of a schedule that it made."""
    for position in reversed(range(len(entries))):
        entry = entries[position]
        calls = entry.message.calls if isinstance(entry, AssistantMessage) else ()
        if any(call.name == AddSchedule.tool_name for call in calls):
            return position + 1
    return 0
