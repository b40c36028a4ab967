"""`step`: read the transcript, do the one thing that it calls for, and append."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from byline.agent import (
    compaction,
    history,
    limits,
    prompt,
    retries,
    subagents,
    transcript,
    turns,
    wrap_up,
)
from byline.agent.approvals import ApprovalNeeded
from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    ContextOverflow,
    Entry,
    RetryScheduled,
    ToolStarted,
    TurnHalted,
)
from byline.agent.model_call import ModelCaller, trainer_of
from byline.agent.proxy_client import ModelClient
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.agent.tools import dispatch, permissions
from byline.agent.tools.base import DelegatingTool, ToolContext, ToolOutput
from byline.agent.transcript import PendingCall
from byline.core.config import Limits
from byline.core.conversation import Request, ToolCall, ToolChoice, Waiting, timestamp
from byline.core.errors import BylineError
from byline.store import Database
from byline.store.sessions.transcripts import posted
from byline.store.training.trainer_bindings import TrainerBinding

State = Literal["moved", "waiting", "over"]

_NO_GAIN = (
    "Stopped, because summarising the conversation made no room. Start a new session, or go on "
    "with a model that has a larger context."
)


class Agent:
    """Advances sessions, one step at a time. All that it knows of one is in its transcript."""

    def __init__(
        self,
        model: ModelClient,
        runtime: SessionRuntime,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self._model, self._runtime, self._sleep = model, runtime, sleep
        self._announced: dict[str, list[ToolCall]] = {}  # Of each session's latest reply.

    async def run(self, session: Session) -> None:
        """Until the turn is over. Cancelling it stops the turn."""
        try:
            while (state := await self.step(session)) != "over":
                if state == "waiting":
                    async with asyncio.TaskGroup() as group:
                        for child in await self.wait(session):
                            group.create_task(self._run_subagent(child))
        except asyncio.CancelledError:
            if not self._runtime.is_closing:
                await turns.halt(session)
            raise

    async def step(self, session: Session) -> State:
        """Does the one thing that is due. It is "waiting" for an approval, or for subagents."""
        entries = session.entries
        if isinstance(transcript.latest(entries), TurnHalted):
            return "over"
        allowed = limits.of(entries, self._runtime.settings.limits)
        if pending := transcript.pending_calls(entries):
            return await self._use_tools(session, pending, allowed)
        if transcript.is_answered(entries):
            return "moved" if await session.read_inbox() else "over"
        if retry := retries.pending(entries):
            await self._wait_to_retry(session, retry)
        has_inbox, objection, trainer = await session.store.read(self._conditions, session)
        if has_inbox and await session.read_inbox():
            return "moved"
        if reason := limits.exceeded(turn := transcript.turn(entries), allowed):
            await session.append(TurnHalted(f"{reason}{wrap_up.progress(turn)}"))
        elif objection:
            await session.append(TurnHalted(objection))
        elif system_prompt := await prompt.needed(entries, self._runtime, trainer):
            await session.append(system_prompt)
        elif mode := await subagents.inherited_mode(session, self._runtime):
            await session.append(mode)
        elif wrap_up.is_due(entries, allowed):
            await session.append(wrap_up.NOTE)
        else:
            caller = ModelCaller(self._model, session, self._runtime, allowed, trainer)
            await session.append(*await self._call_model(session, caller, allowed))
        return "moved"

    async def wait(self, session: Session) -> list[str]:
        """After "waiting": waits for the user's answer, or else names the subagents to be run."""
        if approval := transcript.open_approval(session.entries):
            await self._runtime.approvals.wait(approval)
            return []
        children = [it.subagent for it in transcript.pending_calls(session.entries) if it.subagent]
        for child in children:
            async with self._runtime.hold(child) as held:
                if transcript.is_over(held.entries) and not subagents.has_ended(held.entries):
                    await turns.resume(held)  # The user had stopped it.
        return children

    async def compact(self, session: Session) -> None:
        """Summarises the conversation between turns. If that fails, nothing is stored."""
        if not (cut := compaction.on_request(session.entries)):
            raise BylineError("There is nothing new to summarise.")
        _, objection, trainer = await session.store.read(self._conditions, session)
        if objection:
            raise BylineError(objection)
        allowed = limits.afresh(session.entries, self._runtime.settings.limits)
        caller = ModelCaller(self._model, session, self._runtime, allowed, trainer)
        if not isinstance(outcome := await caller.summarise(cut), AssistantMessage):
            raise BylineError(outcome.reason)
        if reason := limits.shortfall(outcome):
            raise BylineError(reason)
        await session.append(replace(_compacted(outcome, cut), by_user=True))

    async def _wait_to_retry(self, session: Session, retry: RetryScheduled) -> None:
        """For what is left of the wait, which after a crash may be nothing."""
        left = retries.seconds_until(retry, now := datetime.now(UTC))
        until = timestamp(now + timedelta(seconds=left))
        waiting = Waiting(retry.failure, retry.reason, retry.attempt + 1, retry.attempts, until)
        self._runtime.observe(session.id, waiting)
        await self._sleep(left)

    def _conditions(
        self, database: Database, session: Session
    ) -> tuple[bool, str | None, TrainerBinding | None]:
        """All that a model call needs of the store, in one trip to a thread."""
        has_inbox = bool(posted(database, session.id)[0])
        return (
            has_inbox,
            self._runtime.objection(session.entries),
            database.query(trainer_of, session.id),
        )

    async def _call_model(
        self, session: Session, caller: ModelCaller, allowed: Limits
    ) -> list[Entry]:
        self._announced.pop(session.id, None)
        request, changes = history.request(session.entries)
        try:
            if cut := compaction.due(session.entries, request):
                return [await _summarise(caller, cut, request)]
            if wrap_up.has_begun(session.entries):
                request = replace(request, tool_choice=ToolChoice("none"))
                return await _answer(caller, request, changes, limits.out_of_steps(allowed))
            return await _answer(caller, request, changes)
        except asyncio.CancelledError:
            if not self._runtime.is_closing:
                await session.append(caller.halted(turns.STOPPED, by_user=True))
            raise

    async def _use_tools(
        self, session: Session, batch: list[PendingCall], allowed: Limits
    ) -> State:
        """In order, except that subagents which are asked for side by side run side by side."""
        first, approvals = batch[0], self._runtime.approvals
        if first.subagent:
            if not (reports := await session.store.read(subagents.reports, batch)):
                return "waiting"
            await session.append(*reports)
            return "moved"
        self._announce(session, first.call)
        if approval := transcript.open_approval(session.entries):
            return "moved" if await approvals.record_decision(session, approval) else "waiting"
        if first.started and (
            found := await dispatch.recover(self._context(first.call, session, allowed))
        ):
            await session.append(found.answering(first.call))
        elif first.started or limits.seconds_left(transcript.turn(session.entries), allowed) <= 0:
            await session.append(await session.store.read(turns.unfinished, first))
        elif refusal := limits.turned_down(first.call, session.entries):
            await session.append(refusal)
        else:
            try:
                await self._use_tool(session, batch, allowed)
            except ApprovalNeeded as needed:
                await approvals.request(session, needed.request)
        return "moved"

    async def _use_tool(self, session: Session, batch: list[PendingCall], allowed: Limits) -> None:
        context = self._context(batch[0].call, session, allowed)
        tool, call = await dispatch.authorize(context), context.call
        if isinstance(tool, ToolOutput):
            await session.append(tool.answering(call))
        elif isinstance(tool, DelegatingTool):
            others = await self._more_tasks(session, batch[1 : allowed.subagents], allowed)
            await subagents.start(session, {call.id: tool} | others, self._runtime, allowed)
        else:
            await session.append(ToolStarted(call.id))
            clock = self._runtime.approvals.clock
            began = clock()
            output = await dispatch.execute(tool, context)
            finished = output.answering(call, round(clock() - began, 3))
            await session.append(permissions.conclude(finished, context))

    async def _more_tasks(
        self, session: Session, batch: list[PendingCall], allowed: Limits
    ) -> dict[str, DelegatingTool]:
        """Results stand in the order of their calls, so this ends at any call of another sort."""
        tasks = {}
        for call in (pending.call for pending in batch):
            if not subagents.is_delegation(call) or limits.turned_down(call, session.entries):
                break
            tool = await dispatch.authorize(self._context(call, session, allowed))
            if not isinstance(tool, DelegatingTool):
                break
            self._announce(session, call)
            tasks[call.id] = tool
        return tasks

    def _context(self, call: ToolCall, session: Session, allowed: Limits) -> ToolContext:
        for_tool = limits.for_tool(session.entries, allowed)
        return dispatch.context_for(call, session, self._runtime, for_tool)

    def _announce(self, session: Session, call: ToolCall) -> None:
        """Once, though a call that needs approval takes several steps."""
        if call not in (announced := self._announced.setdefault(session.id, [])):
            announced.append(call)
            self._runtime.observe(session.id, call)

    async def _run_subagent(self, child: str) -> None:
        async with self._runtime.hold(child) as held:
            await self.run(held)


