"""What the API and the page say of sessions."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from msgspec.structs import asdict

from byline.agent import compaction, history, limits, transcript
from byline.agent.entries import Entry, ModelChoice
from byline.agent.modes import ModeReader
from byline.agent.session import load_entries
from byline.core.conversation import Receipt
from byline.core.errors import NotFound
from byline.core.speech import SPEECH_PURPOSES
from byline.server import turn_state
from byline.server.reports.speech import with_cited
from byline.server.schemas import (
    SessionDetail,
    SessionSummary,
    StopReason,
    TurnResult,
    TurnState,
    WaitingApproval,
)
from byline.server.services import Services
from byline.server.sessions.runner import SessionRunner
from byline.store.ledger.doubts import doubts_about
from byline.store.ledger.receipts import agents_receipts
from byline.store.sessions.approvals import open_approvals
from byline.store.sessions.records import SessionInfo, find_session, root_of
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

    def latest_start(self, info: SessionInfo) -> int:
        """The `start` of its latest turn, given that it has had one."""
        return turn_state.starts(load_entries(self._database, info.id))[-1]

    def turn(self, info: SessionInfo, start: int | None = None) -> TurnResult:
        """The latest one, or that which began at `start`, with its subagents' receipts too."""
        info = find_session(self._database, info.id)  # One row, so its holder fits its length.
        entries = load_entries(self._database, info.id, 0, info.length)
        starts = turn_state.starts(entries)
        if start is not None and start not in starts:
            raise NotFound(f"No turn of session {info.id} began at event {start}.")
        if not starts:
            return TurnResult(info.id, "", [], None, state="idle")
        start = start or starts[-1]
        end = next((later - 1 for later in starts if later > start), None)
        entries = entries[:end]
        state, fault = self._state(info, entries, is_latest=end is None)
        approvals = self.approvals(info.id) if state == "running" else []
        answer, halted = transcript.answer(entries)
        reason: StopReason | None = "error" if state == "stopped" else None
        if halted and state == "stopped":
            allowed = limits.of(entries, self._services.settings().limits)
            reason = turn_state.stop_reason(entries[start - 1 :], halted, allowed)
        calls = self._receipts(info, start - 1, end, state == "running")
        calls = with_cited(self._database, calls, entries[start - 1 :])
        return TurnResult(
            session=info.id,
            answer=answer,
            bylines=[call for call in calls if not call.copies],
            error=halted.reason if halted else fault,
            shadows=[call for call in calls if call.purpose == "shadow"],
            state="waiting" if approvals else state,
            stop_reason=reason,
            approvals=approvals,
            start=start,
            warnings=[] if state == "running" else self._warnings(info, calls),
        )

    def _warnings(self, info: SessionInfo, calls: Sequence[Receipt]) -> list[str]:
        models = [it.model for it in calls if it.verdict and not it.copies]
        doubts = self._database.query(doubts_about, info.id, models)
        if not any(doubts):
            return []
        from byline.server.reports.served import warnings_under_bylines  # It is slow to import.

        home, settings = self._services.home, self._services.settings()
        return warnings_under_bylines(self._database, home, settings, info.id, doubts)

    def _state(
        self, info: SessionInfo, entries: Sequence[Entry], is_latest: bool
    ) -> tuple[TurnState, str | None]:
        """With what ended the turn, if its transcript does not say."""
        runner = self._runners.get(info.id) if is_latest else None
        fault, is_over = runner.fault if runner else None, transcript.is_over(entries)
        # A session is also held between turns, as when its model is changed.
        is_unsettled = is_latest and (not is_over or info.active is not None)
        if is_unsettled and self._services.is_running(info):
            return "running", None
        if is_over or fault:
            return "completed" if transcript.is_answered(entries) else "stopped", fault
        if not is_latest:
            return "stopped", "The turn was cut short, and another was begun."
        return "interrupted", None

    def _receipts(
        self, info: SessionInfo, first: int, end: int | None, is_running: bool
    ) -> list[Receipt]:
        """The proxy closes a call's receipt a moment after the agent hangs up on it."""
        since, until = self._time(info, first), self._time(info, end) if end else None
        for _ in range(0 if is_running or end else 40):
            receipts = agents_receipts(self._database, info.id, since)
            awaited = (it for it in receipts if not it.copies and it.purpose not in SPEECH_PURPOSES)
            if all(receipt.status != "open" for receipt in awaited):
                return receipts
            time.sleep(0.05)
        return agents_receipts(self._database, info.id, since, until)

    def _time(self, info: SessionInfo, position: int) -> datetime | None:
        written = time_of(self._database, info.id, position)
        return datetime.fromisoformat(written) if written else None
