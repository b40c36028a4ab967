"""`step`: read the transcript, do the one thing that it calls for, and append."""

import asyncio
import time
from dataclasses import dataclass
from typing import Literal

from byline.agent import compaction, history, limits, prompt, subagents, tools, transcript, turns
from byline.agent.entries import (
    AssistantMessage,
    Compaction,
    ContextOverflow,
    Entry,
    ToolFinished,
    ToolStarted,
    TurnHalted,
)
from byline.agent.model_call import ModelCaller
from byline.agent.proxy_client import ProxyClient
from byline.agent.runtime import SessionRuntime
from byline.agent.session import Session
from byline.agent.transcript import PendingCall
from byline.core.config import Limits
from byline.core.conversation import Request

State = Literal["moved", "waiting", "over"]

STOPPED = "Stopped, as you asked."
_NO_GAIN = (
    "Stopped, because summarising the conversation made no room. Start a new session, or go on "
    "with a model that has a larger context."
)


@dataclass(frozen=True)
class Agent:
    proxy: ProxyClient
    runtime: SessionRuntime

    async def run(self, session: Session) -> None:
        try:
            while (state := await self.step(session)) != "over":
                if state == "waiting":
                    await self._run_subagents(session)
        except asyncio.CancelledError:
            if not self.runtime.is_closing and not transcript.is_over(session.entries):
                session.append(TurnHalted(STOPPED, by_user=True))
            raise

    async def step(self, session: Session) -> State:
        entries = session.entries
        if isinstance(transcript.latest(entries), TurnHalted):
            return "over"
        allowed = limits.of(entries, self.runtime.settings.limits)
        if pending := transcript.pending_calls(entries):
            return await self._use_tools(session, pending, allowed)
        if session.take_post():
            return "moved"
        if transcript.is_answered(entries):
            return "over"
        if reason := limits.exceeded(transcript.turn(entries), allowed) or self.runtime.objection():
            session.append(TurnHalted(reason))
        elif begun := await prompt.needed(session, self.runtime):
            session.append(begun)
        else:
            request, changes = history.request(entries)
            asking = ModelCaller(self.proxy, session, self.runtime, allowed)
            try:
                if cut := compaction.due(entries, request):
                    session.append(await _summarise(asking, cut))
                else:
                    session.append(*await _answer(asking, request, changes))
            except asyncio.CancelledError:
                if not self.runtime.is_closing:
                    session.append(asking.halted(STOPPED, by_user=True))
                raise
        return "moved"

    async def _use_tools(
        self, session: Session, batch: list[PendingCall], allowed: Limits
    ) -> State:
        """In order, except that subagents which are asked for side by side run side by side."""
        first = batch[0]
        if first.subagent:
            reports = subagents.reports(session.database, batch)
            session.append(*reports)
            return "moved" if reports else "waiting"
        self.runtime.observe(session.id, first.call)
        if first.started or limits.seconds_left(transcript.turn(session.entries), allowed) <= 0:
            session.append(turns.unfinished(first, session.database))
        elif refusal := limits.turned_down(first.call, session.entries):
            session.append(refusal)
        elif first.call.name == "subagent":
            await subagents.delegate(session, batch, self.runtime, allowed)
        else:
            session.append(await self._use_tool(session, first, allowed))
        return "moved"

    async def _use_tool(
        self, session: Session, pending: PendingCall, allowed: Limits
    ) -> ToolFinished:
        context = tools.ToolContext(
            self.runtime, session, limits.for_tool(session.entries, allowed)
        )
        action = await tools.admit(pending.call, context)
        if isinstance(action, tools.ToolOutput):
            return action.answering(pending.call)
        session.append(ToolStarted(pending.call.id))
        began = time.monotonic()
        output = await tools.execute(action, context)
        return output.answering(pending.call, round(time.monotonic() - began, 3))

    def wake_subagents(self, session: Session) -> list[str]:
        """Those that it waits for. One that the user had stopped is taken up again."""
        children = [it.subagent for it in transcript.pending_calls(session.entries) if it.subagent]
        for child in children:
            with self.runtime.hold(child) as held:
                if transcript.is_over(held.entries) and not subagents.has_ended(held.entries):
                    turns.resume(held)
        return children

    async def _run_subagents(self, session: Session) -> None:
        async def run(child: str) -> None:
            with self.runtime.hold(child) as held:
                await self.run(held)

        async with asyncio.TaskGroup() as group:
            for child in self.wake_subagents(session):
                group.create_task(run(child))


async def _answer(asking: ModelCaller, request: Request, changes: tuple[str, ...]) -> list[Entry]:
    outcome = await asking.answer(request, changes)
    if isinstance(outcome, AssistantMessage):
        return [outcome, *([TurnHalted(reason)] if (reason := limits.shortfall(outcome)) else [])]
    overflowed = ContextOverflow(outcome.receipt, asking.context)
    if outcome.failure == "context_overflow" and compaction.due(
        [*asking.entries, overflowed], request
    ):
        return [overflowed]
    return [outcome]


async def _summarise(asking: ModelCaller, cut: compaction.Cut) -> Entry:
    outcome = await asking.summarise(cut)
    if isinstance(outcome, TurnHalted):
        return outcome
    summary = outcome.message.text.strip()
    compacted = Compaction(
        summary, cut.kept, cut.quoted, outcome.receipt, outcome.cost, outcome.seconds
    )
    if summary and compaction.has_helped(asking.entries, compacted):
        return compacted
    return TurnHalted(_NO_GAIN, receipt=outcome.receipt)