async def _answer(
    caller: ModelCaller, request: Request, changes: tuple[str, ...], limit: str | None = None
) -> list[Entry]:
    """With a `limit`, the answer is only a report on work that is not finished."""
    outcome = await caller.answer(request, changes)
    if isinstance(outcome, AssistantMessage):
        reason = limits.shortfall(outcome) or (None if outcome.message.calls else limit)
        return [outcome, TurnHalted(reason)] if reason else [outcome]
    return [_overflow_or_failure(caller, outcome, request)]


def _overflow_or_failure(
    caller: ModelCaller, outcome: TurnHalted | RetryScheduled, request: Request
) -> Entry:
    if isinstance(outcome, RetryScheduled):
        return outcome
    overflowed = ContextOverflow(outcome.receipt, caller.context)
    if outcome.failure == "context_overflow" and compaction.due(
        [*caller.entries, overflowed], request
    ):
        return overflowed
    return outcome


async def _summarise(caller: ModelCaller, cut: compaction.Cut, request: Request) -> Entry:
    outcome = await caller.summarise(cut)
    if not isinstance(outcome, AssistantMessage):
        return _overflow_or_failure(caller, outcome, request)
    compacted = _compacted(outcome, cut)
    if compacted.summary and compaction.has_helped(caller.entries, compacted):
        return compacted
    return TurnHalted(_NO_GAIN, receipt=outcome.receipt)


def _compacted(outcome: AssistantMessage, cut: compaction.Cut) -> Compaction:
    summary = outcome.message.text.strip()
    return Compaction(summary, cut.kept, cut.quoted, outcome.receipt, outcome.cost, outcome.seconds)
