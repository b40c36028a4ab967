"""What the API and the page say of sessions."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec.structs import asdict

from byline.agent import compaction, history, transcript
from byline.agent.entries import ModelChoice
from byline.agent.modes import ModeReader
from byline.agent.session import load_entries
from byline.core.conversation import Receipt
from byline.server.schemas import SessionDetail, SessionSummary, TurnResult, WaitingApproval
from byline.server.services import Services
from byline.server.sessions.runner import SessionRunner
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.approvals import open_approvals
from byline.store.sessions.records import SessionInfo, root_of
from byline.store.sessions.transcripts import time_of


class SessionQueries:
    """Each of these reads the store, so call it through `AsyncStore.reading`."""

    def __init__(self, services: Services, runners: Mapping[str, SessionRunner]) -> None:
        self._services, self._database, self._runners = services, services.store.database, runners

    def approvals(self, root: str | None = None) -> list[WaitingApproval]:
        found = open_approvals(self._database, self._services.liveness, root)
        return [WaitingApproval(**asdict(it.approval), session=it.root) for it in found]

    def summaries(self, sessions: Iterable[SessionInfo]) -> list[SessionSummary]:
        waiting = {approval.session for approval in self.approvals()}
        return [
            SessionSummary(
                id=info.id,
                workspace=info.workspace,
                title=info.title,
                created=info.created,
                updated=info.updated,
                parent=info.parent,
                private=info.private,
                schedule=info.schedule,
                running=self._services.is_running(info),
                waiting=info.id in waiting,
            )
            for info in sessions
        ]

    def detail(self, info: SessionInfo) -> SessionDetail:
        entries, runner = load_entries(self._database, info.id), self._runners.get(info.id)
        chosen, plan = transcript.last(ModelChoice, entries), history.plan(entries)
        tokens, context = compaction.fullness(entries)
        return SessionDetail(
            **asdict(self.summaries([info])[0]),
            length=len(entries),
            model=chosen.model if chosen else None,
            unfinished=not transcript.is_answered(entries),
            plan=plan.result.text if plan else None,
            processes=runner.processes if runner else [],
            tokens=tokens,
            context=context,
            cost=transcript.cost(entries),
            mode=ModeReader(root_of(self._database, info)).read(self._database),
        )

    def turn(self, info: SessionInfo) -> TurnResult:
        """The latest one, with the receipts of its subagents' calls too."""
        entries, runner = load_entries(self._database, info.id), self._runners.get(info.id)
        answer, halted = transcript.answer(entries)
        fault = runner.fault if runner else None
        start = len(entries) - len(transcript.turn(entries))
        calls = []
        if began := time_of(self._database, info.id, start):
            calls = self._receipts(info, datetime.fromisoformat(began))
        own = [call for call in calls if not call.copies]
        shadows = [call for call in calls if call.purpose == "shadow"]
        return TurnResult(info.id, answer, own, halted.reason if halted else fault, shadows)

    def _receipts(self, info: SessionInfo, since: datetime) -> list[Receipt]:
        """The proxy closes a call's receipt a moment after the agent hangs up on it."""
        for _ in range(0 if self._services.is_running(info) else 40):
            receipts = agents_receipts(self._database, info.id, since)
            if all(receipt.status != "open" or receipt.copies for receipt in receipts):
                return receipts
            time.sleep(0.05)
        return agents_receipts(self._database, info.id, since)
