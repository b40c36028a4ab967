"""All the sessions that this process runs."""

import asyncio
import time
from datetime import datetime
from pathlib import Path

from byline.agent import history, transcript
from byline.agent.entries import ModelChoice
from byline.agent.loop import STOPPED
from byline.agent.session import load_entries
from byline.core.conversation import Receipt
from byline.core.errors import Conflict, UsageError
from byline.llm.routing import resolve
from byline.sandbox.boundary import Boundary
from byline.server.schemas import NewModel, NewSession, SessionDetail, SessionSummary, TurnResult
from byline.server.services import Services
from byline.server.sessions.runner import SessionRunner
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.records import SessionInfo, add_session, find_session, new_id
from byline.store.sessions.transcripts import time_of


class SessionManager:
    def __init__(self, services: Services) -> None:
        self.services, self.database = services, services.database
        self.runners: dict[str, SessionRunner] = {}

    def runner_of(self, info: SessionInfo) -> SessionRunner:
        """A subagent is in its first ancestor's."""
        while info.parent:
            info = find_session(self.database, info.parent)
        if info.id not in self.runners:
            self.runners[info.id] = SessionRunner(self.services, info.id)
        self.runners[info.id].last_used = time.monotonic()
        return self.runners[info.id]

    def own_runner(self, info: SessionInfo) -> SessionRunner:
        runner = self.runner_of(info)
        if info.parent:
            raise UsageError(f"Session {info.id} is a subagent of {runner.id}. Name that one.")
        return runner

    def workspace(self, folder: str) -> Path:
        if not Path(folder).is_absolute() or "\0" in folder:
            raise UsageError("workspace must be an absolute path.")
        return Boundary.around(Path(folder), self.services.home).workspace

    async def create(self, new: NewSession) -> SessionInfo:
        """Nothing is stored unless a turn could begin."""
        workspace, settings = self.workspace(new.workspace), self.services.settings()
        if new.model:
            resolve(new.model, settings)
        elif settings.default:
            try:
                resolve(settings.default, settings)
            except UsageError as error:
                raise UsageError(f"{self.services.home.config}: default: {error}") from None
        runner = SessionRunner(self.services, new_id())
        await runner.furnish(workspace, new.private, new.sandbox)
        with self.database.write() as connection:
            add_session(
                connection, runner.id, str(workspace), "", private=new.private, sandbox=new.sandbox
            )
        self.runners[runner.id] = runner
        if new.model:
            runner.add(ModelChoice(new.model, new.by))
        return find_session(self.database, runner.id)

    def choose(self, info: SessionInfo, new: NewModel) -> None:
        if new.model is not None:
            resolve(new.model, self.services.settings())
        self.own_runner(info).add(ModelChoice(new.model, new.by))

    def summary(self, info: SessionInfo) -> SessionSummary:
        known = (info.id, info.workspace, info.title, info.created, info.updated, info.parent)
        runner, running = self.runners.get(info.id), self.services.is_held(info)
        waiting = bool(runner and runner.bus.questions)
        return SessionSummary(*known, info.private, info.schedule, running, waiting)

    async def cancel(self, info: SessionInfo) -> None:
        if (runner := self.own_runner(info)).is_running:
            await runner.cancel()
        elif self.services.is_held(info):
            raise Conflict(f"Another process is running session {info.id}. Stop it there.")
        elif info.active is not None:
            runner.give_up(STOPPED, by_user=True)

    def detail(self, info: SessionInfo) -> SessionDetail:
        entries, summary = load_entries(self.database, info.id), self.summary(info)
        chosen, runner = transcript.last(ModelChoice, entries), self.runners.get(info.id)
        return SessionDetail(
            **{name: getattr(summary, name) for name in summary.__struct_fields__},
            length=len(entries),
            model=chosen.model if chosen else None,
            unfinished=not transcript.is_answered(entries),
            plan=history.plan(entries),
            processes=runner.processes if runner else [],
        )

    async def turn(self, info: SessionInfo) -> TurnResult:
        """The latest one, with the receipts of its subagents' calls too."""
        entries, runner = load_entries(self.database, info.id), self.runners.get(info.id)
        answer, halted = transcript.answer(entries)
        error = halted.reason if halted else runner.fault if runner else None
        start = len(entries) - len(transcript.turn(entries))
        calls = []
        if began := time_of(self.database, info.id, start):
            calls = await self._receipts(info, datetime.fromisoformat(began))
        shadows = [call for call in calls if call.purpose == "shadow"]
        return TurnResult(
            info.id, answer, [call for call in calls if not call.copies], error, shadows
        )

    async def close(self) -> None:
        await asyncio.gather(*(runner.close() for runner in self.runners.values()))

    async def _receipts(self, info: SessionInfo, since: datetime) -> list[Receipt]:
        """The proxy closes a call's receipt a moment after the agent hangs up on it."""
        for _ in range(1 if self.services.is_held(info) else 40):
            receipts = agents_receipts(self.database, info.id, since)
            if all(receipt.status != "open" or receipt.copies for receipt in receipts):
                break
            await asyncio.sleep(0.05)
        return receipts
